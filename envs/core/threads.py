"""Shares the rows of a batch out among threads."""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self, TypeVar

from kortspil.envs.arrays import Array

__all__ = ["equal_parts", "in_threads"]

MAX_THREADS = 256
_MIN_ROWS_PER_THREAD = 256  # Of games. Below this, waking a thread costs more than it saves.
_in_a_part = ContextVar("in_a_part", default=False)  # Then all threads are busy already.

Part = TypeVar("Part")
Result = TypeVar("Result")


def is_worth_sharing(rows: Array) -> bool:
    return len(rows) >= 2 * _MIN_ROWS_PER_THREAD and not _in_a_part.get()


def share_out(
    work: Callable[..., object], threads: int, *arrays: Array, least: int = _MIN_ROWS_PER_THREAD
) -> None:
    """Calls `work(*arrays)` on parts of these arrays, each of about `least` rows or more."""
    count = len(arrays[0])
    if (parts := min(threads, count // least)) < 2 or _in_a_part.get():
        work(*arrays)  # Slicing would cost more than a small batch's work.
        return
    rest = count - least // 2  # This thread takes more, since the others must first wake.
    edges = [0, *(count - rest * later // parts for later in reversed(range(parts)))]
    in_threads(lambda ends: work(*(each[slice(*ends)] for each in arrays)), [*pairwise(edges)])


def equal_parts(count: int, threads: int, least: int = 1) -> list[slice]:
    """A slice of `range(count)` for each thread, or fewer so that each has at least `least`."""
    parts = max(1, min(threads, count // least))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def in_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`work(part)` for each part, all at once. The first is done in this thread."""
    if len(parts) == 1:
        return [work(parts[0])]

    idle = _idle_workers(os.getpid())
    workers = [_Worker.one_of(idle) for _ in parts[1:]]
    for worker, part in zip(workers, parts[1:], strict=True):
        worker.jobs.put(partial(work, part))
    try:
        first = copy_context().run(_as_a_part, partial(work, parts[0]))
    finally:  # The others are waited for even after an error.
        later = [worker.answers.get() for worker in workers]
        idle += reversed(workers)  # So that each gets the same rows, and finds them in its cache.
    for _, error in later:
        if error:
            raise error
    return [first, *(result for result, _ in later)]


def _as_a_part(job: Callable[[], Result]) -> Result:
    _in_a_part.set(True)
    return job()


class _Worker:
    """A thread with two queues. An executor's futures would cost a batch a tenth of its speed."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], Any]] = SimpleQueue()
        self.answers: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        Thread(target=self._serve, name="kortspil", daemon=True).start()

    @classmethod
    def one_of(cls, idle: list[Self]) -> Self:
        try:
            return idle.pop()
        except IndexError:
            return cls()

    def _serve(self) -> None:
        while True:
            try:
                self.answers.put((_as_a_part(self.jobs.get()), None))
            except BaseException as error:
                self.answers.put((None, error))


@cache
def _idle_workers(_process: int) -> list[_Worker]:
    """Each process has its own, since threads do not survive a fork."""
    return []
