"""Dotted paths into JSON objects. A key that itself holds dots is found first, and lists are looked through."""

from collections.abc import Iterator, Sequence
from typing import Any

ABSENT: Any = object()


def _steps(value: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    """Each way to read the path as one of the object's keys and a rest."""
    cut = len(path)
    while cut > 0:
        if path[:cut] in value:
            yield path[:cut], path[cut + 1 :]
        cut = path.rfind(".", 0, cut)


def pluck(value: Any, path: str) -> Any:
    if not path or value is None:
        return value
    if isinstance(value, dict):
        found = (pluck(value[key], rest) for key, rest in _steps(value, path))
        return next((each for each in found if each is not ABSENT), ABSENT)
    if isinstance(value, list):
        items = [each for item in value if (each := pluck(item, path)) is not ABSENT]
        flat = [part for item in items for part in (item if isinstance(item, list) else [item])]
        return flat if items or not value else ABSENT
    return ABSENT


def project(value: Any, paths: Sequence[str]) -> Any:
    """Only what the paths lead to."""
    if "" in paths or value is None:
        return value
    if isinstance(value, list):
        return [project(item, paths) for item in value]
    if not isinstance(value, dict):
        return {}
    rests: dict[str, list[str]] = {}
    for path in paths:
        for key, rest in _steps(value, path):
            rests.setdefault(key, []).append(rest)
    return {key: project(item, rests[key]) for key, item in value.items() if key in rests}


def leaves(value: dict[str, Any], depth: int = 4) -> Iterator[tuple[str, Any]]:
    """The paths that an object has, with their values."""
    for key, item in value.items():
        if isinstance(item, dict) and item and depth > 1:
            yield from ((f"{key}.{rest}", leaf) for rest, leaf in leaves(item, depth - 1))
        else:
            yield str(key), item


def nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nests_deeper(item, levels - 1) for item in items)
