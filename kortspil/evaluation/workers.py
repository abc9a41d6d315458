"""The one way to map a function over tasks: in this process, on local processes, or on Ray."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import closing
from itertools import chain, islice
from multiprocessing import Pipe, connection, resource_tracker
from typing import Any, TypeVar

import cloudpickle
import loky

from kortspil.envs.games import checked_count
from kortspil.errors import InputError
from kortspil.evaluation.pool import ATTEMPTS, Pool, WorkerError, call_packed
from kortspil.stopping import ask_to_stop, signals_blocked, unblock_signals

__all__ = ["ATTEMPTS", "MAX_WORKERS", "Pool", "Progress", "WorkerError", "call_packed", "map_tasks"]

Task = TypeVar("Task")
Result = TypeVar("Result")

Progress = Callable[[int, int], None]
"""Is told how much is done, and how much there is in all."""

MAX_WORKERS = 1024
_TASKS_AHEAD = 2 * MAX_WORKERS  # Keeps workers busy behind one slow task, and memory bounded.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def map_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    workers: int | None = 1,
    ray: str | None = None,
    tasks_save: bool = False,
) -> Iterator[Result]:
    """Yields `function(task)` for each task, in order. Tasks are read as they are needed.

    `workers` counts local processes: 1 means this one, and `None` one for each core. `ray` is the
    address of a cluster to use instead. The task of a worker that dies is run again, and an error
    that the function raises is raised here. With `tasks_save`, the tasks under way at an error or
    a Ctrl-C are asked to stop and waited for, where others are killed.
    """
    workers = checked_count(
        "workers", loky.cpu_count() if workers is None else workers, MAX_WORKERS
    )
    tasks = iter(tasks)
    if ray is not None:
        from kortspil.evaluation.cluster import RayPool

        return _through(lambda: RayPool(_packed(function), ray), tasks, tasks_save)
    first = list(islice(tasks, workers))
    if len(first) <= 1:
        return map(function, chain(first, tasks))
    return _through(
        lambda: _LocalPool(_packed(function), len(first), tasks_save),
        chain(first, tasks),
        tasks_save,
    )


def _through(open_pool: Callable[[], Pool], tasks: Iterator[Any], save: bool) -> Iterator[Any]:
    with closing(open_pool()) as pool:
        try:
            queued = 0
            for task in tasks:
                pool.put(task)
                if queued < _TASKS_AHEAD:
                    queued += 1
                else:
                    yield pool.take()
            for _ in range(queued):
                yield pool.take()
        finally:
            if save:
                pool.wind_down()


def _packed(function: Callable[[Any], Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise InputError(
            f"An object in memory cannot be sent to other processes ({error}). "
            "Name its class or file instead, or use one worker."
        ) from error


class _LocalPool:
    """Loky's processes, which unlike the standard library's need no `__main__` guard in scripts."""

    def __init__(self, function: bytes, size: int, tasks_save: bool) -> None:
        self._function = function
        self._size = size
        self._tasks_save = tasks_save
        self._queue: deque[tuple[Any, Future[Any]]] = deque()
        self._start()

    def put(self, task: Any) -> None:
        try:
            with signals_blocked():  # This starts the workers, which Ctrl-C would hit unprepared.
                future = self._executor.submit(call_packed, self._function, task)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self._queue.append((task, future))

    def take(self) -> Any:
        for attempt in range(1, ATTEMPTS + 1):
            if not _is_lost(self._queue[0][1]):
                return self._queue.popleft()[1].result()
            if attempt < ATTEMPTS:
                print("kortspil: a worker died. Its work is being done again.", file=sys.stderr)
                self._restart()
        raise WorkerError(
            f"A worker died {ATTEMPTS} times in a row, so there is no result. It may have run out "
            "of memory, or an agent may have crashed its process."
        )

    def wind_down(self) -> None:
        self._carry_on.close()
        wait([future for _, future in self._queue])

    def close(self) -> None:
        self._executor.shutdown(kill_workers=bool(self._queue))
        for end in (self._alive, self._carry_on, *self._workers_ends):
            end.close()

    def _start(self) -> None:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Its start would unblock the signals in `put`.
        (alive, self._alive), (carry_on, self._carry_on) = Pipe(duplex=False), Pipe(duplex=False)
        self._workers_ends = alive, carry_on
        self._executor = loky.ProcessPoolExecutor(
            self._size,
            initializer=_prepare_worker,
            initargs=(*self._workers_ends, self._tasks_save),
            env=_ONE_THREAD,
        )

    def _restart(self) -> None:
        self.close()
        self._start()
        earlier, self._queue = self._queue, deque()
        for task, future in earlier:
            if _is_lost(future):
                self.put(task)
            else:
                self._queue.append((task, future))


def _is_lost(future: Future[Any]) -> bool:
    return isinstance(future.exception(), BrokenExecutor)


def _prepare_worker(alive: Any, carry_on: Any, tasks_save: bool) -> None:
    os.dup2(2, 1)  # Standard output is for results alone.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent ends its workers.
    # A scheduler signals the workers too. If one died of that, loky would kill the others unsaved.
    signal.signal(signal.SIGTERM, ask_to_stop if tasks_save else signal.SIG_DFL)
    unblock_signals()
    threading.Thread(target=_follow_parent, args=(alive, carry_on), daemon=True).start()


def _follow_parent(alive: Any, carry_on: Any) -> None:
    """Nothing is sent through these pipes. They close, also when the parent is killed outright."""
    connection.wait([carry_on])
    ask_to_stop()
    connection.wait([alive])
    os._exit(1)
