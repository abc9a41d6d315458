"""The files of a run. The checkpoint is the truth; the others are written from it."""

import json
import logging
import platform
import shutil
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import yaml
from pydantic import Field

import kortspil
from kortspil.agents.model import BEST_MODEL, Model
from kortspil.errors import InputError, quoted
from kortspil.files import (
    DRAFT_SUFFIX,
    exclusively,
    move_over,
    parse_json,
    read_text,
    real_path,
    write_atomically,
)
from kortspil.settings import Settings
from kortspil.train.checkpoint import Checkpoint, Metrics, checkpoint_from, is_intact
from kortspil.train.config import Config, load_config

SUMMARY, CONFIG, METRICS = "run.json", "config.yaml", "metrics.jsonl"
LATEST_MODEL, KEPT_MODELS = "latest.safetensors", "models"
CHECKPOINT, PREVIOUS_CHECKPOINT = "checkpoint.pkl", "checkpoint-previous.pkl"
_LOCK = ".lock"
_FREE_ON_RESUME = ("checkpoint_seconds", "threads")
_LIBRARIES = ("numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
_log = logging.getLogger(__name__)

Results = dict[str, dict[str, Any]]


class Summary(Settings):
    """What run.json holds."""

    version: Literal[1] = 1
    steps: int
    finished: bool
    diverged: str | None = None  # What it said then. Such a run is over, but not finished.
    seed: int
    seconds: float
    best_steps: int
    best_selection_win_rate: float | None
    versions: dict[str, str]
    agent_digests: dict[str, str] = Field(default_factory=dict)
    results: Results  # Of the final evaluation, as `evaluate --json` gives them.


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def summary(self) -> Summary:
        path = self.path / SUMMARY
        text = read_text(path)
        try:
            return Summary.parse(parse_json(text))
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def config(self) -> Config:
        return load_config(self.path / CONFIG)

    def metrics(self) -> list[Metrics]:
        """The points of the curves, each with its `steps`."""
        return [parse_json(line) for line in read_text(self.path / METRICS).splitlines()]

    @property
    def started(self) -> bool:
        names = (SUMMARY, CHECKPOINT, PREVIOUS_CHECKPOINT)
        return any((self.path / name).exists() for name in names)

    @property
    def finished(self) -> bool:
        with suppress(InputError):  # A damaged summary is written anew from the checkpoint.
            return self.summary().finished
        return False

    @property
    def is_over(self) -> bool:
        """Whether it has finished or diverged, so that resuming it changes nothing."""
        with suppress(InputError):
            return (summary := self.summary()).finished or bool(summary.diverged)
        return False

    def require_unused(self) -> None:
        if self.started:
            with nullcontext() if self.is_over else self.locked():
                raise InputError(
                    f"{self.path} already holds a run. Choose another --out, or give --resume."
                )
        if self.path.exists() and not (self.path.is_dir() and self._holds_only_leftovers()):
            raise InputError(f"{self.path} is not an empty folder. Choose another --out.")

    def require_same(self, config: Config) -> None:
        stored, given = _flat(self.config().resolved()), _flat(config.resolved())
        changes = [
            f"{key} was {quoted(stored.get(key))} and is now {quoted(given.get(key))}"
            for key in stored | given
            if stored.get(key) != given.get(key) and key not in _FREE_ON_RESUME
        ]
        if changes:
            raise InputError(
                f"Cannot resume {self.path} with other settings: {'; '.join(changes)}. "
                f"Its own are in {self.path / CONFIG}."
            )

    def locked(self) -> AbstractContextManager[None]:
        refusal = f"Another process is training in {self.path}."
        return exclusively(self.path / _LOCK, refusal, tidy=False)

    def create(self, config: Config, checkpoint: Checkpoint) -> None:
        """Writes a run of no steps. A new folder appears whole or not at all."""
        if self.path.exists():
            with self.locked():
                if self.started:
                    raise InputError(f"Another process has begun a run in {self.path}.")
                self._write_first(config, checkpoint)
            return
        target = real_path(self.path)
        draft = RunFolder(target.with_name(f".run-{uuid4().hex}{DRAFT_SUFFIX}"))
        try:
            draft.path.mkdir(parents=True)
            draft._write_first(config, checkpoint)
            draft.path.rename(target)
        except OSError:
            self.require_unused()
            raise
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)

    def save(self, config: Config, checkpoint: Checkpoint) -> None:
        content = checkpoint.to_bytes()
        with suppress(FileNotFoundError):
            move_over(self.path / CHECKPOINT, self.path / PREVIOUS_CHECKPOINT)
        write_atomically(self.path / CHECKPOINT, content)
        self.publish(config, checkpoint)

    def keep(self, config: Config, model: Model, steps: int) -> None:
        """Stores a model for good, under a name that sorts by its steps."""
        (self.path / KEPT_MODELS).mkdir(exist_ok=True)
        digits = len(str(config.steps)) + 1  # The last round may go past the steps.
        model.save(self.path / KEPT_MODELS / f"step-{steps:0{digits}}.safetensors")

    def clear_drafts(self) -> None:
        """Removes what a killed process was writing. Call it with the lock held."""
        for folder in (self.path, self.path / KEPT_MODELS):
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)

    def load(self) -> Checkpoint:
        """The last checkpoint that is intact."""
        damaged = []
        for path in (self.path / CHECKPOINT, self.path / PREVIOUS_CHECKPOINT):
            if not path.exists():
                continue
            if not is_intact(stored := path.read_bytes()):
                damaged.append(path)
                continue
            checkpoint = checkpoint_from(stored)
            for each in damaged:
                _log.warning(
                    "%s is damaged. Going on from the checkpoint before it, at %s steps.",
                    each,
                    f"{checkpoint.steps:,}",
                )
                # Out of the way, or the next save would keep it in place of the good one.
                move_over(each, each.with_suffix(".damaged"))
            return checkpoint
        problem = "are damaged" if damaged else "are missing"
        raise InputError(
            f"Cannot resume {self.path}: its checkpoints {problem}. Its models are untouched."
        )

    def publish(
        self,
        config: Config,
        checkpoint: Checkpoint,
        results: Results | None = None,
        diverged: str | None = None,
    ) -> None:
        """Writes the files that need no pickle, the summary last. Results end the run."""
        checkpoint.latest.save(self.path / LATEST_MODEL)
        checkpoint.best.save(self.path / BEST_MODEL)
        self._write(METRICS, "".join(f"{json.dumps(point)}\n" for point in checkpoint.metrics))
        summary = Summary(
            steps=checkpoint.steps,
            finished=results is not None and not diverged,
            diverged=diverged,
            seed=config.seed,
            seconds=round(checkpoint.seconds, 1),
            best_steps=checkpoint.best_steps,
            best_selection_win_rate=checkpoint.best_win_rate,
            versions=_versions(),
            agent_digests=checkpoint.agent_digests,
            results=results or {},
        )
        self._write(SUMMARY, f"{summary.model_dump_json(indent=2)}\n")
        if summary.finished:
            (self.path / PREVIOUS_CHECKPOINT).unlink(missing_ok=True)

    def _write_first(self, config: Config, checkpoint: Checkpoint) -> None:
        self._write(CONFIG, yaml.safe_dump(config.resolved(), sort_keys=False))
        self.save(config, checkpoint)

    def _write(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text.encode())

    def _holds_only_leftovers(self) -> bool:
        """Whether it is empty, but for what a run leaves that dies before its first checkpoint."""
        names = {path.name for path in self.path.iterdir() if path.suffix != DRAFT_SUFFIX}
        return names <= {_LOCK} or names == {_LOCK, CONFIG}


def default_folder(name: str, resume: bool) -> Path:
    """The first of runs/NAME, runs/NAME-2, … that is free, or the last in use for resuming."""
    paths = [Path("runs", name)]
    while paths[-1].exists():
        paths.append(Path("runs", f"{name}-{len(paths) + 1}"))
    return paths[-2] if resume and len(paths) > 1 else paths[-1]


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _versions() -> dict[str, str]:
    versions = {"kortspil": kortspil.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
