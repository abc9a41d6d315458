"""Workers on a Ray cluster. Every node needs the same install, and the same paths to any files."""

import logging
import os
import signal
import socket
import sys
import time
import warnings
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kortspil.errors import InputError, quoted
from kortspil.evaluation.pool import ATTEMPTS, WorkerError, call_packed

try:
    import ray
except ModuleNotFoundError:
    raise InputError(
        '--ray needs the extra kortspil[ray]. In a clone of the project, run: pip install ".[ray]"'
    ) from None

PATIENCE_SECONDS = 300.0  # With a cluster that has no CPU, in which one may yet be started.
_POLL_SECONDS = 2.0
_CONNECT_SECONDS = 10.0
_SAVING_SECONDS = 60.0


class RayPool:
    """One CPU for each task. Ray itself runs a task again if its worker or node is lost."""

    def __init__(self, function: bytes, address: str) -> None:
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            _connect(address)
        self._shared = ray.put(function), Path.cwd()
        self._run = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_run_in_folder)
        self._queue: deque[Any] = deque()

    def put(self, task: Any) -> None:
        self._queue.append(self._run.remote(*self._shared, task))

    def take(self) -> Any:
        self._wait(self._queue[0])
        try:
            return ray.get(self._queue.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise WorkerError(f"Ray lost a task, so there is no result: {error}") from error

    def wind_down(self) -> None:
        for task in reversed(self._queue):  # Those that wait first, or they would start.
            ray.cancel(task)  # A task that is running takes this as Ctrl-C.
        ray.wait(list(self._queue), num_returns=len(self._queue), timeout=_SAVING_SECONDS)

    def close(self) -> None:
        if self._connected_here:
            ray.shutdown()  # That ends this job's tasks too.
        else:
            for task in self._queue:
                ray.cancel(task, force=True)

    def _wait(self, task: Any) -> None:
        """Ray would wait for ever for a CPU."""
        waiting_since = None
        while not ray.wait([task], timeout=_POLL_SECONDS)[0]:
            if ray.cluster_resources().get("CPU"):
                waiting_since = None
            elif waiting_since is None:
                waiting_since = time.monotonic()
                print("kortspil: the Ray cluster has no CPU. Waiting for one.", file=sys.stderr)
            elif time.monotonic() - waiting_since > PATIENCE_SECONDS:
                raise WorkerError(f"The Ray cluster has had no CPU for {PATIENCE_SECONDS:.0f} s.")


def _connect(address: str) -> None:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":
            _knock(address)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {quoted(address)}: {error}") from None
    if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray puts in a handler of its own.
        signal.signal(signal.SIGTERM, on_sigterm)


def _knock(address: str) -> None:
    """Fails at once where Ray would try again for minutes."""
    parts = urlsplit(address if "//" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError("an address is written HOST:PORT, or auto.")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _run_in_folder(function: bytes, folder: Path, task: Any) -> Any:
    """Relative paths and modules mean on a node what they mean where the command was given."""
    with suppress(OSError):
        os.chdir(folder)
    # A node started in a script's background ignores Ctrl-C, by which Ray cancels a task.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return call_packed(function, task)
