"""A training run from start to end, whichever learner it has."""

import dataclasses
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from kortspil.agents.model import Model
from kortspil.envs.chance import checked_seed, derive
from kortspil.errors import InputError
from kortspil.evaluation.workers import Progress
from kortspil.stopping import signals_held_back
from kortspil.train.checkpoint import Checkpoint, Metrics
from kortspil.train.config import Config, load_config
from kortspil.train.curves import Curves
from kortspil.train.judge import Judge
from kortspil.train.learner import build_learner
from kortspil.train.lineup import PAST, Lineup
from kortspil.train.run_folder import Results, RunFolder, default_folder
from kortspil.train.task import Task

SELECTION_WIN_RATE = "selection/win_rate"
_POINTS = 500  # On a curve, at most, besides those of evaluations.
_DEFAULT_PARTS = 10
_MOST_IDLE_ROUNDS = 1000
_SEEDS = 1 << 31

Report = Callable[[str], None]


class RunResult(NamedTuple):
    folder: Path
    steps: int
    results: Results  # Of `best` and then the baselines, on the evaluation deals.


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has stopped a run, after a checkpoint."""


def train(
    config: Config | Path | str,
    out: Path | str | None = None,
    *,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: Progress | None = None,
    report: Report | None = None,
) -> RunResult:
    """Trains a config, by its shipped name or its file, into the new folder `out`.

    `resume` goes on from the folder's checkpoint if there is one. `trust` lets the run folders
    among the config's agents run code. `progress` is told the steps done and the steps in all, and
    `report` is given a line of text at each evaluation.
    """
    overrides = dict(overrides or {}) | ({} if seed is None else {"seed": seed})
    settings = load_config(config, overrides)
    name = settings.spec.game if isinstance(config, Config) else Path(config).stem
    folder = RunFolder(out or default_folder(name, resume))
    if resume and folder.started:
        folder.require_same(settings)
    else:
        folder.require_unused()
    if not folder.finished:
        try:
            with _opened(settings, folder, resume and folder.started, trust) as run:
                run.learn(progress or _ignore, report or _ignore)
                run.finish()
        except OSError as error:
            advice = " Its last checkpoint is kept, for --resume." if folder.started else ""
            raise OSError(f"The run in {folder.path} has stopped: {error}.{advice}") from error
    summary = folder.summary()
    return RunResult(folder.path, summary.steps, summary.results)


@contextmanager
def _opened(config: Config, folder: RunFolder, resume: bool, trust: bool) -> Iterator["Run"]:
    # A new run is built before its folder, so that a mistake in the config leaves nothing behind.
    new_run = None if resume else Run(config, folder, trust, None)
    if new_run:
        folder.create(config, new_run.checkpoint())
    with folder.locked():
        run = new_run or Run(config, folder, trust, folder.load())
        with _limited_threads(config.threads):
            yield run


def _ignore(*_: object) -> None:
    pass


class Run:
    def __init__(
        self, config: Config, folder: RunFolder, trust: bool, stored: Checkpoint | None
    ) -> None:
        self._config, self._folder = config, folder
        # The deals of a resumed run are new ones, too.
        self._seed = derive(checked_seed(config.seed), stored.steps if stored else 0) % _SEEDS
        spec = config.spec
        self._lineup = Lineup(spec, config.partner, config.opponents, config.league.size, trust)
        self._judge = Judge(config, trust)
        task = Task(
            config.env_id,
            spec,
            config.steps,
            config.n_envs,
            self._seed,
            self._lineup,
            config.repeats,
        )
        self._learner = build_learner(config.learner, task, config.learner_options)
        if stored:
            self._learner.restore(stored.learner)
        model = self._model()
        self._state = stored or Checkpoint(latest=model, best=model)
        self._lineup.present.add(model, self._seed)
        for member in stored.league if stored else [model] * (PAST in self._lineup.names):
            self._lineup.past.add(member, self._seed)
        self._began = time.monotonic() - self._state.seconds
        self._figures: dict[str, list[float]] = defaultdict(list)

    def learn(self, progress: Progress, report: Report) -> None:
        config, state = self._config, self._state
        curves = Curves(self._folder.path, state.metrics)
        self._folder.publish(config, state)  # A killed run's files may lag behind its checkpoint.
        report(f"Training in {self._folder.path}, from step {state.steps:,} to {config.steps:,}.")
        saved_at = time.monotonic()
        with signals_held_back() as must_stop:
            while state.steps < config.steps:
                progress(state.steps, config.steps)
                if point := self._round():
                    state.metrics.append(point)
                    curves.add(point)
                if SELECTION_WIN_RATE in point:
                    report(self._status(point))
                is_due = time.monotonic() - saved_at >= config.checkpoint_seconds
                if is_due or must_stop() or state.steps >= config.steps:
                    saved_at = time.monotonic()
                    self._folder.save(config, self.checkpoint())
                if must_stop():
                    raise Interrupted(
                        f"Stopped at {state.steps:,} steps. To go on, repeat the command with "
                        f"--out {self._folder.path} --resume."
                    )
        progress(config.steps, config.steps)

    def finish(self) -> None:
        results = self._judge.final_results(self._state.best)
        self._folder.publish(self._config, self._state, results)

    def checkpoint(self) -> Checkpoint:
        state = self._state
        state.latest, state.league = self._model(), self._lineup.past.models
        state.seconds = time.monotonic() - self._began
        if state.best_win_rate is None:
            state.best, state.best_steps = state.latest, state.steps
        return dataclasses.replace(state, learner=self._learner.state())

    def _round(self) -> Metrics:
        """Learns for a round, does what is then due, and returns the curves' next point if any."""
        config, state, before = self._config, self._state, self._state.steps
        state.steps = self._learn_past(before)

        def has_passed(every: int | None) -> bool:
            every = every or math.ceil(config.steps / _DEFAULT_PARTS)
            return state.steps // every > before // every

        seed = derive(self._seed, state.steps)
        if self._lineup.seats_present:
            self._lineup.present.add(self._model(), seed)
        if PAST in self._lineup.names and has_passed(config.league.every):
            self._lineup.past.add(self._model(), seed)
        if has_passed(config.evaluation.every) or state.steps >= config.steps:
            self._select()
        elif not has_passed(math.ceil(config.steps / _POINTS)):
            return {}
        figures, self._figures = self._figures, defaultdict(list)
        means = {name: fmean(values) for name, values in figures.items()}
        return means | {"steps": state.steps, "seconds": round(time.monotonic() - self._began, 2)}

    def _learn_past(self, steps: int) -> int:
        # In a few games, a round can go by in which only the other seats decide anything.
        for _ in range(_MOST_IDLE_ROUNDS):
            for name, value in (self._learner.learn() or {}).items():
                if math.isfinite(value):
                    self._figures[name].append(float(value))
            if self._learner.steps > steps:
                return int(self._learner.steps)
        raise InputError(f"The learner {self._config.learner} did not raise its `steps`.")

    def _select(self) -> None:
        state, model = self._state, self._model()
        win_rate = self._judge.selection_win_rate(model)
        self._figures[SELECTION_WIN_RATE].append(win_rate)
        if win_rate >= (state.best_win_rate or 0):
            state.best, state.best_steps, state.best_win_rate = model, state.steps, win_rate

    def _status(self, point: Metrics) -> str:
        return (
            f"{point['steps']:>13,} steps {point['seconds']:>6,.0f} s   won "
            f"{point[SELECTION_WIN_RATE]:.1%} of {self._config.evaluation.games:,} selection games"
        )

    def _model(self) -> Model:
        model = self._learner.model()
        if not isinstance(model, Model):
            raise InputError(f"{self._config.learner}.model() must return what task.model() gives.")
        return model


@contextmanager
def _limited_threads(threads: int) -> Iterator[None]:
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else threads
    with threadpool_limits(threads):
        if torch:
            torch.set_num_threads(threads)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(before)
