"""Durations and instants as people write them, in milliseconds."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from indexer.errors import UsageError

TimeUnit = Literal["s", "ms", "us", "ns"]

_UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DURATION_MS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
_DURATION_PART = re.compile(r"(\d{1,12}(?:\.\d{1,9})?)\s*(ms|[smhdw])\s*")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 1980 to 2200. The span is far less than a factor of 1,000, so a number in it fits one unit only.
_PLAUSIBLE_S = (315_532_800, 7_258_118_400)
# The years 1 to 9999, less a day for zone offsets.
_REPRESENTABLE_MS = (-62_135_510_400_000, 253_402_214_400_000)


class MissingZoneError(UsageError):
    """A local time was given and no zone is known."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def duration_ms(value: str | float | timedelta) -> int:
    """Read `90s`, `15m`, `1h30m` or `7d`. A Python number counts seconds."""
    if isinstance(value, timedelta):
        total = value.total_seconds() * 1000
    elif isinstance(value, str):
        text = value.strip().lower()
        parts = [] if _DURATION_PART.sub("", text) else _DURATION_PART.findall(text)
        total = sum(float(amount) * _DURATION_MS[unit] for amount, unit in parts)
    else:
        total = value * 1000
    if not 1 <= total <= _REPRESENTABLE_MS[1]:
        raise UsageError(f"{value!r} is not a duration. Write it like 90s, 15m, 24h or 7d.")
    return round(total)


def format_duration(milliseconds: int) -> str:
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if milliseconds % _DURATION_MS[unit] == 0)
    return f"{milliseconds // _DURATION_MS[unit]}{unit}"


def format_instant(milliseconds: float) -> str:
    moment = _EPOCH + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f"Unknown time zone {name!r}. Use a name like UTC or Asia/Taipei.") from None


def instant_us(value: object, zone_name: str | None = None, unit: TimeUnit | None = None) -> int:
    """Microseconds since the epoch for ISO 8601 text, a datetime or an epoch number."""
    if isinstance(value, str) and _NUMBER.fullmatch(value := value.strip()):
        value = float(value) if "." in value else int(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        microseconds = _epoch_us(value, unit)
    else:
        microseconds = (_moment(value, zone_name) - _EPOCH) // timedelta(microseconds=1)
    if not _REPRESENTABLE_MS[0] * 1000 <= microseconds <= _REPRESENTABLE_MS[1] * 1000:
        raise UsageError(f"The time {value!r} is outside the years 1 to 9999. Check --time-unit.")
    return int(microseconds)


def _epoch_us(number: float, unit: TimeUnit | None) -> float:
    if unit is not None:
        return number * 10**6 // _UNITS_PER_SECOND[unit]
    for per_second in _UNITS_PER_SECOND.values():
        if _PLAUSIBLE_S[0] * per_second <= number < _PLAUSIBLE_S[1] * per_second:
            return number * 10**6 // per_second
    raise UsageError(f"The unit of the time {number!r} is unclear. Set --time-unit (s, ms, us or ns).")


def _moment(value: object, zone_name: str | None) -> datetime:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).upper())
    except ValueError:
        raise UsageError(
            f"{str(value)[:60]!r} is not a time. Use ISO 8601 (2027-01-02T15:04:05+08:00) or an epoch number."
        ) from None
    if moment.tzinfo is not None:
        return moment
    if zone_name is None:
        raise MissingZoneError(
            f"The time {str(value)!r} has no zone. Add an offset (Z, +08:00) or set --time-zone on the index."
        )
    return moment.replace(tzinfo=zone(zone_name))


def query_instant_ms(
    value: str | float | datetime, now: int, zone_name: str | None, unit: TimeUnit | None, notes: list[str]
) -> int:
    """A time in a query, which may also be `now` or `now-1h`. Taking it as UTC is added to `notes`."""
    if isinstance(value, str) and (relative := re.fullmatch(r"now\s*(?:([+-])(.+))?", value.strip().lower())):
        sign, span = relative.groups()
        return now + (int(f"{sign}1") * duration_ms(span) if sign else 0)
    try:
        return instant_us(value, zone_name, unit) // 1000
    except MissingZoneError:
        notes.append(f"{value} has no zone and the index has no --time-zone, so it was read as UTC.")
        return instant_us(value, "UTC") // 1000
