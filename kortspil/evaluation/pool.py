"""What local processes and a Ray cluster have in common."""

from typing import Any, Protocol

import cloudpickle

from kortspil.stopping import is_asked_to_stop

ATTEMPTS = 3


class WorkerError(ChildProcessError):
    """Workers were lost, and the run could not be finished."""


class Pool(Protocol):
    def put(self, task: Any) -> None:
        """Queues a task."""

    def take(self) -> Any:
        """Waits for the result of the oldest task."""

    def wind_down(self) -> None:
        """Asks the tasks that are running to stop, as Ctrl-C would, and waits for them."""

    def close(self) -> None:
        """Abandons whatever is still queued or running."""


def call_packed(function: bytes, task: Any) -> Any:
    """Runs in a worker."""
    if is_asked_to_stop():
        raise KeyboardInterrupt
    try:
        return cloudpickle.loads(function)(task)
    except SystemExit as stop:
        raise WorkerError(f"A task called exit({stop.code!r}) in its worker.") from stop
