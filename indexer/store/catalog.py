"""The catalog: one hash from each index's name to its settings and the shards of its current generation."""

import binascii
import re
import secrets
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import orjson

from indexer.errors import DamagedIndexError, FormatVersionError, UnsafeServerError, UsageError
from indexer.settings import Settings
from indexer.store.link import Link, Script
from indexer.store.shard import Shard

FORMAT_VERSION = 1
CATALOG_KEY = b"indexer:catalog"
SLOTS = 16_384

_REPLACE = Script("catalog", writes=True, prelude=False)
_STAGED = "~"
_NAME = re.compile(r"\w[\w.-]{0,63}")


def slot_of(key: bytes) -> int:
    """The Redis Cluster slot of a key."""
    tag = key.partition(b"{")[2].partition(b"}")[0]
    return binascii.crc_hqx(tag or key, 0) % SLOTS


def check_name(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name an index. Use up to 64 letters, digits, '_', '-' and '.'.")
    return name


@dataclass(frozen=True, slots=True)
class Definition:
    """A catalog entry."""

    name: str
    uid: str
    """Outlives rebuilds, and tells this index from a later one of the same name."""
    generation: str
    prefixes: tuple[str, ...]
    """What each shard's key names begin with."""
    settings: Settings
    han_fold: str
    retired: bool = False
    raw: bytes = b""
    """The entry as it is stored, if it was read from the store."""

    @classmethod
    def new(cls, name: str, settings: Settings, han_fold: str, uid: str = "") -> "Definition":
        generation = secrets.token_hex(6)
        prefixes = tuple(_prefix(name, generation, shard, settings.shards) for shard in range(settings.shards))
        return cls(name, uid or secrets.token_hex(6), generation, prefixes, settings, han_fold)

    def retire(self) -> "Definition":
        return replace(self, retired=True, raw=b"")

    def encode(self) -> bytes:
        fields = {name: getattr(self, name) for name in ("uid", "generation", "prefixes", "retired", "han_fold")}
        return self.raw or orjson.dumps({"format": FORMAT_VERSION, "settings": self.settings.model_dump(), **fields})

    @classmethod
    def decode(cls, name: str, raw: bytes) -> "Definition":
        try:
            fields: dict[str, Any] = orjson.loads(raw)
            if (version := fields.pop("format")) != FORMAT_VERSION:
                raise FormatVersionError(
                    f"Index {name!r} is stored in format {version}, and this release reads format "
                    f"{FORMAT_VERSION}. Upgrade tfidf-indexer."
                )
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
            return cls(name=name, raw=raw, **{**fields, "settings": Settings(**fields["settings"])})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise DamagedIndexError(
                f"The settings of index {name!r} in {CATALOG_KEY.decode()} are damaged. Restore a backup."
            ) from None


def _prefix(name: str, generation: str, shard: int, shards: int) -> str:
    """The hash tag is chosen so that shard `i` of `n` lands in the `i`th `n`th of the cluster's slots."""
    tags = (f"{{{generation}.{shard}.{salt}}}" for salt in count())
    return f"indexer:{name}:" + next(tag for tag in tags if slot_of(tag.encode()) * shards // SLOTS == shard)


class Catalog:
    """Beside an index's entry there may be a staged one: a generation that is being built, or dropped.

    Every shard is thus named by an entry while it holds data, and a crash leaves nothing unaccounted for.
    """

    def __init__(self, link: Link) -> None:
        self._link = link

    def names(self) -> list[str]:
        names, cursor = set[str](), None
        while cursor != b"0":
            cursor, flat = self._link.read("HSCAN", CATALOG_KEY, cursor or b"0", "COUNT", 50)()
            names.update(name.decode() for name in flat[::2])
        return sorted(name for name in names if not name.startswith(_STAGED))

    def get(self, name: str) -> Definition | None:
        (raw,) = self._link.read("HMGET", CATALOG_KEY, name)()
        return None if raw is None else Definition.decode(name, raw)

    def create(self, definition: Definition) -> bool:
        """Make an empty index, unless another process has taken the name."""
        return self._add(definition.name, definition)

    def drop(self, name: str) -> Definition | None:
        """Shards go first: if this dies halfway, the entry still names the rest, and can be dropped again."""
        self.unstage(name)
        dropped = None
        while (definition := self.get(name)) is not None:
            self._drop_shards(dropped := definition)
            self._replace((name, definition, None))
        return dropped

    def stage(self, definition: Definition) -> bool:
        """Make an empty generation that may later `switch`. It displaces any other that is staged."""
        self.unstage(definition.name)
        return self._add(_STAGED + definition.name, definition)

    def switch(self, old: Definition | None, new: Definition) -> bool:
        """Put a staged generation in service, and leave the old one for `unstage`."""
        return self._replace((new.name, old, new), (_STAGED + new.name, new, old and old.retire()))

    def unstage(self, name: str, generation: str | None = None) -> None:
        """Drop what is staged; if a generation is named, only that one or a retired one."""
        while (staged := self.get(_STAGED + name)) is not None:
            if staged.retired:
                self._drop_shards(staged)
                self._replace((staged.name, staged, None))
            elif generation in (None, staged.generation):
                self._replace((staged.name, staged, staged.retire()))  # from here on it cannot switch
            else:
                return

    def stays(self, current: Definition, despite: str) -> bool:
        """Stop a staged generation from ever switching, and tell whether `current` is still in service."""
        self.unstage(current.name, despite)
        stored = self.get(current.name)
        return stored is not None and stored.generation == current.generation

    def _replace(self, *changes: tuple[str, Definition | None, Definition | None]) -> bool:
        values: list[bytes] = []
        for name, old, new in changes:
            values += (name.encode(), old.encode() if old else b"", new.encode() if new else b"")
        return bool(self._link.run(_REPLACE, [CATALOG_KEY], values, True)())

    def _add(self, name: str, definition: Definition) -> bool:
        shards = [Shard(self._link, prefix) for prefix in definition.prefixes]
        for shard in shards:
            refuse_eviction(shard)
        for shard in shards:
            shard.create(definition.generation)
        if not (added := self._replace((name, None, definition))):
            self._drop_shards(definition)
        return added

    def _drop_shards(self, definition: Definition) -> None:
        for prefix in definition.prefixes:
            Shard(self._link, prefix).drop()


def refuse_eviction(shard: Shard) -> None:
    policy = shard.link.info(shard.key["meta"]).get("maxmemory_policy", "")
    if policy.startswith("allkeys"):
        raise UnsafeServerError(
            f"Redis at {shard.link.description} has maxmemory-policy {policy}, under which it silently drops "
            "parts of an index when it is full. Run `redis-cli CONFIG SET maxmemory-policy noeviction`."
        )
