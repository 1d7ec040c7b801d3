"""Which segments to merge. Only neighbours are merged, so each segment covers one range of sequence numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from indexer.segment.segment import MAX_DOCUMENTS

FAN_IN = 8
_BULK_FAN_IN, _BULK_DOCUMENTS = 32, 1_000
_MAX_STREAM_ENTRIES = 4_000_000
_MAX_KILLS = 60_000
_MAX_WASTE = 0.2
# What a document and a deletion weigh beside one entry of the token stream.
_DOCUMENT_WEIGHT, _KILL_WEIGHT = 8, 2


class Candidate(NamedTuple):
    documents: int
    dead: int
    stream_entries: int
    kills: int
    needed_kills: int
    """Deletions whose document is still in some segment."""
    claimed: bool = False

    @property
    def live_entries(self) -> float:
        return self.stream_entries * (1 - self.dead / max(self.documents, 1))

    @property
    def weight_kept(self) -> float:
        live = self.documents - self.dead
        return self.live_entries + _DOCUMENT_WEIGHT * live + _KILL_WEIGHT * self.needed_kills

    @property
    def wasteful(self) -> bool:
        weight = self.stream_entries + _DOCUMENT_WEIGHT * self.documents + _KILL_WEIGHT * self.kills
        return self.weight_kept < (1 - _MAX_WASTE) * weight


def choose(segments: Sequence[Candidate], fan_in: int = FAN_IN) -> range | None:
    """The places of the next merge's inputs, or None if the shard is in good shape.

    A run is merged when it has `fan_in` segments and none outweighs the rest, so a document is rewritten a
    logarithmic number of times; or, once, when it can grow no further. A wasteful segment is rewritten alone.
    """
    weights = [segment.weight_kept for segment in segments]
    for start in range(len(segments)):
        documents = kills = 0
        entries = total = heaviest = 0.0
        end, best = start, None
        while end < len(segments) and not segments[end].claimed:
            segment = segments[end]
            documents += segment.documents - segment.dead
            kills += segment.needed_kills
            entries += segment.live_entries
            if documents > MAX_DOCUMENTS or entries > _MAX_STREAM_ENTRIES or kills > _MAX_KILLS:
                best = range(start, end) if end - start > 1 else None
                break
            total, heaviest = total + weights[end], max(heaviest, weights[end])
            end += 1
            if end - start >= fan_in and 2 * heaviest <= total:
                best = range(start, end)
        if best is not None:
            return best
    for place, segment in enumerate(segments):
        if segment.wasteful and not segment.claimed:
            return range(place, place + 1)
    return None


def choose_while_writing(segments: Sequence[Candidate]) -> range | None:
    """During a bulk load, wait until a full segment can be made, so that each document is rewritten once."""
    in_bulk = bool(segments) and segments[-1].documents >= _BULK_DOCUMENTS
    return choose(segments, _BULK_FAN_IN if in_bulk else FAN_IN)


Choose = Callable[[Sequence[Candidate]], range | None]
