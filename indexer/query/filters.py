"""Filters such as `lang=zh`, `views>=10` and `time>=now-1h`."""

import math
import re
from typing import NamedTuple

from indexer import times
from indexer.analysis.analyzer import tag_term
from indexer.errors import UsageError
from indexer.segment.segment import TIME_COLUMN
from indexer.settings import Settings

_FILTER = re.compile(r"([^<>!=]+)(<=|>=|!=|==?|<|>)(.*)", re.DOTALL)


class TagFilter(NamedTuple):
    term: bytes
    negated: bool


class RangeFilter(NamedTuple):
    """Both ends are included. A document without the value is outside every range."""

    column: int
    low: float
    high: float
    negated: bool = False


def parse_filter(expression: str, settings: Settings, now_ms: int, notes: list[str]) -> TagFilter | RangeFilter:
    match = _FILTER.fullmatch(expression)
    if match is None:
        raise UsageError(
            f"{expression[:100]!r} is not a filter. Write FIELD=VALUE, or use one of != < <= > >=, "
            "and quote it in a shell."
        )
    name, operator, value = (part.strip() for part in match.groups())
    if len(value) > 1 and value[0] == value[-1] == '"':
        value = value[1:-1]
    if name in settings.tag_fields:
        if operator[0] in "<>":
            raise UsageError(f"{name!r} is a tag field, which takes = and != only. Ranges need --number-field.")
        return TagFilter(tag_term(settings.tag_fields.index(name), value), operator == "!=")
    if name in settings.number_fields:
        column, number = 1 + settings.number_fields.index(name), _number(name, value)
    elif name in (settings.time_field, "time"):
        column = TIME_COLUMN
        number = times.query_instant_ms(value, now_ms, settings.time_zone, settings.time_unit, notes)
    else:
        raise undeclared(name, settings)
    low, high = {
        "<": (-math.inf, math.nextafter(number, -math.inf)),
        "<=": (-math.inf, number),
        ">": (math.nextafter(number, math.inf), math.inf),
        ">=": (number, math.inf),
    }.get(operator, (number, number))
    return RangeFilter(column, low, high, operator == "!=")


def undeclared(name: str, settings: Settings) -> UsageError:
    declared = ", ".join([*settings.tag_fields, *settings.number_fields, settings.time_field or "time"])
    return UsageError(
        f"The index does not declare {name[:100]!r}; it can filter on {declared}. Declare it with --tag-field, "
        "--number-field or --time-field, in `indexer create` or, for an index that exists, `indexer rebuild`."
    )


def _number(name: str, value: str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"{name!r} is a number field, and {value[:100]!r} is not a number.")
    return number
