"""`verify`, `tidy`, `backup`, `restore` and `rebuild`."""

from indexer.cli import output
from indexer.cli.call import Call
from indexer.cli.commands.indexes import show_settings
from indexer.cli.options import SETTINGS
from indexer.cli.output import Styled
from indexer.cli.spec import EXIT_FAILURE, Commands, Option
from indexer.cli.textfiles import check_destination
from indexer.errors import UsageError

_CHANGEABLE = {option.key: option for option in SETTINGS}


def _setting_name(text: str) -> str:
    if (key := text.lower().replace("_", "-")) not in _CHANGEABLE:
        raise UsageError(f"Choose from {', '.join(_CHANGEABLE)}.")
    return key


def register(commands: Commands) -> None:
    commands.add(
        "verify",
        verify,
        "recount every counter from the stored documents",
        details="It writes nothing, and writers may go on. The exit code is 1 if it finds a problem.",
    )
    commands.add(
        "tidy",
        tidy,
        "remove what has expired, and merge segments",
        details="Writers do this in the background, so only an index that nothing writes to needs it.",
    )
    commands.add(
        "backup",
        backup,
        "write the index to one portable file",
        Option("file", "where to write"),
        details="It holds settings, documents, versions, rejects and Kafka offsets. Writers may go on.",
    )
    commands.add(
        "restore",
        restore,
        "make an index from a backup",
        Option("file", "the backup"),
        Option("--shards", "number of shards (default: the backup's)", kind=int, metavar="N"),
        Option("--replace", "replace the index if it exists", kind=bool),
        details="The index is named by --index, not by the backup. A damaged file changes nothing.",
    )
    commands.add(
        "rebuild",
        rebuild,
        "index the stored documents again with other settings",
        Option(
            "--unset",
            "put a setting back to its default, such as stem",
            metavar="NAME",
            kind=_setting_name,
            repeat=True,
        ),
        *SETTINGS,
        details="Reading and writing go on. A setting that is not named stays; a repeated one is replaced whole.",
        examples=[
            "indexer rebuild --stem english --tag-field lang --tag-field source",
            "indexer rebuild --unset retain",
        ],
    )


def verify(call: Call) -> int:
    with call.open() as index, output.progress("Verifying") as update:
        result = index.verify(on_progress=update)

    def for_people() -> None:
        counted = f"{output.count(result.documents, 'document')} and {output.count(result.terms, 'term')}"
        if result.ok:
            output.line(Styled("OK", "good"), f": every counter agrees with a recount of {counted}.")
            return
        output.line(Styled("Damaged", "bad"), f": a recount of {counted} disagrees.")
        for problem in result.problems:
            output.line("  ", problem)
        output.line("`indexer rebuild` counts everything anew from the stored documents.")

    call.show(result, for_people)
    return 0 if result.ok else EXIT_FAILURE


def tidy(call: Call) -> None:
    with call.open() as index, output.progress("Tidying"):
        before = index.status().segments
        index.tidy()
        after = index.status()
    contents = f"{output.count(after.documents, 'document')} in {output.count(after.segments, 'segment')}"
    call.show(
        {"documents": after.documents, "segments": after.segments, "segments_before": before},
        lambda: output.line(f"The index holds {contents} ({before:,} before)."),
    )


def backup(call: Call) -> None:
    from indexer.admin.archive import MAGIC

    check_destination(call.args.file, "a backup", MAGIC)
    with call.open() as index, output.progress("Backing up") as update:
        result = index.backup(call.args.file, on_progress=update)
    documents, size = output.count(result.documents, "document"), output.size(result.file_bytes or 0)
    call.show(result, lambda: output.line(f"Wrote {documents} to {call.args.file} ({size})."))


def restore(call: Call) -> None:
    args = call.args
    with call.open() as index, output.progress("Restoring") as update:
        result = index.restore(args.file, shards=args.shards, replace=args.replace, on_progress=update)
    documents = output.count(result.documents, "document")
    call.show(result, lambda: output.line(f"Restored {documents} to index {index.name!r}."))


def rebuild(call: Call) -> None:
    from indexer.index import Index
    from indexer.settings import Settings

    changes = call.settings()
    for option in (_CHANGEABLE[key] for key in call.args.unset):
        if call.sources.get(option.attribute) == option.flag:
            raise UsageError(f"{option.flag} is both given and unset. Keep one.")
        changes[option.attribute] = Settings.model_fields[option.attribute].default
    with Index.open(call.args.redis, call.args.index) as index, output.progress("Rebuilding") as update:
        result = index.rebuild(on_progress=update, **changes)
        settings = index.settings

    def for_people() -> None:
        output.line(f"Rebuilt index {index.name!r} with {output.count(result.documents, 'document')}.")
        show_settings(settings)

    call.show(result, for_people)
