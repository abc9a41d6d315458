"""A run's curves for TensorBoard."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kortspil.train.checkpoint import Metrics

_log = logging.getLogger(__name__)


@cache
def _say_once(message: str) -> None:
    _log.warning(message)


class Curves:
    """Writes in the caller's thread, unlike TensorBoard's own writer, so a full disk is noticed."""

    def __init__(self, run_folder: Path, points: Sequence[Metrics]) -> None:
        """Begins anew with `points`, which drops what a killed run wrote after its checkpoint."""
        self._path: Path | None = None
        if find_spec("tensorboard") is None:
            _say_once("TensorBoard is not installed, so curves go to metrics.jsonl only.")
            return
        folder = run_folder / "tensorboard"
        folder.mkdir(exist_ok=True)
        for old in folder.glob("events.out.tfevents.*.kortspil"):
            with suppress(PermissionError):  # On Windows, while TensorBoard reads it.
                old.unlink()
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.kortspil"
        self._began = time.time() - max((point["seconds"] for point in points), default=0)
        self.add(*points)

    def add(self, *points: Metrics) -> None:
        if self._path is None:
            return
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._path.open("ab") as file:
            for point in points:
                event = Event(step=int(point["steps"]), wall_time=self._began + point["seconds"])
                for name in sorted(point.keys() - {"steps", "seconds"}):
                    event.summary.value.add(tag=name, simple_value=point[name])
                RecordWriter(file).write(event.SerializeToString())
