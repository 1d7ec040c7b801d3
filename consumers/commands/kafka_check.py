"""`check`."""

from consumers.commands.files import read_files
from consumers.commands.kafka import FORMAT, connection, consumer_options
from consumers.commands.kafka_streams import better_command
from consumers.kafka.checking import Check, Checked, Preview
from indexer.cli import EXIT_FAILURE, EXIT_REJECTS, Call, output
from indexer.cli.output import Styled
from indexer.errors import UsageError

_TEXT_SHOWN = 100


def check(call: Call) -> int:
    args = call.args
    if args.files and call.sources.get("topics") == "--topic":
        raise UsageError("Check either files or a --topic.")
    options = None
    if args.topics and not args.files:
        args.format = args.format and FORMAT.convert(args.format, "--format")
        options = consumer_options(call)
    with call.open() as index:
        job = Check(index)
        if args.files:
            rows = read_files(call, job.settings)
            job.files(lambda: rows)
        if args.kafka:
            job.kafka(connection(call), options)
    result = job.result
    call.show(result, lambda: _show(result))
    if job.misfit and (command := better_command(call, job.misfit)):
        output.note(f"No record fits. Try: {command}")
    if not result.ok:
        return EXIT_FAILURE
    return EXIT_REJECTS if any(record.action == "reject" for record in result.records) else 0


def _show(result: Checked) -> None:
    verdicts = {True: Styled("ok", "good"), False: Styled("failed", "bad")}
    output.table((), [(probe.name, verdicts[probe.ok], probe.detail) for probe in result.probes])
    if result.records:
        output.line()
        output.table(("position", "action", "id", "text or reason"), map(_row, result.records))
    ids = [record.id for record in result.records if record.action == "upsert"]
    if len(set(ids)) < len(ids):
        output.note("Some ids repeat, and a later record replaces an earlier one. Is --id-field right?")


def _row(record: Preview) -> tuple[object, ...]:
    text = " | ".join(" ".join(each[: 2 * _TEXT_SHOWN].split()) for each in record.texts or ())
    shown = text if len(text) <= _TEXT_SHOWN else f"{text[:_TEXT_SHOWN]}…"
    return record.position, Styled(record.action, "bad" if record.reason else None), record.id, record.reason or shown
