"""What an agent is, and the base of the built-in ones."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kortspil.envs.arrays import Array, Bytes, Flags, Floats, Ints
from kortspil.envs.core.rng import checked_seed, derive, derive_each
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.kernel import kernel
from kortspil.errors import InputError
from kortspil.settings import check_options

AGENT_SEEDS = 1 << 32  # What NumPy's legacy generator takes, and too few to work back to a deal.

# What an agent's scores are, if it says so in `score_scale`.
WIN_PROBABILITY, MOVE_PROBABILITY, POINTS = "win_probability", "move_probability", "points"


class Agent(Protocol):
    """Plays one seat of one game at a time.

    An instance lasts for one series of games with the same partner, by default of one game. It may
    also have `reset()`, called before each game; `scores(observation, mask)`, its rating of each
    action, higher being better, with a `score_scale`; and the members of `Player`.
    """

    def act(self, observation: Bytes, mask: Bytes) -> int: ...


class Player(Protocol):
    """Plays many games at once.

    It may also have `reseed(rows, seeds)`, called before each game. If all its randomness comes
    from those seeds, a game goes the same way alone and in any batch. Before the first game of a
    series, `begin_series(rows)` follows, if it has that, so that it can forget its last partner.
    """

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        """`rows[i]` identifies the game and seat of observation `i`, and is fixed for the episode.

        `starts[i]` is true at that seat's first decision of a game.
        """


def is_agent(candidate: object) -> bool:
    return hasattr(candidate, "act") or hasattr(candidate, "act_batch")


def build_agent(agent_class: Any, options: dict[str, Any], spec: Spec, seed: int) -> Any:
    """Calls `agent_class(spec, seed=…, **options)`, with as much of that as the class takes."""
    name = agent_class.__name__
    if not is_agent(agent_class):
        raise InputError(f"{name} is no agent: it has no act(observation, mask).")
    signature = inspect.signature(agent_class)
    parameters = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    first = next(iter(parameters.values()), None)
    takes_spec = first is not None and first.name != "seed" and first.kind < first.KEYWORD_ONLY
    is_ours = isinstance(agent_class, type) and issubclass(agent_class, BatchAgent)
    taken = ["seed", *list(parameters)[:takes_spec]]
    check_options(
        name, agent_class, options, taken=taken, types={"model": Any} if is_ours else None
    )
    keywords = ({"seed": seed} if takes_any or "seed" in parameters else {}) | options
    try:
        arguments = signature.bind(*[spec][:takes_spec], **keywords)
    except TypeError as error:
        raise InputError(f"Cannot build {name}(spec, seed=…): {error}.") from None
    return agent_class(*arguments.args, **arguments.kwargs)


class RowMemory:
    """What a player keeps for each row, in an array that grows as rows are first used.

    A new row holds zeros, or what `initial` gives for its number.
    """

    def __init__(
        self, dtype: DTypeLike, *shape: int, initial: Callable[[Ints], ArrayLike] | None = None
    ) -> None:
        self.values: Array = np.zeros((0, *shape), dtype)
        self._initial = initial

    def covering(self, rows: Ints) -> Array:
        """The whole array, long enough to hold these rows, for a kernel to index."""
        known, needed = len(self.values), _rows_needed(rows)
        if needed > known:
            new = np.zeros((needed - known, *self.values.shape[1:]), self.values.dtype)
            if self._initial:
                new[:] = self._initial(np.arange(known, needed))
            self.values = np.concatenate([self.values, new])
        return self.values

    def __getitem__(self, rows: Ints) -> Array:
        return self.covering(rows)[rows]

    def __setitem__(self, rows: Ints, values: ArrayLike) -> None:
        self.covering(rows)[rows] = values


class BatchAgent(ABC):
    """An agent and a player in one, for which a subclass writes only `choose`.

    Unless it `knows_signs`, it always shows sign 0, and is spared the rest: its `spec`, and all
    that `choose` is given, are then those of `game_spec` without signs.
    """

    reads_observations = True
    knows_signs = False
    threads = 1  # How many `choose` may use. The moves do not depend on it.
    is_thread_safe = False  # Whether several threads may ask it about different rows at once.
    own_row = 0  # Whose memory `act`, `reset` and `scores` use.

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        self.spec = spec if self.knows_signs else spec.without_signs
        self.game_spec = spec
        self._seed = checked_seed(seed)
        self._keys = RowMemory(np.int64, initial=partial(np.add, derive(self._seed, 0)))

    @abstractmethod
    def choose(self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints) -> Ints:
        """An action for each observation. All its randomness comes from that index's key."""

    def forget(self, rows: Ints) -> None:  # noqa: B027
        """Drops what is remembered of these rows' last games. Most agents remember nothing."""

    def begin_series(self, rows: Ints) -> None:  # noqa: B027
        """Drops what these rows have learnt of their partners. Most agents learn nothing."""

    def reset(self) -> None:
        self.forget(np.array([self.own_row]))

    def act(self, observation: Bytes, mask: Bytes) -> int:
        batch = np.asarray(observation)[None], np.asarray(mask)[None]
        return int(self.act_batch(*batch, np.array([self.own_row]), np.zeros(1, bool))[0])

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        rows = np.ascontiguousarray(rows, np.int64)
        self._keys.covering(rows)
        if not len(observations) == len(rows) == len(starts):
            raise InputError("Observations, masks, rows and starts must be equally many.")
        observations, masks = self._checked(observations, masks)
        return self.act_unchecked(observations, masks, rows, np.asarray(starts, bool))

    def act_unchecked(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        """`act_batch` for the arena, whose batches are sound and whose rows have been reseeded."""
        if np.count_nonzero(starts):
            self.forget(rows[starts])
        if self.spec is not self.game_spec:
            return self._choose_in_silence(observations, masks, rows)
        return self.choose(observations, masks, rows, _next_keys(self._keys.values, rows))

    def reseed(self, rows: Ints, seeds: Ints) -> None:
        self._keys[np.ascontiguousarray(rows, np.int64)] = seeds ^ self._seed

    def _checked(self, observations: Any, masks: Any) -> tuple[Bytes, Bytes]:
        """A batch as kernels take it."""
        spec = self.game_spec
        if self.reads_observations:
            observations = spec.checked_observations(observations)
        masks = np.ascontiguousarray(masks, dtype=np.int8)
        if masks.shape != (len(observations), spec.action_count):
            raise InputError(f"A mask has {spec.action_count} flags, not {masks.shape[1:]}.")
        _refuse_empty(masks)
        return observations, masks

    def _choose_in_silence(self, observations: Bytes, masks: Bytes, rows: Ints) -> Ints:
        """A sign uses up no key, so the other moves are those of a game without signs."""
        size, first_sign = self.spec.layout.size, self.spec.action_count
        actions: Ints = first_sign + masks[:, first_sign:].argmax(axis=1)
        indices = np.flatnonzero(masks[:, :first_sign].any(axis=1))
        if len(indices):
            rows = rows[indices]
            moves = np.asarray(observations)[indices, :size], masks[indices, :first_sign]
            actions[indices] = self.choose(*moves, rows, _next_keys(self._keys.values, rows))
        return actions


class ScoredAgent(BatchAgent):
    """One that can also give hints, for which a subclass writes `score`."""

    score_scale = POINTS

    @abstractmethod
    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """A number for each action, given a checked batch of one. Only the legal ones count."""

    def scores(self, observation: Bytes, mask: Bytes) -> Floats:
        """Higher is better, and a masked action has minus infinity."""
        observations, masks = self._checked(np.asarray(observation)[None], np.asarray(mask)[None])
        size, first_sign = self.spec.layout.size, self.spec.action_count
        scores = np.zeros(masks.shape[1], np.float32)
        if masks[0, :first_sign].any():
            scores[:first_sign] = self.score(observations[:, :size], masks[:, :first_sign])
        else:
            scores[masks.argmax()] = 1
        return np.where(masks[0], scores, np.float32(-np.inf))


@kernel
def _refuse_empty(masks: Bytes) -> None:
    for line in range(len(masks)):
        allowed = np.int8(0)
        for action in range(masks.shape[1]):  # To the end, so that it vectorises.
            allowed = np.int8(allowed | masks[line, action])
        if not allowed:
            raise InputError("The mask allows no action: the game is over, or another is to move.")


@kernel
def _rows_needed(rows: Ints) -> int:
    needed = 0
    for row in rows:
        if row < 0:
            raise InputError("Rows are numbered from 0 up.")
        needed = max(needed, row + 1)
    return needed


def _next_keys(keys: Ints, rows: Ints) -> Ints:
    drawn = np.empty(len(rows), np.int64)  # Cheaper than one that a kernel returns.
    _draw_keys(keys, rows, drawn)
    return drawn


@kernel
def _draw_keys(keys: Ints, rows: Ints, drawn: Ints) -> None:
    for line, row in enumerate(rows):
        drawn[line] = derive(keys[row], 0)
        keys[row] += 1


_SERIES_DRAW = 1  # A decision's key is draw 0 under its row's.


class SeriesAgent(ScoredAgent):
    """Has one memory for each row, made anew when a series begins there, or on its first use."""

    memory_type: ClassVar[np.dtype[np.generic]]

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        super().__init__(spec, seed)
        self.memories = RowMemory(self.memory_type, initial=self._drawn)

    @abstractmethod
    def new_memories(self, keys: Ints) -> Array:
        """One memory for each key. All chance in it comes from that key."""

    def begin_series(self, rows: Ints) -> None:
        rows = np.ascontiguousarray(rows, np.int64)
        self.memories[rows] = self._drawn(rows)

    def reuse_keys(self, rows: Ints) -> None:
        """Lets these rows' next decisions have the keys of their last."""
        self._keys[rows] -= 1

    def upcoming_rows_and_keys(self) -> tuple[Ints, Ints]:
        """The rows and keys that `choose` will get at the next call of `act`."""
        rows = np.array([self.own_row])
        return rows, derive_each(self._keys[rows], 0)

    def _drawn(self, rows: Ints) -> Array:
        return self.new_memories(derive_each(self._keys[rows], _SERIES_DRAW))
