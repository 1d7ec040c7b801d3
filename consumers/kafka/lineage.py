"""Which index a consumer writes to: creating it on a first run, and what to do when it has vanished.

Beside the offsets that it mirrors, a consumer leaves the index's settings in Kafka. A later one that finds Redis
empty can thus tell a first run from a loss.
"""

import contextlib
import logging
import re
import shlex
import time
from collections.abc import Mapping
from typing import Any

import orjson

from consumers.kafka.cluster import Cluster
from consumers.kafka.options import ConsumerOptions
from indexer import times
from indexer.errors import IndexerError, IndexNotFoundError, UsageError
from indexer.generation import Generation
from indexer.index import Index
from indexer.settings import Settings, flag
from indexer.store.catalog import CATALOG_KEY, Definition
from indexer.store.positions import Partition, Position

_log = logging.getLogger("indexer")
_NOTE_BYTES = 4_000  # brokers take 4,096
_OUR_CLIENT = re.compile(r"indexer-[0-9a-f]{12}")
_DEAD_MEMBER_S = 12.0


def _group_prefix(name: str) -> str:
    return f"indexer-{name}-"


def group_of(definition: Definition, options: ConsumerOptions) -> str:
    return options.group or _group_prefix(definition.name) + definition.uid


def client_id_of(definition: Definition) -> str:
    return f"indexer-{definition.uid}"


def note_of(settings: Settings) -> str:
    """The metadata of a mirrored offset. Settings that are too long for it are left out, and so unknown."""
    note: dict[str, Any] = {"at": times.now_ms()}
    whole = orjson.dumps({**note, "settings": settings.model_dump(exclude_defaults=True)})
    return (whole if len(whole) <= _NOTE_BYTES else orjson.dumps(note)).decode()


class Lineage:
    def __init__(self, index: Index, options: ConsumerOptions, cluster: Cluster) -> None:
        self._index, self._handle, self._options, self._cluster = index, index.handle, options, cluster
        self._created_uid = ""
        self._life: tuple[str | None, ...] = ()

    @property
    def created(self) -> bool:
        return bool(self._created_uid)

    def open(self) -> None:
        """Make sure that the index exists."""
        if not self._index.exists():
            wanted = self._handle.wanted or Settings()
            # Debezium says what a change is outside the row, so a column named `op` is data.
            no_op = self._options.format == "debezium" and "op_field" not in wanted.model_fields_set
            settings = wanted.model_copy(update={"op_field": ""}) if no_op else wanted
            self._refuse_a_lesser_successor(wanted, settings)
            han_fold = self._handle.draft().definition.han_fold
            draft = Generation(self._handle.link, Definition.new(self._index.name, settings, han_fold))
            if self._handle.create(draft) is draft:
                self._created_uid = draft.definition.uid
        self._life = self.store_life()

    def discard(self) -> bool:
        """After a failure, remove an index that we created and that got no document. Returns whether it did."""
        with contextlib.suppress(IndexerError):
            ours = self.created and self._handle.reload().definition.uid == self._created_uid
            if ours and not self._index.stats().documents:
                self._index.drop()
                return True
        return False

    def refuse_shared_group(self, definition: Definition) -> None:
        """Consumers of two indexes in one group would each get a part of the topic."""
        group, deadline = self._options.group, time.monotonic() + _DEAD_MEMBER_S
        while group and any(
            _OUR_CLIENT.fullmatch(client) and client != client_id_of(definition)
            for client in self._cluster.member_ids(group)
        ):
            if time.monotonic() > deadline:
                raise UsageError(f"The group {group!r} is feeding another index. Leave --group out, or name another.")
            time.sleep(0.5)

    def store_life(self) -> tuple[str | None, ...]:
        """Changes when Redis is restarted, replaced or flushed, but not when an index is dropped."""
        info = self._handle.link.info(CATALOG_KEY, sections=("server", "commandstats"))
        return tuple(info.get(name) for name in ("run_id", "cmdstat_flushall", "cmdstat_flushdb"))

    def survived(self, life: tuple[str | None, ...]) -> None:
        """The index was there after `life` was read."""
        self._life = life

    def revive(self, lost: Definition, positions: Mapping[Partition, Position]) -> None:
        """Create a vanished index again as it was, but empty, if the log can fill it. Otherwise raise."""
        name, found = lost.name, self._handle.catalog.get(lost.name)
        if found is not None and found.uid == lost.uid:
            return  # another member has done so
        if found is not None or self.store_life() == self._life:
            raise IndexNotFoundError(
                f"Index {name!r} was dropped while it was being fed, so the consumer stops. To bring it back, "
                f"run `indexer restore FILE`, or `{_create_command(name, lost.settings)}` and consume again."
            )
        ours = self._cluster.partitions(self._options.topic_names)
        other = next((partition for partition in positions if partition not in ours), None)
        if obstacle := (f"it was also fed from {other.topic}" if other else self._missing_log()):
            raise _cannot_rebuild(name, obstacle, lost.settings)
        self._handle.create(Generation(self._handle.link, Definition.new(name, lost.settings, lost.han_fold, lost.uid)))
        _announce_rebuild(name)

    def _refuse_a_lesser_successor(self, wanted: Settings, settings: Settings) -> None:
        consumed, before = self._predecessor()
        if not consumed:
            return
        name = self._index.name
        if before is None and not wanted.model_fields_set:
            raise _cannot_rebuild(name, "its settings are not known", None)
        # Options that contradict the old settings ask for something new. Options that merely omit some may not.
        contradicts = before and any(getattr(before, each) != getattr(wanted, each) for each in wanted.model_fields_set)
        if before is not None and before.model_dump() != settings.model_dump() and not contradicts:
            raise _cannot_rebuild(name, "it had settings that this command does not give", before)
        if obstacle := self._missing_log():
            raise _cannot_rebuild(name, obstacle, settings)
        _announce_rebuild(name)

    def _predecessor(self) -> tuple[bool, Settings | None]:
        """Whether an index of this name has consumed these topics, and the settings of the latest if known."""
        ours = re.compile(re.escape(_group_prefix(self._index.name)) + "[0-9a-f]{12}")
        groups = [self._options.group] if self._options.group else filter(ours.fullmatch, self._cluster.groups())
        notes = [
            _read_note(at.note)
            for group in groups
            for partition, at in self._cluster.committed(group).items()
            if partition.topic in self._options.topic_names and at.offset
        ]
        return bool(notes), max(notes, key=lambda note: note[0], default=(0, None))[1]

    def _missing_log(self) -> str | None:
        beginnings = self._cluster.beginnings(self._cluster.partitions(self._options.topic_names))
        return next((f"Kafka no longer has offsets 0 to {at - 1} of {p}" for p, at in beginnings.items() if at), None)


def _read_note(note: str) -> tuple[int, Settings | None]:
    try:
        fields = orjson.loads(note)
        return int(fields["at"]), Settings(**fields["settings"]) if "settings" in fields else None
    except (ValueError, TypeError, KeyError):  # another program's group
        return 0, None


def _announce_rebuild(name: str) -> None:
    _log.warning(
        "Index %r has consumed from Kafka before, but is gone from the store. It is being built again from the "
        "start of the log. Documents that were written to it directly must be written again.",
        name,
    )


def _cannot_rebuild(name: str, obstacle: str, settings: Settings | None) -> IndexNotFoundError:
    create = _create_command(name, settings) if settings else f"indexer create --index {name} ..."
    return IndexNotFoundError(
        f"Index {name!r} has consumed from Kafka before, but is gone from the store, and is not rebuilt unasked "
        f"because {obstacle}. Bring back a backup with `indexer restore FILE`. Or, to index what the log still "
        f"holds, run `{create}` (or with other settings) and consume again."
    )


def _create_command(name: str, settings: Settings) -> str:
    words = ["indexer", "create", "--index", name]
    for option, value in settings.model_dump(exclude_defaults=True).items():
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(option), str(each)]
    return shlex.join(words)
