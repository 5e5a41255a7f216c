"""Ways to have a function called. The two here start no cluster; `cluster.DaskPool` does."""

import pickle
from collections.abc import Callable
from typing import Any, Protocol

import cloudpickle

from ovgpu.batch.workers.process import Outcome, WorkerProcess, attempt

Ticket = tuple[int, ...]
"""The indices of the items in one call."""


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many calls run at once."""

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        """Set the function that the next calls apply."""

    def submit(self, ticket: Ticket, argument: Any) -> None: ...

    def collect(self) -> tuple[Ticket, Outcome]:
        """Wait for any submitted call to end."""

    def close(self) -> None:
        """Stop at once, also in the middle of calls."""


class InlinePool:
    """Calls in this process, one at a time, when they are collected."""

    slots = 1

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        self._function = function
        self._waiting: list[tuple[Ticket, Any]] = []

    def submit(self, ticket: Ticket, argument: Any) -> None:
        self._waiting.append((ticket, argument))

    def collect(self) -> tuple[Ticket, Outcome]:
        ticket, argument = self._waiting.pop(0)
        return ticket, self._call(argument)

    def close(self) -> None:
        self._waiting = []

    def _call(self, argument: Any) -> Outcome:
        return attempt(self._function, argument)


class SoloPool(InlinePool):
    """The same, in one worker process."""

    def __init__(self, *, may_fork: bool) -> None:
        self._worker = WorkerProcess(may_fork=may_fork)

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        super().load(function, timeout_s)
        self._code, self._timeout_s = cloudpickle.dumps(function), timeout_s

    def close(self) -> None:
        self._worker.close()

    def _call(self, argument: Any) -> Outcome:
        reply = self._worker.call(self._code, cloudpickle.dumps(argument), self._timeout_s)
        return pickle.loads(reply)
