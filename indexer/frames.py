"""pandas DataFrames as documents, without importing pandas."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from indexer.event import Event, content_digest
from indexer.settings import Settings

_ROWS_AT_A_TIME = 10_000


def is_dataframe(value: object) -> bool:
    return hasattr(value, "itertuples") and hasattr(value, "columns")


def events(frame: Any, settings: Settings) -> Iterator[Event]:
    """A missing value is null. A named index counts as columns. A row with no id gets one from its content."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names, seen = [str(name) for name in frame.columns], Counter[str]()
    id_columns = [name for name in settings.id_fields if name in names]
    for start in range(0, len(frame), _ROWS_AT_A_TIME):
        rows = frame.iloc[start : start + _ROWS_AT_A_TIME]
        for values in rows.astype(object).where(rows.notna(), None).itertuples(index=False, name=None):
            event = Event(fields := dict(zip(names, values, strict=True)))
            for name in id_columns:  # one missing value turns a whole column of integers into floats
                if isinstance(fields[name], float) and fields[name].is_integer():
                    fields[name] = int(fields[name])
            if not id_columns or any(fields[name] is None for name in id_columns):
                digest = content_digest(fields)
                seen[digest] += 1
                event.fallback_id = f"{digest}-{seen[digest]}"
            yield event
