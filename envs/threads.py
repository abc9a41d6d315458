"""Shares the lines of a batch out among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from kortspil.envs.arrays import Array, Ints

_MIN_ROWS_PER_THREAD = 256  # Below this, waking a thread costs more than it saves.


def is_worth_sharing(rows: Ints) -> bool:
    return len(rows) >= 2 * _MIN_ROWS_PER_THREAD


def share_out(work: Callable[..., object], threads: int, rows: Ints, *lines: Array) -> None:
    """Calls `work(rows, *lines)` on equal parts of these arrays, one part in this thread."""
    parts = max(1, min(threads, len(rows) // _MIN_ROWS_PER_THREAD))
    edges = [len(rows) * part // parts for part in range(parts + 1)]
    own, *others = ([each[a:b] for each in (rows, *lines)] for a, b in pairwise(edges))
    jobs = [_thread_pool(os.getpid(), threads).submit(work, *share) for share in others]
    try:
        work(*own)
    finally:
        for job in jobs:
            job.result()


@cache
def _thread_pool(_process: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, "kortspil")
