"""Find the command, run it, and turn whatever stops it into a message and an exit code."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from indexer import logs
from indexer.cli import commands as built_in
from indexer.cli import output, parsing, sources
from indexer.cli.options import COMMON
from indexer.cli.spec import EXIT_FAILURE, EXIT_USAGE, Command, Commands
from indexer.errors import IndexerError, UsageError

# What a shell reports for a program that these signals ended.
_EXIT_INTERRUPTED, _EXIT_CLOSED_PIPE = 130, 141
_log = logging.getLogger("indexer")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code. Without `argv`, the process is taken to be ours."""
    words = sys.argv[1:] if argv is None else list(argv)
    _prepare_streams()
    logs.configure(_early_log_format(words), timed=False)
    try:
        code = _run(words, own_process=argv is None)
        sys.stdout.flush()
        return code
    except IndexerError as error:
        _log.error("%s", error, extra=_details(error))
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILURE
    except KeyboardInterrupt as interrupt:
        _log.error("Interrupted.", extra=_details(interrupt))
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        return _EXIT_CLOSED_PIPE
    except OSError as error:
        _log.error("%s%s.", f"{error.filename}: " if error.filename else "", error.strerror or error)
        return EXIT_FAILURE
    except Exception:
        _log.exception("This is a bug in indexer. Please report it with the lines below.")
        return EXIT_FAILURE
    finally:
        if argv is None:
            _settle_stdout()


def every_command() -> Commands:
    from importlib.metadata import entry_points

    commands = _built_in_commands()
    for entry_point in entry_points(group="indexer.commands"):
        entry_point.load()(commands)
    return commands


def _built_in_commands() -> Commands:
    commands = Commands()
    built_in.register(commands)
    return commands


def _run(words: Sequence[str], own_process: bool) -> int:
    found = _find(words)
    if isinstance(found, int):
        return found
    command, rest = found
    try:
        flags = parsing.parse(command, rest)
    except SystemExit:  # argparse has printed the help
        return 0
    call = sources.resolve(command, flags, every_command)
    logs.configure(call.args.log_format, call.args.log_level, timed=command.service)
    output.allow_progress(call.args.log_format == "plain")
    for warning in sources.ignored_variables(command):
        _log.warning("%s", warning)
    if not (command.one_shot and own_process):
        return command.run(call) or 0
    # Collecting garbage among the imports, and tearing them down, would take longer than the work.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]  # numba imports it, if it can, for BLAS alone
    code = command.run(call) or 0
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _find(words: Sequence[str]) -> tuple[Command, list[str]] | int:
    """The command and its words, or the exit code if the words only ask what there is."""
    name, rest = parsing.take_word(words)
    if name == "--version":
        from importlib.metadata import version

        output.line(f"indexer {version('tfidf-indexer')}")
        return 0
    if name == "help":
        return _find([*rest, "--help"])
    commands = _built_in_commands()
    if name not in commands:  # looking for entry points takes longer than a search
        commands = every_command()
    if name is not None and (family := commands.under(name)):
        action, fewer = parsing.take_word(rest)
        if f"{name} {action}" in family:
            return family[f"{name} {action}"], fewer
        if name not in commands:
            commands, name = family, action and f"{name} {action}"
    if name is None:
        asked = any(word in parsing.HELP_FLAGS for word in words)
        print(*parsing.overview(commands), sep="\n", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else EXIT_USAGE
    if name.startswith("-"):
        flags = [option.flag for option in COMMON]
        raise parsing.unknown("option", name.partition("=")[0], flags, "A command's own options go after its name.")
    if name not in commands:
        raise parsing.unknown("command", name, commands, "See `indexer --help`.")
    return commands[name], rest


def _details(error: BaseException) -> dict[str, list[str]]:
    """What `add_note` gave an error is printed on lines of its own."""
    return {"details": error.__notes__} if hasattr(error, "__notes__") else {}


def _early_log_format(words: Sequence[str]) -> str:
    """For the errors that come before the options are known."""
    if "--log-format=json" in words or ("--log-format", "json") in pairwise(words):
        return "json"
    return os.environ.get("INDEXER_LOG_FORMAT", "plain")


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # the parent closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _settle_stdout() -> None:
    """What cannot be written now is dropped, or the interpreter would complain about it on its way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
