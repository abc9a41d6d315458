"""Writes a run's folder, and takes it up again. All its files are written from the checkpoint."""

import hashlib
import json
import logging
import pickle
import platform
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

import kortspil
from kortspil import runs
from kortspil.agents.model import Manifest, Model
from kortspil.agents.naming import BUILT_IN_PREFIX, parse_agent
from kortspil.envs.arrays import Array, Ints
from kortspil.errors import InputError, quoted
from kortspil.evaluation import Evaluation
from kortspil.files import (
    DRAFT_SUFFIX,
    format_yaml,
    located,
    open_atomically,
    parse_json,
    parse_yaml,
    read_text,
    real_path,
    write_atomically,
)
from kortspil.runs import Metrics, Results, Summary
from kortspil.settings import Settings
from kortspil.train.config import Command, Config, as_built_in, load_config, with_agents

_LOCK = ".lock"
_HEADER = b"kortspil checkpoint 1\n"
_CONTENT_START = len(_HEADER) + hashlib.sha256().digest_size
_FREE_ON_RESUME = (*runs.MACHINE_KEYS, "options.precision")
_LIBRARIES = ("numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
_log = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """All that a run needs to go on."""

    latest: Model
    best: Model
    learner: Any = None
    steps: int = 0
    seconds: float = 0.0
    best_steps: int = 0
    best_win_rate: float | None = None  # On the validation set. None before the first evaluation.
    league: list[Model] = field(default_factory=list)
    metrics: list[Metrics] = field(default_factory=list)
    agent_digests: dict[str, str] = field(default_factory=dict)  # See `RunAgents.digests`.
    met: list[str] | None = None  # These two are as in `Summary`.
    met_unknown: str | None = None

    def to_bytes(self) -> bytes:
        # Plain data, so that the file outlives changes to our classes.
        others = dict(vars(self))
        models = others.pop("latest"), others.pop("best"), *others.pop("league")
        plain = [(model.manifest.model_dump(mode="json"), model.weights) for model in models]
        try:
            return _with_header(pickle.dumps((plain, others)))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"The learner's state() cannot be pickled: {error}") from None

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self | None:
        """Unpickles a checkpoint, which runs whatever code it holds. None if it is damaged."""
        if stored != _with_header(content := stored[_CONTENT_START:]):
            return None
        try:
            models, others = pickle.loads(content)
        except (ImportError, AttributeError) as error:
            raise InputError(f"The checkpoint needs code that is not here: {error}") from None
        latest, best, *league = (Model(Manifest.parse(head), weights) for head, weights in models)
        return cls(latest, best, league=league, **others)


def _with_header(content: bytes) -> bytes:
    return _HEADER + hashlib.sha256(content).digest() + content


class TestGames(NamedTuple):
    """Each game of the best model's test, which an interval over several runs needs."""

    outcomes: Array  # Both are as in `Evaluation`.
    deal_ids: Ints


class _StoredCommand(Settings):
    """What command.json holds. See `Command`."""

    version: Literal[1] = 1
    asked: dict[str, Any]
    shipped: str | None
    keys: list[str]


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    @property
    def started(self) -> bool:
        names = (runs.SUMMARY, runs.CHECKPOINT, runs.PREVIOUS_CHECKPOINT)
        return any((self.path / name).exists() for name in names)

    @property
    def is_over(self) -> bool:
        with suppress(InputError):  # A damaged summary is written anew from the checkpoint.
            return runs.read_summary(self.path).is_over
        return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            held = FileLock(self.path / _LOCK, blocking=False).acquire()
        except Timeout:
            # Where the file system has no locks, the file itself is the lock, and outlives a kill.
            raise InputError(
                f"Another process is training in {self.path}. If it has ended, as a job that was "
                f"killed on another node has, delete {self.path / _LOCK} and try again."
            ) from None
        with held:
            yield

    # Beginning a run.

    def require_unused(self) -> None:
        if self.started:
            with nullcontext() if self.is_over else self.locked():
                raise InputError(
                    f"{self.path} already holds a run. Choose another --out, or give --resume."
                )
        if self.path.exists() and not (self.path.is_dir() and self._holds_only_leftovers()):
            raise InputError(f"{self.path} is not an empty folder. Choose another --out.")

    def create(self, command: Command, checkpoint: Checkpoint) -> None:
        """Writes a run of no steps. A new folder appears whole or not at all."""
        if self.path.exists():
            with self.locked():
                if self.started:
                    raise InputError(f"Another process has begun a run in {self.path}.")
                self._write_first(command, checkpoint)
            return
        target = real_path(self.path)
        draft = RunFolder(target.with_name(f".run-{uuid4().hex}{DRAFT_SUFFIX}"))
        try:
            draft.path.mkdir(parents=True)
            draft._write_first(command, checkpoint)
            draft.path.rename(target)
        except OSError:
            self.require_unused()
            raise
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)

    def _write_first(self, command: Command, checkpoint: Checkpoint) -> None:
        config, asked, shipped, keys = command
        text = format_yaml(config.resolved())
        with located("The run could not be resumed. If `deals` is a long list, give it as a file"):
            parse_yaml(text)
        self._write(runs.CONFIG, text)
        stored = _StoredCommand(asked=asked.resolved(), shipped=shipped, keys=keys)
        self._write(runs.COMMAND, f"{stored.model_dump_json(indent=2)}\n")
        self.save(config, checkpoint)

    def _holds_only_leftovers(self) -> bool:
        """Whether it is empty, but for what a run leaves that dies before its first checkpoint."""
        names = {path.name for path in self.path.iterdir() if path.suffix != DRAFT_SUFFIX}
        return not names or (_LOCK in names and names <= {_LOCK, runs.CONFIG, runs.COMMAND})

    # Saving.

    def save(self, config: Config, checkpoint: Checkpoint) -> None:
        content = checkpoint.to_bytes()
        with suppress(FileNotFoundError):
            (self.path / runs.CHECKPOINT).replace(self.path / runs.PREVIOUS_CHECKPOINT)
        write_atomically(self.path / runs.CHECKPOINT, content)
        self.publish(config, checkpoint)

    def keep(self, config: Config, model: Model, steps: int) -> None:
        (self.path / runs.KEPT_MODELS).mkdir(exist_ok=True)
        model.save(runs.kept_model(self.path, steps, config.steps))

    def keep_test_games(self, result: Evaluation) -> None:
        with open_atomically(self.path / runs.TEST_GAMES) as file:
            np.savez_compressed(file, version=1, outcomes=result.outcomes, deal_ids=result.deal_ids)

    def test_games(self) -> TestGames | None:
        """None if the file is missing or damaged."""
        with (
            suppress(OSError, EOFError, KeyError, ValueError, BadZipFile),
            (self.path / runs.TEST_GAMES).open("rb") as file,
        ):
            arrays = np.load(file)
            return TestGames(arrays["outcomes"], arrays["deal_ids"])
        return None

    def publish(
        self,
        config: Config,
        checkpoint: Checkpoint,
        results: Results | None = None,
        diverged: str | None = None,
    ) -> None:
        """Writes the files that need no pickle, the summary last. Results end the run."""
        checkpoint.latest.save(self.path / runs.LATEST_MODEL)
        checkpoint.best.save(self.path / runs.BEST_MODEL)
        self._write(runs.METRICS, "".join(f"{json.dumps(point)}\n" for point in checkpoint.metrics))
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
            met=checkpoint.met,
            met_unknown=checkpoint.met_unknown,
            results=results or {},
        )
        self._write(runs.SUMMARY, f"{summary.model_dump_json(indent=2)}\n")
        if summary.finished:
            (self.path / runs.PREVIOUS_CHECKPOINT).unlink(missing_ok=True)

    def _write(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text.encode())

    # Resuming.

    def option_names(self) -> list[str]:
        """The run's command may set one by its bare name, which its shipped config now lacks."""
        return list(load_config(self.path / runs.CONFIG).options) if self.started else []

    def own_command(self, given: Command) -> Command:
        """The run's own settings, unless the user now writes others or leaves some out.

        Defaults and shipped configs change between releases, so they are not compared.
        """
        own = load_config(self.path / runs.CONFIG)
        began = self._command(own, given)
        written = began.keys + given.keys if began.shipped == given.shipped else Config.model_fields
        prefixes = tuple(f"{key}." for key in written)
        changes = changed_settings(given.config, own, began.asked)
        if refused := [text for key, text in changes.items() if f"{key}.".startswith(prefixes)]:
            raise InputError(
                f"Cannot resume {self.path} with other settings: {'; '.join(refused)}. "
                f"Its own are in {self.path / runs.CONFIG}."
            )
        if changes:
            _log.warning("%s keeps its own settings: %s.", self.path, "; ".join(changes.values()))
        values = _with_free_settings(with_agents(own.model_dump(), self._as_meant), given.config)
        return began._replace(config=Config.parse(values))

    def _command(self, own: Config, given: Command) -> Command:
        """The one that began the run."""
        path = self.path / runs.COMMAND
        if not path.exists():  # Releases up to 0.2 kept none. No shipped config sets the seed.
            may_be_shipped = given.shipped and given.config.spec.game == own.spec.game
            keys = ["seed"] if may_be_shipped else list(Config.model_fields)
            return Command(own, own, given.shipped, keys)
        text = read_text(path)
        with located(path):
            stored = _StoredCommand.parse(parse_json(text))
            return Command(own, Config.parse(stored.asked), stored.shipped, stored.keys)

    def _as_meant(self, agent: str) -> str:
        """A name that stood for a built-in agent or for a folder still does, beside the other."""
        with suppress(InputError):
            has_weights = agent in runs.read_summary(self.path).agent_digests
            if has_weights and "model" not in (parsed := parse_agent(agent)).options:
                return f"./{agent}" if parsed.built_in else agent
        return as_built_in(agent)

    def load(self) -> Checkpoint:
        """The last checkpoint that is intact."""
        damaged = []
        for path in (self.path / runs.CHECKPOINT, self.path / runs.PREVIOUS_CHECKPOINT):
            if not path.exists():
                continue
            if (checkpoint := Checkpoint.from_bytes(path.read_bytes())) is None:
                damaged.append(path)
                continue
            for each in damaged:
                _log.warning(
                    "%s is damaged. Going on from the checkpoint before it, at %s steps.",
                    each,
                    f"{checkpoint.steps:,}",
                )
                # Out of the way, or the next save would keep it in place of the good one.
                each.replace(each.with_suffix(".damaged"))
            return checkpoint
        problem = "are damaged" if damaged else "are missing"
        raise InputError(
            f"Cannot resume {self.path}: its checkpoints {problem}. Its models are untouched."
        )

    def clear_drafts(self) -> None:
        """Removes what a killed process was writing. Call it with the lock held."""
        for folder in (self.path, self.path / runs.KEPT_MODELS):
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)


def changed_settings(new: Config, *earlier: Config) -> dict[str, str]:
    """By key, in words, the settings of `new` that none of the earlier configs has."""
    now, *before = (
        runs.flat(with_agents(each.resolved(), lambda name: name.removeprefix(BUILT_IN_PREFIX)))
        for each in (new, *earlier)
    )
    return {
        key: f"{key} was {quoted(before[0].get(key))} and is now {quoted(now.get(key))}"
        for key in before[0] | now
        if key not in ("version", *_FREE_ON_RESUME)
        and all(each.get(key) != now.get(key) for each in before)
    }


def _with_free_settings(values: dict[str, Any], given: Config) -> dict[str, Any]:
    """A run's values, with those that a resume may change as they are given now."""
    free = {key.removeprefix("options.") for key in _FREE_ON_RESUME}
    options = {key: value for key, value in values["options"].items() if key not in free}
    options |= {key: value for key, value in given.options.items() if key in free}
    deals = {"deals": given.deals} if callable(given.deals) else {}  # The file has only its name.
    return values | given.model_dump(include=free) | deals | {"options": options}


def _versions() -> dict[str, str]:
    versions = {"kortspil": kortspil.__version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


class TensorBoardCurves:
    """Writes in the caller's thread, unlike TensorBoard's own writer, so a full disk is noticed.

    Without TensorBoard it writes nothing, and the curves are in metrics.jsonl alone.
    """

    def __init__(self, run: Path, points: Sequence[Metrics]) -> None:
        """Begins anew with `points`, which drops what a killed run wrote after its checkpoint."""
        self._path: Path | None = None
        if find_spec("tensorboard") is None:
            return
        folder = run / "tensorboard"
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
