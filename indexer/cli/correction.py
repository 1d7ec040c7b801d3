"""After a first write in which nothing fitted: the same command, with options that suit the records seen."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from indexer.cli.call import Call
from indexer.cli.options import COMMON

_ID_NAME = re.compile(r"(?i:(^|[._ -])(id|uuid|guid|key|sku|slug|url))$|[a-z]Id$|編號$|编号$")
_OTHERS_ID = re.compile(r"(?i)\.|user|author|customer|account|owner|parent|session|category")
_TEXT_NAME = re.compile(r"(?i)(^|[._ -])(text|title|subject|body|content|message|description|summary)$")
_MAX_TEXT_FIELDS = 3
# What the records cannot tell, for the person to fill in, if the error asks for it.
_BLANKS = {"--encoding": "ENCODING", "--time-zone": "ZONE", "--time-unit": "UNIT", "--sheet": "SHEET", "--op-field": ""}


def corrected_command(call: Call, records: Sequence[Mapping[str, Any]], error: str) -> str | None:
    """None if nothing better is known."""
    from indexer.write.paths import leaves

    values: dict[str, list[Any]] = {}
    for record in records:
        for path, value in leaves(dict(record)):
            values.setdefault(path, []).append(value)
    given = call.settings()
    changes = {flag: [blank] for flag, blank in _BLANKS.items() if flag in error}
    if values.keys().isdisjoint(given.get("id_fields", ["id"])) and (ids := _likely_id(values, len(records))):
        changes["--id-field"] = ids
    if not any(_text(value) for path in given.get("text_fields", ["text"]) for value in values.get(path, ())):
        taken = [*changes.get("--id-field", given.get("id_fields", ["id"])), *given.get("tag_fields", ())]
        others = {path: each for path, each in values.items() if path not in taken}
        if texts := _likely_texts(others):
            changes["--text-field"] = texts
    if not changes or (set(changes) == {"--id-field"} and "--id-field" not in error):
        return None
    return command_line(call, changes)


def _likely_id(values: Mapping[str, list[Any]], records: int) -> list[str]:
    """A wrong id would make records replace each other, so only a name that says it is one will do."""
    candidates = [
        path
        for path, each in values.items()
        if _ID_NAME.search(path)
        and all(type(value) in (str, int) and value != "" for value in each)
        and len(set(each)) == records
    ]
    # `user.id` and `author_id` may well be distinct among the first records, and repeat later.
    return [path for path in candidates if not _OTHERS_ID.search(path)][:1]


def _likely_texts(values: Mapping[str, list[Any]]) -> list[str]:
    sizes = {path: size for path, each in values.items() if (size := sum(_letters(_text(value)) for value in each))}
    by_size = sorted(sizes, key=lambda path: -sizes[path])
    chosen = [path for path in by_size if _TEXT_NAME.search(path)][:_MAX_TEXT_FIELDS]
    if by_size and sizes[by_size[0]] > 2 * sum(sizes[path] for path in chosen):
        chosen.append(by_size[0])
    return [path for path in values if path in chosen]


def _text(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return " ".join(item for item in items if isinstance(item, str))


def _letters(text: str) -> int:
    """In bytes, so that a Chinese character weighs about as much as a short word."""
    return len("".join(filter(str.isalpha, text[:2_000])).encode())


def command_line(call: Call, changes: Mapping[str, list[str]]) -> str:
    words, flags = ["indexer", *call.command.name.split()], dict[str, list[Any]]()
    for option in (*call.command.options, *COMMON):
        value = getattr(call.args, option.attribute)
        values = value if option.repeat else [value]
        if option.positional:
            words += [f"./{each}" if each.startswith("-") and each != "-" else each for each in filter(None, values)]
        elif call.sources.get(option.attribute) == option.flag:
            flags[option.flag] = ["***"] if option.secret else values
    for flag, values in (flags | dict(changes)).items():
        for value in values:
            if isinstance(value, bool):
                words.append(flag if value else flag.replace("--", "--no-"))
            else:
                words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return shlex.join(words)
