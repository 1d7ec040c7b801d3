"""`create`, `list` and `drop`."""

from typing import TYPE_CHECKING

from indexer.cli import output
from indexer.cli.call import Call
from indexer.cli.options import SETTINGS, YES
from indexer.cli.spec import Commands
from indexer.errors import DamagedIndexError, FormatVersionError, IndexNotFoundError

if TYPE_CHECKING:
    from indexer.index import Index
    from indexer.settings import Settings


def register(commands: Commands) -> None:
    commands.add(
        "create",
        create,
        "fix an index's settings before its first write",
        *SETTINGS,
        section="Write",
        details="A FIELD may be a dotted path. If the index exists with the same settings, they are only shown.",
        examples=["indexer create --index news --text-field title --text-field body --tag-field lang"],
    )
    commands.add("list", list_indexes, "show the indexes of the store")
    commands.add("drop", drop, "remove an index with its documents, offsets and rejects", YES)


def create(call: Call) -> None:
    with call.open() as index:
        created = not index.exists()
        settings = index.handle.ensure().settings

    def for_people() -> None:
        place = f"{index.name!r} in {index.handle.link.description}"
        output.line(f"Created index {place}." if created else f"There already is an index {place}.")
        show_settings(settings)

    call.show({"index": index.name, "created": created, "settings": settings.model_dump(mode="json")}, for_people)


def show_settings(settings: "Settings") -> None:
    values = {option.key: getattr(settings, option.attribute) for option in SETTINGS}
    output.fields(
        {key: ", ".join(each) if isinstance(each, tuple) else each for key, each in values.items() if each}, "  "
    )


def list_indexes(call: Call) -> None:
    from indexer.index import Index

    counts: dict[str, int | None] = {}
    for name in Index.names(call.args.redis):
        with Index.open(call.args.redis, name) as index:
            counts[name] = _documents_if_readable(index)
    call.show(
        {"indexes": [{"name": name, "documents": documents} for name, documents in counts.items()]},
        lambda: (
            output.table(("index", "documents"), counts.items())
            if counts
            else output.note("There is no index yet. `indexer ingest FILE` makes one.")
        ),
    )


def drop(call: Call) -> None:
    with call.open() as index:
        if not call.args.yes:
            if index.name not in index.names(call.args.redis):
                raise index.handle.not_found()
            documents = _documents_if_readable(index)
            contents = "" if documents is None else f" and its {output.count(documents, 'document')}"
            call.confirm(f"Drop index {index.name!r}{contents} from {index.handle.link.description}")
        index.drop()
    call.show({"dropped": index.name}, lambda: output.line(f"Dropped index {index.name!r}."))


def _documents_if_readable(index: "Index") -> int | None:
    try:
        return index.stats().documents
    except (DamagedIndexError, FormatVersionError, IndexNotFoundError):
        return None
