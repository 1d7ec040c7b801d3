"""Options that several commands take."""

from functools import partial
from pathlib import Path

from indexer import logs
from indexer.cli.spec import Option
from indexer.errors import UsageError

SCORINGS = ("tfidf", "tfidf-smooth", "tfidf-sqrt", "bm25")


def _store(text: str) -> str:
    """A bare host name must not quietly become a folder."""
    if "://" not in text and not (text.startswith((".", "/")) or Path(text).is_dir() or Path(text).is_absolute()):
        raise UsageError("Give a URL such as redis://localhost:6379, or a folder's path such as ./store.")
    return text


_common = partial(Option, shared=True, group="options of every command")
CONFIG = _common("--config", "TOML file of options", metavar="FILE")
COMMON = (
    _common("--redis", "Redis URL; without one, the embedded store in INDEXER_DATA", metavar="URL", kind=_store),
    _common("--index", "name of the index", metavar="NAME", default="default"),
    _common("--json", "print the result as JSON", kind=bool),
    CONFIG,
    _common("--log-format", "form of logs and errors", choices=logs.FORMATS, default="plain"),
    _common("--log-level", "least level that is logged", choices=logs.LEVELS, default="info"),
)

YES = Option("--yes", "do not ask first", kind=bool)
"""For `Call.confirm`."""

# `Settings` is not imported, because pydantic would slow `--help`. It also holds the defaults, so that an option
# that was left out can be told from one that was given.
_setting = partial(Option, shared=True, group="settings of the index", metavar="FIELD")
SETTINGS = (
    _setting(
        "--id-field",
        "field that identifies a document, or @key or @offset (default: id)",
        dest="id_fields",
        repeat=True,
    ),
    _setting("--text-field", "field whose text is searched (default: text)", dest="text_fields", repeat=True),
    _setting("--tag-field", "field to filter and facet by exact value", dest="tag_fields", repeat=True),
    _setting("--number-field", "field to filter by range", dest="number_fields", repeat=True),
    _setting("--time-field", "field that holds a document's time"),
    _setting("--time-zone", "zone of times that name none, such as Asia/Taipei", metavar="ZONE"),
    _setting("--time-unit", "unit of epoch numbers", metavar="", choices=("s", "ms", "us", "ns")),
    _setting("--version-field", "field whose highest value wins"),
    _setting("--op-field", 'field that says "delete"; empty turns it off (default: op)', may_be_empty=True),
    _setting("--store-field", "store only these fields and the declared ones", dest="store_fields", repeat=True),
    _setting("--stem", "Snowball stemmer, such as english", metavar="LANG"),
    _setting(
        "--stop-word",
        "word to leave out of the index; @english is a built-in list",
        metavar="WORD",
        dest="stop_words",
        repeat=True,
    ),
    _setting("--scoring", "default scoring of searches (default: tfidf)", metavar="", choices=SCORINGS),
    _setting("--retain", "how long documents live, such as 24h", metavar="TIME"),
    _setting("--remember-deletes", "how long a delete outranks older versions (default: 7d)", metavar="TIME"),
    _setting("--shards", "number of shards (default: 1)", metavar="N", kind=int),
)

K = Option("-k", "how many to show", kind=int, default=10, metavar="N")
FILTER = Option(
    "--filter",
    "such as lang=zh, views>=10 or time>=now-1h, on a declared field",
    metavar="EXPR",
    dest="filters",
    repeat=True,
)
SCORING = Option("--scoring", "formula (default: the index's)", choices=SCORINGS)
DOCUMENTS = Option("--documents", "include each hit's stored document", kind=bool)
