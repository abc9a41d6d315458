"""The one way to map a function over tasks: in this process, on local processes, or on Ray."""

import logging
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from multiprocessing import Pipe, connection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import cloudpickle
import loky

from kortspil.envs.core.games import checked_count
from kortspil.errors import InputError, quoted
from kortspil.stopping import ask_to_stop, ctrl_c_ignored, is_asked_to_stop

Task = TypeVar("Task")
Result = TypeVar("Result")

Progress = Callable[[int, int], None]
"""Is told how much is done, and how much there is in all."""

MAX_WORKERS = 1024
ATTEMPTS = 3
PATIENCE_SECONDS = 300.0  # With a cluster that has no CPU, in which one may yet be started.

_TASKS_AHEAD = 2 * MAX_WORKERS  # Keeps workers busy behind one slow task, and memory bounded.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Or loky takes a worker that has loaded PyTorch to be leaking, restarts it and warns.
_WORKER_ENV = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": str(sys.maxsize)}
_POLL_SECONDS, _CONNECT_SECONDS, _SAVING_SECONDS = 2.0, 10.0, 60.0
_FEEDER, _FEEDER_SECONDS = "QueueFeederThread", 1.0  # It never ends if a killed worker blocks it.


class WorkerError(ChildProcessError):
    """Workers were lost, and the run could not be finished."""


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
        return _in_order(partial(_RayPool, _packed(function), ray), tasks, tasks_save)
    first = list(islice(tasks, workers))
    if len(first) <= 1:
        return map(partial(_call, function), chain(first, tasks))
    open_pool = partial(_LocalPool, _packed(function), len(first), tasks_save)
    return _in_order(open_pool, chain(first, tasks), tasks_save)


def _in_order(
    open_pool: Callable[[], "_LocalPool | _RayPool"], tasks: Iterator[Any], tasks_save: bool
) -> Iterator[Any]:
    pool, deaths = open_pool(), 0
    queue: deque[tuple[Any, Future[Any]]] = deque()

    def is_lost(future: Future[Any]) -> bool:
        return future.done() and isinstance(future.exception(), pool.deaths)

    try:
        while True:
            more = islice(tasks, _TASKS_AHEAD - len(queue))
            queue.extend((task, pool.submit(task)) for task in more)
            if not queue:
                return
            try:
                result = pool.result(queue[0][1])
            except pool.deaths:
                if (deaths := deaths + 1) == ATTEMPTS:
                    raise WorkerError(
                        f"A worker died {ATTEMPTS} times in a row, so there is no result. It may "
                        "have run out of memory, or an agent may have crashed its process."
                    ) from None
                print("kortspil: a worker died. Its work is being done again.", file=sys.stderr)
                queue = deque((t, pool.submit(t) if is_lost(f) else f) for t, f in queue)
            else:
                deaths = 0
                queue.popleft()
                yield result
    finally:
        unfinished = [future for _, future in queue if not future.done()]
        try:
            if tasks_save:
                pool.stop_gently(unfinished)
        finally:
            pool.close(unfinished)


def _packed(function: Callable[[Any], Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise InputError(
            f"An object in memory cannot be sent to other processes ({error}). "
            "Name its class or file instead, or use one worker."
        ) from error


def _call(function: Callable[[Any], Any], task: Any) -> Any:
    if is_asked_to_stop():  # Python drops an interrupt that meets a finaliser or a callback.
        raise KeyboardInterrupt
    return function(task)


def _call_in_worker(function: bytes, task: Any) -> Any:
    try:
        return _call(cloudpickle.loads(function), task)
    except SystemExit as stop:
        raise WorkerError(f"A task called exit({stop.code!r}) in its worker.") from stop


class _LocalPool:
    """Loky's processes, which unlike the standard library's need no `__main__` guard in scripts."""

    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, function: bytes, size: int, tasks_save: bool) -> None:
        self._function = function
        (alive, self._alive), (carry_on, self._carry_on) = Pipe(duplex=False), Pipe(duplex=False)
        prepare = {"initializer": _prepare_worker, "initargs": (alive, carry_on, tasks_save)}
        self._new_executor = partial(loky.ProcessPoolExecutor, size, env=_WORKER_ENV, **prepare)
        self._other_threads = set(threading.enumerate())
        self._start()

    def submit(self, task: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._executor.submit(_call_in_worker, self._function, task)
        except BrokenExecutor:
            self._executor.shutdown()
            self._start()
            return self.submit(task)
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def stop_gently(self, unfinished: list[Future[Any]]) -> None:
        self._carry_on.close()
        wait(unfinished)

    def close(self, unfinished: list[Future[Any]]) -> None:
        self._executor.shutdown(kill_workers=bool(unfinished))
        self._carry_on.close()
        self._alive.close()
        # If the program ends while this thread frees loky's semaphores, loky warns of a leak.
        for thread in set(threading.enumerate()) - self._other_threads:
            if thread.name == _FEEDER:
                thread.join(_FEEDER_SECONDS)

    def _start(self) -> None:
        self._executor = self._new_executor()
        with ctrl_c_ignored():  # It is we who end the workers.
            self._executor.submit(int)  # Any first task starts them all.


def _prepare_worker(alive: Any, carry_on: Any, tasks_save: bool) -> None:
    def follow_parent() -> None:
        # Nothing is sent through these pipes. They close, also when the parent is killed outright.
        connection.wait([carry_on])
        ask_to_stop()
        connection.wait([alive])
        os._exit(1)

    os.dup2(2, 1)  # Standard output is for results alone.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if tasks_save:  # A scheduler signals workers too. If one died, loky would kill the others.
        signal.signal(signal.SIGTERM, ask_to_stop)
    threading.Thread(target=follow_parent, daemon=True).start()


class _RayPool:
    """One CPU of a cluster for each task."""

    def __init__(self, function: bytes, address: str) -> None:
        try:
            import ray
        except ModuleNotFoundError:
            raise InputError(
                "--ray needs the extra kortspil[ray]. "
                'In a clone of the project, run: pip install ".[ray]"'
            ) from None
        self._ray, errors = ray, ray.exceptions
        self.deaths: tuple[type[Exception], ...] = (
            errors.WorkerCrashedError,
            errors.NodeDiedError,
            errors.LocalRayletDiedError,
            errors.ObjectLostError,
        )
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            self._connect(address)
        # With any retries of its own, Ray runs a task that lacks memory again for ever.
        remote = ray.remote(num_cpus=1, max_retries=0)(_call_on_node).remote
        self._start = partial(remote, ray.put(function), Path.cwd())
        self._references: dict[Future[Any], Any] = {}

    def submit(self, task: Any) -> Future[Any]:
        reference = self._start(task)
        future: Future[Any] = reference.future()
        self._references[future] = reference
        return future

    def result(self, future: Future[Any]) -> Any:
        self._wait(future)
        del self._references[future]
        errors = self._ray.exceptions
        try:
            return future.result()
        except self.deaths:
            raise
        except errors.OutOfMemoryError as error:
            raise MemoryError("Ray killed a task, since its node had too little") from error
        except errors.RayTaskError as error:
            raise error.cause from error
        except errors.RayError as error:
            raise WorkerError(f"Ray lost a task, so there is no result: {error}") from error

    def stop_gently(self, unfinished: list[Future[Any]]) -> None:
        for future in reversed(unfinished):  # Those that wait first, or they would start.
            self._ray.cancel(self._references[future])  # One that runs takes this as Ctrl-C.
        wait(unfinished, _SAVING_SECONDS)

    def close(self, unfinished: list[Future[Any]]) -> None:
        if self._connected_here:
            self._ray.shutdown()  # That ends this job's tasks too.
            return
        for future in unfinished:
            self._ray.cancel(self._references[future], force=True)

    def _connect(self, address: str) -> None:
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            if address != "auto":
                _require_listening(address)
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self._ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Ray cluster at {quoted(address)}: {error}") from None
        if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray puts in a handler of its own.
            signal.signal(signal.SIGTERM, on_sigterm)

    def _wait(self, future: Future[Any]) -> None:
        """Ray would wait for ever for a CPU."""
        waiting_since = None
        while not wait([future], _POLL_SECONDS).done:
            if self._ray.cluster_resources().get("CPU"):
                waiting_since = None
            elif waiting_since is None:
                waiting_since = time.monotonic()
                print("kortspil: the Ray cluster has no CPU. Waiting for one.", file=sys.stderr)
            elif time.monotonic() - waiting_since > PATIENCE_SECONDS:
                raise WorkerError(f"The Ray cluster has had no CPU for {PATIENCE_SECONDS:.0f} s.")


def _require_listening(address: str) -> None:
    """Fails at once where Ray would try again for minutes."""
    parts = urlsplit(address if "//" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError("an address is written HOST:PORT, or auto.")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _call_on_node(function: bytes, folder: Path, task: Any) -> Any:
    """Relative paths and modules mean on a node what they mean where the command was given."""
    with suppress(OSError):
        os.chdir(folder)
    # A node started in a script's background ignores Ctrl-C, by which Ray cancels a task.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return _call_in_worker(function, task)
