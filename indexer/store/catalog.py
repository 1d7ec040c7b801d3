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
    building: str = ""
    """The generation that a rebuild or restore is making. Only that one may take over."""
    other_prefixes: tuple[str, ...] = ()
    """Shards being built or retired. They are listed so that a crash leaves no keys that nothing names."""
    raw: bytes = b""

    @classmethod
    def new(cls, name: str, settings: Settings, han_fold: str, uid: str = "") -> "Definition":
        generation = secrets.token_hex(6)
        prefixes = tuple(_prefix(name, generation, shard, settings.shards) for shard in range(settings.shards))
        return cls(name, uid or secrets.token_hex(6), generation, prefixes, settings, han_fold)

    def encode(self) -> bytes:
        names = ("uid", "generation", "prefixes", "han_fold", "building", "other_prefixes")
        fields = {name: getattr(self, name) for name in names}
        return orjson.dumps({"format": FORMAT_VERSION, "settings": self.settings.model_dump(), **fields})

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
    def __init__(self, link: Link) -> None:
        self._link = link

    def names(self) -> list[str]:
        names, cursor = set(), None
        while cursor != b"0":
            cursor, flat = self._link.read("HSCAN", CATALOG_KEY, cursor or b"0", "COUNT", 50)()
            names.update(flat[::2])
        return sorted(name.decode() for name in names)

    def get(self, name: str) -> Definition | None:
        (raw,) = self._link.read("HMGET", CATALOG_KEY, name)()
        return None if raw is None else Definition.decode(name, raw)

    def replace(self, old: Definition | None, new: Definition) -> Definition | None:
        """Store `new` if the entry is still `old`. Returns it as stored, or None."""
        raw = new.encode()
        done = self._link.run(_REPLACE, [CATALOG_KEY], (new.name, old.raw if old else b"", raw), True)()
        return replace(new, raw=raw) if done else None

    def create_shards(self, definition: Definition) -> None:
        shards = [Shard(self._link, prefix) for prefix in definition.prefixes]
        for shard in shards:
            refuse_eviction(shard)
        for shard in shards:
            shard.create(definition.generation)

    def drop_shards(self, prefixes: tuple[str, ...]) -> None:
        for prefix in prefixes:
            Shard(self._link, prefix).drop()

    def create(self, definition: Definition) -> Definition | None:
        """Make an empty index, unless another process has taken the name."""
        self.create_shards(definition)
        created = self.replace(None, definition)
        if created is None:
            self.drop_shards(definition.prefixes)
        return created

    def drop(self, name: str) -> Definition | None:
        """Shards go first: if this dies halfway, the entry still names the rest, and can be dropped again."""
        dropped = None
        while (definition := self.get(name)) is not None:
            dropped = definition
            self.drop_shards(definition.prefixes + definition.other_prefixes)
            if self._link.run(_REPLACE, [CATALOG_KEY], (name, definition.raw, b""), True)():
                break
        return dropped


def refuse_eviction(shard: Shard) -> None:
    policy = shard.link.info(shard.key["meta"]).get("maxmemory_policy", "")
    if policy.startswith("allkeys"):
        raise UnsafeServerError(
            f"Redis at {shard.link.description} has maxmemory-policy {policy}, under which it silently drops "
            "parts of an index when it is full. Run `redis-cli CONFIG SET maxmemory-policy noeviction`."
        )
