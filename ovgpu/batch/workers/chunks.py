"""Divide the work: into shards for jobs, and into chunks for workers."""

import heapq
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from ovgpu.batch.workers.calls import Chunk

_GROWTH = 8


@dataclass(frozen=True)
class ChunkSizes:
    """How large chunks are. An item's weight is its bytes on disk."""

    most_items: int
    seconds: float = 0.0
    """The time that a chunk should take. A kill loses one chunk a worker."""
    first_weight: int = 0
    """Until the speed is known."""
    last_weight: int = 0
    """Chunks shrink to this towards the end."""
    most_weight: float = math.inf


# A GPU overlaps reading, computing and finishing only inside a chunk, so it needs several waves
# in each from the start. A wave is about 32 volumes of 8 MiB, or 1,024 images.
CHUNK_SIZES = {
    "cpu": ChunkSizes(256, seconds=2.0, last_weight=2**20),
    "gpu": ChunkSizes(
        6 * 1024, seconds=15.0, first_weight=2**30, last_weight=2**27, most_weight=2**32
    ),
}


def assign_shards(weights: Sequence[int], names: Sequence[str], count: int) -> list[int]:
    """Each item's shard: the heaviest item left goes to the lightest shard.

    ``names`` break ties, so jobs agree whatever order they list the items in.
    """
    loads = [(0, shard) for shard in range(min(count, len(weights)))]
    shards = [0] * len(weights)
    for index in sorted(range(len(weights)), key=lambda i: (-weights[i], names[i])):
        load, shards[index] = loads[0]
        heapq.heapreplace(loads, (load + weights[index], shards[index]))
    return shards


class ChunkQueue:
    """Hands out items, heaviest first, in chunks that follow the measured speed."""

    def __init__(self, weights: Sequence[int], sizes: ChunkSizes) -> None:
        self._weights, self._sizes = weights, sizes
        self._waiting = deque(sorted(range(len(weights)), key=lambda i: -weights[i]))
        self._again: deque[Chunk] = deque()
        self._total_weight = self._waiting_weight = sum(weights)
        self._most_items = sizes.most_items
        self._budget: float = sizes.first_weight

    def __len__(self) -> int:
        return len(self._waiting) + len(self._again)

    def take(self, slots: int) -> Chunk:
        """The next chunk, for one of ``slots`` workers."""
        if self._again:
            return self._again.popleft()
        limit = min(self._budget, self._sizes.most_weight)
        if slots > 1:
            # Guided self-scheduling: a chunk is less than a worker's even share of what is left,
            # so chunks shrink and the workers finish together.
            least = min(self._sizes.last_weight, self._total_weight / slots)
            limit = min(limit, max(least, self._waiting_weight / (1.5 * slots)))
        chunk = [self._waiting.popleft()]
        weight = self._weights[chunk[0]]
        while self._waiting and len(chunk) < self._most_items:
            if weight + self._weights[self._waiting[0]] > limit:
                break
            chunk.append(self._waiting.popleft())
            weight += self._weights[chunk[-1]]
        self._waiting_weight -= weight
        return tuple(chunk)

    def finished(self, chunk: Chunk, seconds: float) -> None:
        """Learn the speed. Growth is capped, because a case that fails early looks fast."""
        weight = sum(self._weights[index] for index in chunk)
        fills_the_time = weight * self._sizes.seconds / max(seconds, 1e-6)
        self._budget = min(fills_the_time, max(self._budget, _GROWTH * weight))
        # A worker's first chunk also loads or compiles the kernels, and so looks slow.
        self._budget = max(self._budget, weight / 2)

    def shrink(self, chunk: Chunk) -> None:
        """This chunk did not fit into memory: make none as long again."""
        self._most_items = min(self._most_items, max(1, len(chunk) // 2))

    def retry(self, chunk: Chunk, size: int) -> None:
        self._again.extend(chunk[start : start + size] for start in range(0, len(chunk), size))
