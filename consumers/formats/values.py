"""Dotted paths in decoded records."""

from typing import Any


def get_path(fields: dict[str, Any], path: str) -> Any:
    """The value at a dotted path, or None. A field whose own name is the whole path comes first."""
    if path in fields:
        return fields[path]
    value: Any = fields
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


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
