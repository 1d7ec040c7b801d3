"""The fields and values of the `offsets` hash."""

import zlib
from typing import NamedTuple


class Partition(NamedTuple):
    cluster: str
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"

    def encode(self) -> str:
        return f"{self.cluster}/{self.topic}/{self.number}"

    @classmethod
    def decode(cls, raw: bytes) -> "Partition":
        cluster, topic, number = raw.decode().rsplit("/", 2)
        return cls(cluster, topic, int(number))

    def source(self, topic_id: str) -> int:
        """Equal for two records only if their offsets can be compared."""
        return zlib.crc32(f"{self.encode()}/{topic_id}".encode())


class Position(NamedTuple):
    next_offset: int
    topic_id: str = ""
    """Tells a topic from a later one of the same name."""

    def encode(self) -> str:
        return f"{self.next_offset} {self.topic_id}"

    @classmethod
    def decode(cls, raw: bytes) -> "Position":
        offset, _, topic_id = raw.decode().partition(" ")
        return cls(int(offset), topic_id)


def offsets_by_name(positions: dict[Partition, Position]) -> dict[str, int]:
    return {str(partition): position.next_offset for partition, position in sorted(positions.items())}
