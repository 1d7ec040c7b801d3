"""Timers, and the rows that the benchmarks report."""

import gc
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

_Input = TypeVar("_Input")
PASSES = 5


@dataclass
class Row:
    """With a peer, `floor` and `target` are ratios to it. Without one they are ceilings in the row's unit."""

    section: str
    label: str
    unit: str
    ours: float
    peers: dict[str, float] | None = None
    floor: float | None = None
    target: float | None = None

    @property
    def best_peer(self) -> tuple[str, float] | None:
        pick = max if self.unit.endswith("/s") else min
        return pick(self.peers.items(), key=lambda pair: pair[1]) if self.peers else None

    @property
    def ratio(self) -> float | None:
        """How many times better we are than the best peer."""
        if self.best_peer is None:
            return None
        return self.ours / self.best_peer[1] if self.unit.endswith("/s") else self.best_peer[1] / self.ours

    def reaches(self, goal: float | None) -> bool:
        return goal is None or (self.ours <= goal if self.ratio is None else self.ratio >= goal)


def note(message: str) -> None:
    print(f"{time.strftime('%T')} {message}", file=sys.stderr, flush=True)


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def mean_us(calls: Mapping[str, Callable[[_Input], object]], inputs: Sequence[_Input]) -> dict[str, float]:
    """Each call's mean over the inputs, in its best pass. The calls take turns, so drift hits them alike."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(PASSES):
        for name, call in calls.items():
            started = time.perf_counter()
            for each in inputs:
                call(each)
            best[name] = min(best[name], (time.perf_counter() - started) / len(inputs) * 1e6)
    return best


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(int(share * len(values)), len(values) - 1)]
