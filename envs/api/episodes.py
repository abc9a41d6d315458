"""How episodes begin and go on: what `reset` is asked for, and a batch as one learner meets it."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.core.games import Games, StepResult, Views
from kortspil.envs.core.loops import DEAL_NEXT
from kortspil.envs.core.rng import Stream, checked_seed
from kortspil.envs.core.spec import NOT_STARTED, Position
from kortspil.errors import InputError, quoted, unknown

_OPTIONS = ("position", "game", "stream")


class Start(NamedTuple):
    """The arguments of `Games.start`."""

    rows: Ints
    seeds: Ints
    games: Ints
    streams: Ints
    position: Position | None


class Episodes:
    """Games in which the learner makes every move. The single and the vector environment wrap it.

    A subclass that seats other players lets them act until it is the learner's turn again. Either
    way, the outcome and the flag of each row of `games` are then those of the learner's step.
    """

    def __init__(self, games: Games) -> None:
        self.games = games
        self.teams = np.zeros(games.size, np.int8)  # The learner's team in each row.
        self.step_one: Callable[[Any], tuple[Bytes, Bytes, StepResult]] = games.step_one

    def start(self, start: Start) -> None:
        self.games.start(*start)

    def start_next(self, rows: Ints) -> None:
        self.games.start_next(rows)

    def start_one(self, start: Start | None) -> Views:
        """For a batch of one, which then needs just one kernel. Without a plan, the next game."""
        return self.games.step_one(0, self.games.prepare(*start) if start else DEAL_NEXT)[:2]

    def step(self, actions: Ints, renew: bool, out: Views | None) -> tuple[Views, Array]:
        """As `Games.step_all`, with the learner's rewards."""
        return self.games.step_all(actions, renew, out), self.games.take_rewards()[:, 0]

    def details(self) -> dict[str, Array]:
        """What else belongs in `info`, with a value for each row. It may be read many times."""
        return {}


def plan_start(games: Games, rows: Ints, seeds: list[Any], options: Any) -> Start:
    """A seed starts its training game 0. A row without one goes on in its own seed and stream."""
    options = _checked_options(options)
    last = games.episode_states[rows]
    goes_on = [seed is None for seed in seeds] & (last["outcome"] != NOT_STARTED)
    chosen = [
        old if kept else checked_seed(seed)
        for seed, old, kept in zip(seeds, last["seed"].tolist(), goes_on.tolist(), strict=True)
    ]
    numbers = np.where(goes_on, last["game"] + 1, 0)
    if options.get("game") is not None:
        numbers[:] = checked_seed(options["game"], "game number")
    streams = np.where(goes_on, last["stream"], Stream.TRAINING)
    if "stream" in options:
        streams[:] = Stream.named(options["stream"])
    return Start(rows, np.array(chosen), numbers, streams, options.get("position"))


def seed_for_each(seed: Any, size: int) -> list[Any]:
    """A batch's seeds, from none, from the first row's, or from one for each row."""
    if seed is None:
        return [None] * size
    if not isinstance(seed, list | tuple | np.ndarray):
        checked_seed(seed)
        return list(range(seed, int(seed) + size))
    if len(seed) != size:
        raise InputError(f"Expected one seed or {size}, not {len(seed)}.")
    return list(seed)


def _checked_options(options: Any) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"The options of reset are a dict, not {quoted(options)}.")
    for name in options.keys() - _OPTIONS:
        # Only a warning, since PettingZoo's own checks pass an option that nobody knows.
        warnings.warn(unknown("reset option", name, _OPTIONS), stacklevel=4)
    return options
