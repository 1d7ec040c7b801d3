"""What a command declares. Parsing, the environment, the config file, help and the manual all follow from it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

from indexer.errors import UsageError

if TYPE_CHECKING:
    from indexer.cli.call import Call

EXIT_FAILURE, EXIT_USAGE, EXIT_REJECTS = 1, 2, 3

Section = Literal["Start", "Write", "Search", "TF-IDF", "Operate"]
SECTIONS: tuple[Section, ...] = get_args(Section)

_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_UNDECODED = re.compile("[\udc80-\udcff]")  # how Python passes on such bytes; a file's name may hold them
_EXPECTED: dict[object, str] = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Option:
    flag: str
    """`--name` or `-k`. Without a dash it is a positional argument, which only the command line can give."""
    help: str
    _: KW_ONLY
    kind: Callable[[str], Any] = str
    """Converts the text, raising ValueError or UsageError. `bool` makes a switch."""
    default: Any = None
    """When nothing gives a value. A switch then is False, and a repeated option an empty list."""
    repeat: bool = False
    required: bool | None = None
    """By default positional arguments are, and options are not."""
    choices: Sequence[str] = ()
    metavar: str = ""
    dest: str = ""
    """The attribute of `call.args`, if it is not the flag's name."""
    shared: bool = False
    """It means the same to every command that has it, so `INDEXER_NAME` and a top-level key of the config file
    set it. Any option is set by `INDEXER_COMMAND_NAME` and by a key under `[command]`."""
    secret: bool = False
    """The value is kept out of errors and logs."""
    may_be_empty: bool = False
    dashes: bool = False
    """For a positional argument: `-word` is a value, not an unknown option."""
    group: str = "options"
    """Its heading in `--help`."""

    @property
    def positional(self) -> bool:
        return not self.flag.startswith("-")

    @property
    def key(self) -> str:
        return self.flag.lstrip("-")

    @property
    def attribute(self) -> str:
        return self.dest or self.key.replace("-", "_")

    @property
    def needed(self) -> bool:
        return self.positional if self.required is None else self.required

    @property
    def placeholder(self) -> str:
        return self.metavar or "|".join(self.choices) or self.attribute.upper()

    def convert(self, text: str, source: str) -> Any:
        """`source` names where the text came from. The text is not quoted, as it may be a misplaced secret."""
        if self.choices and (text := text.lower()) not in self.choices:
            raise UsageError(f"{source} must be one of {', '.join(self.choices)}.")
        if not text and not (self.positional or self.may_be_empty):
            raise UsageError(f"{source} is empty. Give it a value, or leave it out.")
        if self.placeholder != "FILE" and _UNDECODED.search(text):
            raise UsageError(f"{source} is not valid in the locale's encoding. For UTF-8, set PYTHONUTF8=1.")
        try:
            return _TRUTH[text.lower()] if self.kind is bool else self.kind(text)
        except UsageError as error:
            raise UsageError(f"{source}: {error}") from None
        except (ValueError, KeyError):
            raise UsageError(f"{source} must be {_EXPECTED.get(self.kind, self.placeholder)}.") from None


@dataclass(frozen=True)
class Command:
    name: str
    run: "Callable[[Call], int | None]"
    summary: str
    options: tuple[Option, ...]
    section: Section
    details: str
    examples: Sequence[str]
    service: bool
    one_shot: bool

    def variable(self, option: Option) -> str:
        """The environment variable that sets an option for this command alone."""
        return variable(f"{self.name} {option.key}")


def variable(words: str) -> str:
    return "INDEXER_" + words.upper().replace("-", "_").replace(" ", "_")


class Commands(dict[str, Command]):
    """Every command, by name."""

    def add(
        self,
        name: str,
        run: "Callable[[Call], int | None]",
        summary: str,
        *options: Option,
        section: Section = "Operate",
        details: str = "",
        examples: Sequence[str] = (),
        service: bool = False,
        one_shot: bool = False,
    ) -> None:
        """A name may be two words, as in `rejects list`. A `service` runs for long, so its plain logs show times.

        A `one_shot` command's time is mostly imports. It leaves nothing to clean up, and its process ends abruptly.
        """
        self[name] = Command(name, run, summary, options, section, details, examples, service, one_shot)

    def under(self, word: str) -> "Commands":
        """The two-word commands that start with this word."""
        return Commands({name: each for name, each in self.items() if name.startswith(f"{word} ")})
