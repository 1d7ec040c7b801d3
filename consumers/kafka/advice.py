"""What a sample of rejects says about the options that would fit their topic."""

import contextlib
from collections.abc import Sequence
from typing import Any

from consumers.kafka.errors import WrongMappingError
from consumers.kafka.filling import Filler
from indexer.errors import BadRecordError
from indexer.settings import ID_FROM_OFFSET
from indexer.store.records import Reject
from indexer.write.paths import leaves

_FIELDS_SHOWN = 30


def wrong_mapping(topic: str, rejects: Sequence[Reject], filler: Filler) -> WrongMappingError:
    rows: list[dict[str, Any]] = []
    for reject in rejects:
        with contextlib.suppress(BadRecordError):
            if (event := filler.decode(reject.key, reject.value)) and event.fields:
                rows.append(event.fields)
    first, fields = rejects[0], list(dict.fromkeys(path[:60] for row in rows for path, _ in leaves(row)))
    error = WrongMappingError(
        f"Nearly every record of {topic} is rejected, so the options probably do not fit it. "
        f"{first.position}: {first.reason}"
        + (f" The fields seen are {', '.join(fields[:_FIELDS_SHOWN])}." if fields else "")
        + " If the records really are bad, --accept-rejects keeps them as rejects and goes on."
    )
    error.rows, error.reason = rows, first.reason
    if rows and all("op" in row and ("after" in row or "before" in row) for row in rows):
        error.rows, error.reason = [row["after"] for row in rows if isinstance(row.get("after"), dict)], ""
        error.corrections = {"format": "debezium"}
    elif "Pass --schema-registry" in first.reason:
        error.corrections = {"schema_registry": "URL"}
    elif "Pass --format json" in first.reason:
        error.corrections = {"format": "json"}
    elif "pass --format text" in first.reason:
        error.corrections = {"format": "text"}
        if not all(reject.key for reject in rejects):
            error.corrections["id_fields"] = [ID_FROM_OFFSET]
    return error
