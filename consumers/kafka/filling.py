"""From Kafka records to the changes and rejects of a batch, and from a kept reject back to an event."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from consumers.formats import FORMATS, TruncateError, decoder
from consumers.kafka.cluster import Chunk
from consumers.kafka.options import ConsumerOptions
from indexer.errors import BadRecordError, IndexerError, UnavailableError
from indexer.event import Event
from indexer.settings import ID_FROM_OFFSET, Settings
from indexer.store.records import Reject

if TYPE_CHECKING:
    from indexer.write.batch import Batch


class Filler:
    def __init__(self, options: ConsumerOptions, settings: Settings) -> None:
        from indexer.write.mapping import Mapper

        self.settings, self._format, self.mapper = settings, options.format, Mapper(settings)
        self.decode = decoder(
            options.format,
            text_field=settings.text_fields[0],
            schema_registry=options.schema_registry,
            on_truncate=options.on_truncate,
        )

    def fill(self, batch: "Batch", chunk: Chunk, topic_id: str) -> tuple[int, IndexerError | None]:
        """Add records until the batch is full. Returns how many were taken, and what the next one ran into.

        This loop runs for every record of a topic, so it does nothing that could be done once.
        """
        source, prefix = chunk.partition.source(topic_id), f"{chunk.partition}@"
        ids_are_places = self.settings.id_fields == (ID_FROM_OFFSET,)
        decode, change, append = self.decode, self.mapper.change, batch.append
        for taken, (offset, timestamp_ms, key, value) in enumerate(chunk.records):
            if batch.full:
                return taken, None
            try:
                if (event := decode(key, value)) is not None:
                    if timestamp_ms > 0:
                        event.timestamp_ms = timestamp_ms
                    append(change(event, (source, offset), f"{prefix}{offset}" if ids_are_places else ""))
            except BadRecordError as error:
                place, time_ms = f"{prefix}{offset}", timestamp_ms if timestamp_ms > 0 else None
                fallback_id = place if ids_are_places else None
                batch.reject(
                    Reject(place, str(error), value, key, self._format, 0, (source, offset), time_ms, fallback_id)
                )
            except TruncateError as error:
                return taken, TruncateError(f"{prefix}{offset}: {error}")
            except UnavailableError as error:
                return taken, error
        return len(chunk.records), None


def decode_reject(
    settings: Settings, *, schema_registry: str | None = None, format: str | None = None
) -> Callable[[Reject], Event | None]:
    """For `index.retry_rejects(decode_reject(index.settings))`. A reject from Kafka is read in the format that it
    was consumed in, unless `format` names another.
    """
    from indexer.admin.rejects import decode_json

    text_field = settings.text_fields[0]
    decoders = {
        name: decoder(format or name, text_field=text_field, schema_registry=schema_registry) for name in FORMATS
    }

    def decode(reject: Reject) -> Event | None:
        if reject.origin is None:
            return decode_json(reject)
        try:
            event = decoders[reject.format](reject.key, reject.value)
        except TruncateError as error:
            raise BadRecordError(str(error)) from None
        if event is not None:
            event.timestamp_ms, event.fallback_id = reject.timestamp_ms or event.timestamp_ms, reject.fallback_id
        return event

    return decode
