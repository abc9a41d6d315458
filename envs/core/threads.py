"""Shares the rows of a batch out among threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import TypeVar

from kortspil.envs.arrays import Array

__all__ = ["equal_parts", "in_threads"]

MAX_THREADS = 256
_MIN_ROWS_PER_THREAD = 256  # Of games. Below this, waking a thread costs more than it saves.
_in_a_part = ContextVar("in_a_part", default=False)  # Then all threads are busy already.

Part = TypeVar("Part")
Result = TypeVar("Result")


def is_worth_sharing(rows: Array) -> bool:
    return len(rows) >= 2 * _MIN_ROWS_PER_THREAD


def share_out(
    work: Callable[..., object], threads: int, *arrays: Array, least: int = _MIN_ROWS_PER_THREAD
) -> None:
    """Calls `work(*arrays)` on parts of these arrays, each of about `least` rows or more."""
    count = len(arrays[0])
    if (parts := min(threads, count // least)) < 2 or _in_a_part.get():
        work(*arrays)  # Slicing would cost more than a small batch's work.
        return
    rest = count - least  # This thread gets through that many while the others wake.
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

    def on_part(part: Part) -> Result:
        _in_a_part.set(True)
        return work(part)

    jobs = [_thread_pool(os.getpid()).submit(on_part, part) for part in parts[1:]]
    try:
        first = copy_context().run(on_part, parts[0])
    finally:  # The others are waited for even after an error.
        later = [job.result() for job in jobs]
    return [first, *later]


@cache
def _thread_pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork. It grows as it is needed."""
    return ThreadPoolExecutor(MAX_THREADS, "kortspil")
