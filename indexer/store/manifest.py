"""The manifest: a shard's live segments."""

from typing import NamedTuple

# With the allocator's header a chunk fills one size class exactly.
CHUNK_BYTES = 2**20 - 32


class Summary(NamedTuple):
    """What a writer says about the segment that it made."""

    size_bytes: int
    kills: int
    """How many older documents it deletes or replaces."""
    span: int
    """How many sequence numbers it covers. Every commit that has a segment takes at least one."""
    documents: int
    stream_entries: int
    horizon: int
    """Documents killed by commits before this sequence number are already left out."""

    def encode(self) -> str:
        return " ".join(map(str, self))


class Entry(NamedTuple):
    """`raw` holds a hash of the history that led here, so equal entries mean equal segments and numbering."""

    first_seq: int
    name: bytes
    summary: Summary
    raw: bytes

    @classmethod
    def parse(cls, name: bytes, raw: bytes) -> "Entry":
        first_seq, _version, _token, *numbers = raw.split()
        return cls(int(first_seq), name, Summary(*map(int, numbers)), raw)

    @property
    def end_seq(self) -> int:
        return self.first_seq + self.summary.span

    def overlaps(self, other: "Entry") -> bool:
        return self.first_seq < other.end_seq and other.first_seq < self.end_seq

    @property
    def chunk_fields(self) -> list[bytes]:
        return [b"%b:%d" % (self.name, chunk) for chunk in range(-(-self.summary.size_bytes // CHUNK_BYTES))]

    @property
    def kills_field(self) -> bytes:
        return self.name + b":kills"


def chunks(blob: bytes) -> list[bytes]:
    return [blob[start : start + CHUNK_BYTES] for start in range(0, len(blob), CHUNK_BYTES)]
