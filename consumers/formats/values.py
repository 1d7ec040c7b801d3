"""Dotted paths in decoded records."""

from typing import Any

from indexer.write.paths import ABSENT, pluck


def get_path(fields: dict[str, Any], path: str) -> Any:
    """The value that the index would read at a dotted path, or None."""
    return None if (value := pluck(fields, path)) is ABSENT else value


def set_path(fields: dict[str, Any], path: str, value: Any) -> None:
    """Put `value` at a dotted path, or under the whole path as one name if another value is in the way."""
    *parents, name = path.split(".")
    node = fields
    for parent in parents:
        node = node.setdefault(parent, {})
        if not isinstance(node, dict):
            fields[path] = value
            return
    node[name] = value
