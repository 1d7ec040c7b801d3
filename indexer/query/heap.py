"""The best k hits so far, with the worst at the root.

An entry is four float64: its key (score or time), the address of its id, its score, and its place in the
view. Addresses and places are far below 2**53, so they are exact.
"""

from indexer.native.jit import helper
from indexer.native.memory import Pointer, u8_at
from indexer.native.strings import sorts_after

KEY, ID, SCORE, PLACE = range(4)
ENTRY_WIDTH = 4


@helper
def ranks_after(key: float, id_at: float, other_key: float, other_id_at: float) -> bool:
    """Higher keys rank first; equal ones by the ids' bytes."""
    return key < other_key if key != other_key else sorts_after(int(id_at), int(other_id_at))


@helper
def _after(heap: Pointer, one: int, other: int) -> bool:
    one, other = ENTRY_WIDTH * one, ENTRY_WIDTH * other
    return ranks_after(heap[one + KEY], heap[one + ID], heap[other + KEY], heap[other + ID])


@helper
def _swap(heap: Pointer, one: int, other: int) -> None:
    one, other = ENTRY_WIDTH * one, ENTRY_WIDTH * other
    for i in range(ENTRY_WIDTH):
        heap[one + i], heap[other + i] = heap[other + i], heap[one + i]


@helper
def _sift_down(heap: Pointer, size: int) -> None:
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += child + 1 < size and _after(heap, child + 1, child)
        if not _after(heap, child, parent):
            break
        _swap(heap, parent, child)
        parent = child


@helper
def offer(heap: Pointer, size: int, k: int, entry: tuple[float, float, float, float]) -> int:
    """Add an entry; when the heap is full, in place of the worst if it is better. Returns the new size."""
    if size == k and ranks_after(entry[KEY], entry[ID], heap[KEY], heap[ID]):
        return size
    child = size if size < k else 0
    for i in range(ENTRY_WIDTH):
        heap[ENTRY_WIDTH * child + i] = entry[i]
    if size == k:
        _sift_down(heap, size)
        return size
    while child and _after(heap, child, (child - 1) >> 1):
        _swap(heap, child, (child - 1) >> 1)
        child = (child - 1) >> 1
    return size + 1


@helper
def drain(heap: Pointer, size: int, ids: Pointer) -> int:
    """Sort the heap, best first, and copy out its ids. Returns their bytes."""
    for end in range(size - 1, 0, -1):
        _swap(heap, 0, end)
        _sift_down(heap, end)
    written = 0
    for entry in range(size):
        source, i = u8_at(int(heap[ENTRY_WIDTH * entry + ID])), 0
        while source[i]:
            ids[written + i] = source[i]
            i += 1
        ids[written + i] = 0
        written += i + 1
    return written
