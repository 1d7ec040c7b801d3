"""The TOML file of options. All of it is checked, whichever command runs."""

from collections.abc import Iterator
from typing import Any

from indexer.cli.options import COMMON, CONFIG
from indexer.cli.parsing import suggestion
from indexer.cli.spec import Commands, Option
from indexer.cli.textfiles import read_text
from indexer.errors import UsageError

_MAX_BYTES = 2**20

Config = dict[tuple[str, str], list[str]]
"""The texts of each option, by command and key. The command of a top-level key is empty."""


def read_config(path: str, commands: Commands) -> Config:
    import tomllib

    try:
        document = tomllib.loads(read_text(path, CONFIG.flag, _MAX_BYTES))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Options are text, numbers and flat lists.") from None
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f'{path} is not valid TOML: {error}. A line looks like index = "news".') from None
    config: Config = {}
    try:
        for section, key, texts in _entries(document, "", commands):
            if config.setdefault((section, key), texts) is not texts:
                raise UsageError(f"{key} is given twice. Keep one.")
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return config


def heading(section: str) -> str:
    return f"[{section.replace(' ', '.')}]"


def _entries(table: dict[str, Any], section: str, commands: Commands) -> Iterator[tuple[str, str, list[str]]]:
    options = _options_of(section, commands)
    for written, value in table.items():
        key = written.lower().replace("_", "-")
        name = f"{section} {key}".strip()
        if isinstance(value, dict) and (name in commands or commands.under(name)):
            yield from _entries(value, name, commands)
        elif key in options:
            yield section, options[key].key, _texts(options[key], value)
        elif isinstance(value, dict):
            raise UsageError(f"No command is named {heading(name)}.{suggestion(name, commands)}")
        else:
            raise _unknown_key(key, section, commands)


def _options_of(section: str, commands: Commands) -> dict[str, Option]:
    """By key, and by the plural that the Python API uses for a repeated one."""
    if section:
        options = [*commands[section].options, *COMMON] if section in commands else []
    else:
        options = [*(option for each in commands.values() for option in each.options if option.shared), *COMMON]
    options = [option for option in options if not option.positional and option is not CONFIG]
    return {f"{option.key}s": option for option in options if option.repeat} | {each.key: each for each in options}


def _unknown_key(key: str, section: str, commands: Commands) -> UsageError:
    if owners := [heading(name) for name in commands if key in _options_of(name, commands)]:
        top = ["the top of the file"] if key in _options_of("", commands) else []
        return UsageError(f"The key {key} does not belong here. Put it under {' or '.join((top or owners)[:6])}.")
    place = f" under {heading(section)}" if section else ""
    near = suggestion(key, _options_of(section, commands))
    return UsageError(f"Unknown key {key[:40]!r}{place}.{near} Keys are the options' names without dashes in front.")


def _texts(option: Option, value: Any) -> list[str]:
    if isinstance(value, dict) and option.repeat:  # a table stands for repeated NAME=VALUE
        return [f"{name}={_text(option, item)}" for name, item in value.items()]
    items = value if isinstance(value, list) and option.repeat else [value]
    return [_text(option, item) for item in items]


def _text(option: Option, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UsageError(f"{option.key} takes {'a flat list' if option.repeat else 'one value'}.")
    return str(value).lower() if isinstance(value, bool) else str(value)
