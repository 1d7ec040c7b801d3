"""From the words of a command line to a command and the text of its flags. Errors never quote a value."""

import argparse
import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from indexer.cli.options import COMMON
from indexer.cli.spec import SECTIONS, Command, Commands, Option
from indexer.errors import UsageError

HELP_FLAGS = ("-h", "--help")
_NAME = re.compile(r"-{0,2}[A-Za-z][A-Za-z_-]{0,23}")
_SHORT_WITH_NUMBER = re.compile(r"(-[a-z])(\d+)")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    near = difflib.get_close_matches(word, list(known), 1, 0.7)
    return f" Did you mean {near[0]}?" if near else ""


def unknown(what: str, word: str, known: Iterable[str], way_out: str) -> UsageError:
    name = f" {word}" if _NAME.fullmatch(word) else ""
    return UsageError(f"Unknown {what}{name}.{suggestion(word, known)} {way_out}")


def take_word(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The first word that is not part of a common option, and the other words."""
    takes_value = {option.flag: option.kind is not bool for option in COMMON}
    at = 0
    while at < len(words):
        flag, equals, _ = words[at].partition("=")
        if flag not in takes_value and flag not in HELP_FLAGS and flag.replace("--no-", "--") not in takes_value:
            return words[at], [*words[:at], *words[at + 1 :]]
        at += 2 if takes_value.get(flag) and not equals else 1
    return None, list(words)


def parse(command: Command, words: Sequence[str]) -> dict[str, Any]:
    """By attribute, the text or list of texts of each argument that the words give. Help raises SystemExit."""
    given = vars(parser_for(command).parse_args(_normalized(command, words)))
    return {name: value for name, value in given.items() if value is not None and value != []}


def _normalized(command: Command, words: Sequence[str]) -> list[str]:
    """Flags as `--name=value`, then `--` and the positional values, so that their order and dashes do not matter."""
    options = {option.flag: option for option in (*command.options, *COMMON) if not option.positional}
    places = [option for option in command.options if option.positional]
    see_help = f"See `indexer {command.name} --help`."
    flags, values, rest = list[str](), list[str](), iter(words)
    for word in rest:
        attached = _SHORT_WITH_NUMBER.fullmatch(word)
        flag, equals, value = (attached[1], "=", attached[2]) if attached else word.partition("=")
        if word == "--":
            values.extend(rest)
        elif word in HELP_FLAGS:
            return [word]
        elif flag in options:
            if not equals and options[flag].kind is bool:
                value = "true"
            elif not equals and (value := next(rest, "--")).startswith("--"):
                raise UsageError(f"{flag} needs a value: {flag} {options[flag].placeholder}.")
            flags.append(f"{flag}={value}")
        elif (switch := options.get(word.replace("--no-", "--", 1))) and switch.kind is bool:
            flags.append(f"{switch.flag}=false")
        elif word == "-" or word[:1] != "-" or (word[:2] != "--" and any(place.dashes for place in places)):
            values.append(word)
        else:
            escape = " Put -- before a value that starts with a dash." if places else ""
            raise unknown("option", flag if word[:2] == "--" else word[:2], options, see_help + escape)
    if len(values) > len(places) and not any(place.repeat for place in places):
        takes = "only " + " ".join(place.placeholder for place in places) if places else "only options"
        raise UsageError(f"Too many arguments: `indexer {command.name}` takes {takes}. {see_help}")
    return [*flags, "--", *values] if values else flags


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)

    def _format_action_invocation(self, action: argparse.Action) -> str:
        return super()._format_action_invocation(action).rstrip()


def parser_for(command: Command) -> argparse.ArgumentParser:
    import textwrap

    examples = "".join(f"\n  {example}" for example in command.examples)
    parser = _Parser(
        prog=f"indexer {command.name}",
        usage=usage(command),
        description=textwrap.fill(description(command), 79),
        epilog=f"examples:{examples}" if examples else None,
        formatter_class=_Formatter,
        add_help=False,
    )
    parser.add_argument(*HELP_FLAGS, action="help", help=argparse.SUPPRESS)
    groups: dict[str, Any] = {}
    for option in (*command.options, *COMMON):
        title = "arguments" if option.positional else option.group
        group = groups[title] = groups.get(title) or parser.add_argument_group(title)
        # A switch takes a value too, since `_normalized` gives it one.
        shown: dict[str, Any] = {
            "metavar": "" if option.kind is bool else option.placeholder,
            "help": explain(option).replace("%", "%%"),
        }
        if option.positional:
            group.add_argument(option.attribute, nargs="*" if option.repeat else "?", **shown)
        else:
            group.add_argument(option.flag, dest=option.attribute, action="append", **shown)
    return parser


def spelling(option: Option) -> str:
    if option.positional:
        return option.placeholder + "..." * option.repeat
    return option.flag if option.kind is bool else f"{option.flag} {option.placeholder}"


def usage(command: Command) -> str:
    shown = [option for option in command.options if option.positional or option.needed]
    parts = [spelling(option) if option.needed else f"[{spelling(option)}]" for option in shown]
    return " ".join(["indexer", command.name, *parts, "[options]"])


def description(command: Command) -> str:
    return f"{command.summary[:1].upper()}{command.summary[1:]}. {command.details}".strip()


def explain(option: Option) -> str:
    repeats = "; may be repeated" if option.repeat and not option.positional else ""
    return option.help + repeats + (f" (default: {option.default})" if option.default not in (None, False, "") else "")


def overview(commands: Commands) -> list[str]:
    """The lines of `indexer --help`."""
    width = max(map(len, commands))
    lines = ["usage: indexer COMMAND [options]", "", "A streaming TF-IDF index with exact statistics."]
    for section in SECTIONS:
        rows = [f"  {name:{width}}  {each.summary}" for name, each in commands.items() if each.section == section]
        lines += ["", f"{section}:", *rows] if rows else []
    return [
        *lines,
        "",
        "Every command takes --redis URL, --index NAME, --json and --config FILE.",
        "`indexer COMMAND --help` shows its options; `indexer --version` the release.",
    ]
