"""A batch of games. Every environment, trainer and evaluation plays through one."""

import copy
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from kortspil.envs.arrays import Array, Bytes, Flags, Ints
from kortspil.envs.core import episode_state, loops
from kortspil.envs.core.loops import NONE_REFUSED
from kortspil.envs.core.rng import Stream, deal_key
from kortspil.envs.core.spec import LIVE, NOT_STARTED, TRUNCATED, Position, Spec
from kortspil.envs.core.threads import MAX_THREADS, is_worth_sharing, share_out
from kortspil.envs.jit.kernel import compiled_for
from kortspil.errors import InputError, quoted

MAX_GAMES = 1 << 20
NO_LIMIT = sys.maxsize
_MOST_REDEALS = 1000
_BYTE = np.dtype(np.int8)
_UNSEEN = np.empty((0, 0), _BYTE)  # In place of the buffers for what nobody looks at.

Views = tuple[Bytes, Bytes]
"""Observations and masks."""

StepResult = tuple[int, int, bool, float]
"""A game's outcome, its turn, whether its last action was masked, and team 0's reward."""


class Tally(NamedTuple):
    """Games that have ended and been dealt anew."""

    games: int
    moves: int  # Over all seats.
    truncated: int


class DealId(NamedTuple):
    """All that decides a game's cards."""

    stream: Stream
    seed: int
    number: int


class Games(ABC):
    """Games under one spec, each in its own row, with their rewards, endings and limit.

    `rows` arguments are int64 arrays. This sees every card, so it is never handed to an agent.
    """

    _loops: ClassVar[loops.Loops]

    def __init__(self, spec: Spec, blank: Array, size: int, threads: int) -> None:
        """`blank` is one state that holds the rules and no cards."""
        self.spec = spec
        self.size = checked_count("The number of games in a batch", size, MAX_GAMES)
        self.threads = checked_count("threads", threads, MAX_THREADS)
        self.limit = NO_LIMIT  # A game is truncated at this many moves, over all seats.
        self.states = np.repeat(blank, size)
        self.episode_states = np.zeros(size, episode_state.EPISODE_STATE)
        self.masks = np.zeros((size, spec.action_count), np.int8)
        self.rows = np.arange(size)
        self._to_move = np.full(size, episode_state.TO_MOVE)
        self._strict = spec.rules.on_illegal == "raise"
        self._observation_size, self._action_count = spec.layout.size, spec.action_count

    # By row. These are views, which the next step changes.

    @property
    def turns(self) -> Bytes:
        return self.episode_states["turn"]

    @property
    def outcomes(self) -> Bytes:
        """`NOT_STARTED`, `LIVE`, `WON`, `LOST` or `TRUNCATED`."""
        return self.episode_states["outcome"]

    @property
    def moves(self) -> Ints:
        """So far, over all seats."""
        return self.episode_states["steps"]

    @property
    def illegal(self) -> Flags:
        """Whether the last action was masked."""
        return self.episode_states["illegal"]

    def over(self, rows: Ints) -> Ints:
        """Those of the rows in which no game is live."""
        ended: Ints = rows[self.outcomes[rows] != LIVE]
        return ended

    def deal_of(self, row: int) -> DealId:
        stream, seed, number = self.episode_states[["stream", "seed", "game"]].item(row)
        return DealId(Stream(stream), seed, number)

    def draw_numbers(self, rows: Ints, first: int, count: int) -> Ints:
        """`count` random numbers of each row's deal, from counter `first` on.

        Counters below 0 decide no card.
        """
        numbers = np.empty((len(rows), count), np.int64)
        episode_state.draw_numbers(self.episode_states, rows, first, numbers)
        return numbers

    def start(
        self,
        rows: Ints,
        seeds: ArrayLike,
        games: ArrayLike = 0,
        stream: Stream | Ints = Stream.TRAINING,
        position: Position | None = None,
    ) -> None:
        """Starts game number `games` under `seeds` in each row, from `position` if one is given."""
        self._advance(self.prepare(rows, seeds, games, stream, position), rows, rows)

    def prepare(
        self,
        rows: Ints,
        seeds: ArrayLike,
        games: ArrayLike,
        stream: Stream | Ints,
        position: Position | None,
    ) -> int:
        """The first half of `start`. Returns the task that is left, which `step_one` takes too."""
        episode_state.require_rows(self.episode_states, rows)
        deals = [np.full(len(rows), each, np.int64) for each in (stream, seeds, games)]
        if position is not None:
            keys = [deal_key(*deal) for deal in zip(*deals, strict=True)]
            self.states[rows] = np.concatenate([self.parse_position(position, k) for k in keys])
        for field, values in zip(("stream", "seed", "game"), deals, strict=True):
            self.episode_states[field][rows] = values
        return loops.DEAL if position is None else loops.TAKE_UP

    def start_next(self, rows: Ints) -> None:
        """Deals each row the next game under its seed."""
        self._advance(loops.DEAL_NEXT, rows, rows)

    def deal_anew(self, rows: Ints, prepare: Callable[[Ints], object] | None = None) -> None:
        """Like `start_next`, but passes over games that end before the caller has a decision.

        That can happen where few deals are allowed. `prepare` may seat others and let them play.
        """
        for _ in range(_MOST_REDEALS):
            if not len(rows):
                return
            self.start_next(rows)
            if prepare:
                prepare(rows)
            rows = self.over(rows)
        raise InputError("Under these rules the games end before the learner's seat decides.")

    def step(self, rows: Ints, actions: Ints) -> None:
        """Plays one action in each row. If any is refused, no game changes."""
        self._advance(loops.PLAY, rows, actions)

    def step_if_legal(self, rows: Ints, actions: Ints) -> bool:
        """Like `step`, but does nothing unless the masks allow every action. Says if it played."""
        return self._try(loops.PLAY, True, rows, actions, _UNSEEN, _UNSEEN) == NONE_REFUSED

    def step_all(self, actions: Ints, renew: bool = False, out: Views | None = None) -> Views:
        """Steps and observes every row in one call. `renew` deals anew where the game was over."""
        views = self._buffers(self.size, out)
        self._advance(loops.PLAY_OR_RENEW if renew else loops.PLAY, self.rows, actions, *views)
        return views

    def step_one(self, action: Any, task: int = loops.PLAY) -> tuple[Bytes, Bytes, StepResult]:
        """Steps and observes row 0 in one call, and takes its reward."""
        if type(action) is not int or not 0 <= action < self._action_count:
            action = checked_action(action, self._action_count)
        observation = np.empty(self._observation_size, _BYTE)
        mask = np.empty(self._action_count, _BYTE)
        result = self._advance_one(
            self.states,
            self.episode_states,
            self.masks,
            task,
            self._strict,
            self.limit,
            action,
            observation,
            mask,
        )
        if result[0] == loops.REFUSED:
            raise self._refusal(0, action)
        return observation, mask, result

    @cached_property
    def _advance_one(self) -> Callable[..., StepResult]:
        empty = np.empty(0, _BYTE)
        own = self.states, self.episode_states, self.masks, loops.PLAY, self._strict, self.limit
        return compiled_for(self._loops.advance_one, *own, 0, empty, empty)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_advance_one"}

    def take_rewards(self) -> Array:
        """By row and seat, what has been paid since the last call."""
        rewards = np.empty((self.size, self.spec.seats))
        episode_state.take_rewards(self.episode_states, rewards)
        return rewards

    def take_tally(self) -> Tally:
        """Since the last call."""
        counts = [
            self.episode_states[name] for name in ("past_games", "past_steps", "past_truncations")
        ]
        tally = Tally(*(int(each.sum()) for each in counts))
        for each in counts:
            each[:] = 0
        return tally

    def observe(
        self, rows: Ints, seats: ArrayLike | None = None, out: Views | None = None
    ) -> Views:
        """Observations and masks for `seats`, by default those to move, in new arrays or `out`."""
        views = self._buffers(len(rows), out)
        is_usual = seats is None and len(rows) <= self.size
        seats = self._to_move if is_usual else self._seats(rows, seats)
        if self.threads == 1 or not is_worth_sharing(rows):
            self._loops.observe_rows(
                self.states, self.episode_states, self.masks, rows, seats, *views
            )
        else:
            work = partial(self._loops.observe_rows, self.states, self.episode_states, self.masks)
            share_out(work, self.threads, rows, seats, *views)
        return views

    def observe_state(self, rows: Ints, seats: ArrayLike | None = None) -> Bytes:
        """For critics, everything as `seats` would see it, by default those to move."""
        raise InputError("Only Partners has a state() for a centralised critic.")

    def new_buffers(self, size: int) -> Views:
        return (
            np.empty((size, self._observation_size), _BYTE),
            np.empty((size, self._action_count), _BYTE),
        )

    def truncate(self, rows: Ints) -> None:
        """Stops games with no winner. Their masks stay, as behind Gymnasium's `TimeLimit`."""
        self.outcomes[rows] = TRUNCATED

    def copy_of(self, rows: Ints) -> Self:
        """Some of the games, as a batch of their own."""
        other = copy.copy(self)
        other.size, other.rows = len(rows), np.arange(len(rows))
        other.states, other.episode_states = self.states[rows], self.episode_states[rows]
        other.masks, other._to_move = self.masks[rows], self._to_move[rows]
        return other

    def restore(self, rows: Ints, other: Self) -> None:
        """Puts back what `copy_of` gave."""
        self.states[rows], self.episode_states[rows] = other.states, other.episode_states
        self.masks[rows] = other.masks

    def checked_action(self, action: Any) -> int:
        return checked_action(action, self._action_count)

    def checked_row(self, row: Any) -> int:
        """The row of a game that has started."""
        number = _checked_index(row, self.size, "A row")
        self.require_started(number)
        return number

    def require_started(self, row: int) -> None:
        if self.outcomes[row] == NOT_STARTED:
            raise ResetNeeded("No game has started: call reset() first.")

    def _advance(
        self, task: int, rows: Ints, actions: Ints, seen: Bytes = _UNSEEN, shown: Bytes = _UNSEEN
    ) -> None:
        if (index := self._try(task, self._strict, rows, actions, seen, shown)) != NONE_REFUSED:
            raise self._refusal(int(rows[index]), int(actions[index]))

    def _try(
        self, task: int, strict: bool, rows: Ints, actions: Ints, seen: Bytes, shown: Bytes
    ) -> int:
        """Returns the index of the first refused action, with nothing done, or `NONE_REFUSED`."""
        if len(actions) != len(rows):
            raise InputError(f"Expected {len(rows)} actions, not {len(actions)}.")
        shared = self.states, self.episode_states, self.masks, task, strict, self.limit
        if self.threads == 1 or not is_worth_sharing(rows):
            return self._loops.advance_rows(*shared, rows, actions, seen, shown)
        if (refused := loops.first_refused(*shared[1:-1], rows, actions)) == NONE_REFUSED:
            work = partial(self._loops.advance_rows, *shared)
            share_out(work, self.threads, rows, actions, seen, shown)
        return refused

    def _buffers(self, size: int, out: Views | None) -> Views:
        if out is None:
            return self.new_buffers(size)
        shapes = [(size, self._observation_size), (size, self._action_count)]
        for each, shape in zip(out, shapes, strict=True):
            if each.shape != shape or each.dtype != _BYTE or not each.flags.carray:
                raise InputError(f"The buffers must be whole int8 arrays of the shapes {shapes}.")
        return out

    def _seats(self, rows: Ints, seats: ArrayLike | None) -> Ints:
        """One seat for each row, checked, since a kernel would read past a game."""
        episode_state.require_rows(self.episode_states, rows)
        if seats is None:
            return self.turns[rows].astype(np.int64)
        array = np.asarray(seats)
        fits = array.dtype.kind in "iu" and array.shape in ((), rows.shape)
        if not fits or not set(array.ravel().tolist()) <= set(range(self.spec.seats)):
            raise InputError(
                f"Expected a seat from 0 to {self.spec.seats - 1}, or one for each game, "
                f"not {quoted(seats)}."
            )
        return np.full(len(rows), array, np.int64)

    def _refusal(self, row: int, action: int) -> Exception:
        self.require_started(row)
        if self.outcomes[row] != LIVE:
            return ResetNeeded("The game is over: call reset() to start the next.")
        move = self.format_move(row, self.checked_action(action))
        where = f" in game {row} of the batch" if self.size > 1 else ""
        return InputError(f"The move {move!r} (action {action}) is not legal{where}.")

    @abstractmethod
    def parse_position(self, position: Position, key: int) -> Array:
        """A position as an array of one state, or an `InputError` that says what is impossible."""

    @abstractmethod
    def position(self, row: int) -> Position:
        """The whole position, hidden cards too, as JSON-ready data."""

    @abstractmethod
    def parse_move(self, row: int, text: str) -> int:
        """The action that a move's notation stands for."""

    @abstractmethod
    def format_move(self, row: int, action: int) -> str:
        """The notation of any action in range, masked or not."""


def checked_action(action: Any, count: int) -> int:
    return _checked_index(action, count, "An action")


def checked_actions(actions: Any, count: int) -> Ints:
    """One integer for each of `count` games. A step checks their range."""
    array = np.asarray(actions)
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise InputError(
            f"Expected {count} integer actions, not shape {array.shape} of {array.dtype}."
        )
    return np.ascontiguousarray(array, dtype=np.int64)


def _checked_index(index: Any, count: int, kind: str) -> int:
    try:
        if isinstance(index, bool):
            raise TypeError
        number = operator.index(index)
    except TypeError:
        raise InputError(f"{kind} is an integer, not {quoted(index)}.") from None
    if not 0 <= number < count:
        noun = kind.split()[1]
        raise InputError(
            f"{noun.title()} {quoted(number)} is out of range: {noun}s are 0 to {count - 1}."
        )
    return number


def checked_limit(name: str, limit: Any) -> int:
    """A number of steps, or `None` for no limit."""
    return NO_LIMIT if limit is None else checked_count(name, limit, NO_LIMIT)


def checked_count(name: str, count: Any, most: int) -> int:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {quoted(count)}.")
    return int(count)
