"""Divide the work: into shards for jobs, and into chunks for workers."""

import heapq
from collections import deque
from collections.abc import Sequence

from ovgpu.batch.workers.pools import Ticket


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
    """Hands out items, heaviest first, in chunks that take about ``seconds`` each."""

    def __init__(self, weights: Sequence[int], *, most: int, seconds: float = 0.0) -> None:
        self._weights = weights
        self._waiting = deque(sorted(range(len(weights)), key=lambda i: -weights[i]))
        self._again: deque[Ticket] = deque()
        self._most = most
        self.seconds = seconds
        self._budget = 0.0  # Nothing is known of the speed yet: begin with single items.

    def __len__(self) -> int:
        return len(self._waiting) + len(self._again)

    def take(self, slots: int) -> Ticket:
        if self._again:
            return self._again.popleft()
        # Chunks shrink towards the end, so that the workers finish together.
        share = len(self._waiting) // (2 * slots) if slots > 1 else len(self._waiting)
        chunk = [self._waiting.popleft()]
        weight = self._weights[chunk[0]]
        while len(chunk) < min(self._most, share):
            weight += self._weights[self._waiting[0]]
            if weight > self._budget:
                break
            chunk.append(self._waiting.popleft())
        return tuple(chunk)

    def finished(self, chunk: Ticket, seconds: float) -> None:
        """Learn the speed. Growth is capped, because a case that fails early looks fast."""
        weight = sum(self._weights[index] for index in chunk)
        self._budget = weight * min(4.0, self.seconds / max(seconds, 1e-6))

    def shrink(self, chunk: Ticket) -> None:
        """This chunk did not fit into memory: make none as long again."""
        self._most = min(self._most, max(1, len(chunk) // 2))

    def retry(self, chunk: Ticket, size: int) -> None:
        self._again.extend(chunk[start : start + size] for start in range(0, len(chunk), size))
