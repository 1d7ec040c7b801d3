"""Each option's value: from a flag, else the environment, else the config file, else its default."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from indexer import logs
from indexer.cli.call import Call
from indexer.cli.config import Config, heading, read_config
from indexer.cli.options import COMMON, CONFIG
from indexer.cli.parsing import spelling, usage
from indexer.cli.spec import Command, Commands, Option, variable
from indexer.errors import UsageError


def resolve(command: Command, flags: dict[str, Any], every_command: Callable[[], Commands]) -> Call:
    path = next((texts[-1] for _, texts in _offers(command, CONFIG, flags, {}, "")), "")
    config = read_config(path, every_command()) if path else {}
    args, sources = argparse.Namespace(), dict[str, str]()
    for option in (*command.options, *COMMON):
        source, texts = next(_offers(command, option, flags, config, path), ("", []))
        if option.needed and not texts:
            raise UsageError(f"{spelling(option).rstrip('.')} is missing. Usage: {usage(command)}")
        if option.secret:
            for text in texts:
                logs.hide(text)
        if texts:
            values = [option.convert(text, source) for text in texts]
            sources[option.attribute] = source
        setattr(args, option.attribute, (values if option.repeat else values[-1]) if texts else _default(option))
    return Call(command, args, sources)


def ignored_variables(command: Command) -> Iterator[str]:
    """A warning for each variable that looks as if it set an option of this command, and does not."""
    for option in command.options:
        name, right = variable(option.key), command.variable(option)
        if not (option.shared or option.positional or option.key in _TAKEN) and os.environ.get(name):
            yield f"{name} is ignored. To set {option.flag} for `indexer {command.name}`, use {right}."


# These set a shared option of other commands.
_TAKEN = ("scoring", "shards")


def _default(option: Option) -> Any:
    if option.repeat:
        return list(option.default or ())
    return bool(option.default) if option.kind is bool else option.default


def _offers(
    command: Command, option: Option, flags: dict[str, Any], config: Config, path: str
) -> Iterator[tuple[str, list[str]]]:
    """Every source that gives the option, strongest first, with its texts."""
    if (given := flags.get(option.attribute)) is not None:
        yield option.placeholder if option.positional else option.flag, given if isinstance(given, list) else [given]
    if option.positional:
        return
    for name in [command.variable(option), *[variable(option.key)] * option.shared]:
        if (text := os.environ.get(name)) or (text is not None and option.may_be_empty):
            yield name, _listed(text, name) if option.repeat else [text]
    for section in [command.name, *[""] * option.shared]:
        if (texts := config.get((section, option.key))) is not None:
            yield f"{path}: {heading(section) + ' ' if section else ''}{option.key}", texts


def _listed(text: str, name: str) -> list[str]:
    if not text.lstrip().startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        return [str(item) for item in json.loads(text)]
    except (ValueError, RecursionError):
        raise UsageError(f'{name} must be a list such as a,b or ["a", "b"].') from None
