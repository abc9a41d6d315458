"""`value`: the move whose afterstate the network likes best."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from kortspil.agents.base import RowMemory
from kortspil.agents.klondike.features import value as basic
from kortspil.agents.klondike.features.master import MAX_ACTIVE, list_master_features
from kortspil.agents.klondike.features.value import list_features
from kortspil.agents.klondike.planning import (
    NO_ACTION,
    PLAN,
    begin_plan,
    copy_for_planning,
    first_action,
    must_look_first,
    play_and_tidy,
    routine_action,
)
from kortspil.agents.model import Model
from kortspil.agents.networks.afterstate import AfterstateAgent, Decisions
from kortspil.agents.networks.value import (
    Features,
    Network,
    PackedNetwork,
    evaluate,
    evaluate_packed,
)
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of, record_dtype
from kortspil.envs.core.rng import below, derive, pick_legal, uniform
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.klondike.cards import SUITS
from kortspil.envs.klondike.games import KlondikeSpec
from kortspil.envs.klondike.observation import restore
from kortspil.envs.klondike.rules import is_won, list_moves, seen_in_talon
from kortspil.envs.klondike.state import MAX_MOVES, NO_COLUMN, STATE, State, blank_state
from kortspil.errors import InputError

_NO_KEY = -1
_PILE_BITS = 4
_EXPLORE_DRAW, _MOVE_DRAW = range(2)


class _CacheEntry:
    key: Annotated[int, np.int64]
    value: Annotated[float, np.float32]


_CACHE_ENTRY = record_dtype(_CacheEntry)


class Evaluator(NamedTuple):
    """`value`'s network, or `master`'s, which is packed and has further features."""

    network: Network
    packed: PackedNetwork
    cache: Array = np.zeros(0, _CACHE_ENTRY)  # Values that need not be worked out again.


def new_cache(bits: int) -> Array:
    """Room for 2 ** `bits` values."""
    cache = np.zeros(1 << bits, _CACHE_ENTRY)
    clear(cache)
    return cache


def clear(cache: Array) -> None:
    cache["key"] = _NO_KEY


class ValueAgent(AfterstateAgent):
    """Looks one move deep. In `Klondike-v0` it looks through the stock, then draws to its card."""

    spec: KlondikeSpec
    feature_count = basic.FEATURE_COUNT
    max_active = basic.MAX_ACTIVE
    turning_bonus = 0.0  # Added to the log-odds, roughly, of a move that turns a card.

    def __init__(
        self, spec: KlondikeSpec, seed: int | None = None, model: Model | Path | str | None = None
    ) -> None:
        super().__init__(spec, seed, model)
        trained, rules = self.model.spec.arguments, spec.rules
        if trained["decks"] != rules.decks or bool(trained["max_passes"]) != bool(rules.max_passes):
            raise InputError(
                f"This network cannot play decks={rules.decks}, max_passes={rules.max_passes}: "
                f"it learnt decks={trained['decks']}, max_passes={trained['max_passes']}. "
                f"The config klondike-{self.kind} trains one for other rules."
            )
        self._state = blank_state(spec.rules)
        self._plans = RowMemory(PLAN)

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.network, self.packed)

    def forget(self, rows: Ints) -> None:
        self._plans.covering(rows)["length"][rows] = 0

    def decide(
        self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints, out: Decisions
    ) -> None:
        self._plans.covering(rows)  # It must not grow in two threads at once.
        self.in_threads(self._decide_part, out, observations, masks, rows, keys)

    def _decide_part(
        self, out: Decisions, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints
    ) -> None:
        states, plans = copy_of(self._state), self._plans.values
        batch = observations, masks, rows, keys
        _decide(self.evaluator, states, plans, *batch, self.exploration, self.turning_bonus, out)

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """For each legal action, the best probability of winning among the moves that it begins."""
        scores = np.where(masks[0], 0, -np.inf).astype(np.float32)
        state = self._state[0]
        restore(state, observations[0], 0)
        if not must_look_first(state):
            _score(self.evaluator, state, self.turning_bonus, scores)
        routine = routine_action(np.zeros(1, PLAN)[0], state, masks[0])
        if routine == NO_ACTION:
            self._revise(scores)
        else:
            scores[routine] = np.nextafter(scores.max(), np.inf)
        return scores

    def _revise(self, scores: Floats) -> None:
        """Improves on the scores of looking one move deep, which is all that this agent does."""


@kernel
def appraise(
    evaluator: Evaluator, state: State, seen: int, features: Features
) -> tuple[float, int]:
    """An afterstate's chance of winning, and how many features it has: none if it is won."""
    if is_won(state):
        return 1.0, 0
    if len(evaluator.packed.rows):
        count = list_master_features(state, features)
        return evaluate_packed(evaluator.packed, features[:count]), count
    count = list_features(state, min(seen, seen_in_talon(state)), features)
    return evaluate(evaluator.network, features[:count]), count


@kernel
def value_of(evaluator: Evaluator, state: State, key: int) -> float:
    """The chance of winning in a state whose talon is known, and which has this `key_of`."""
    cache = evaluator.cache
    if len(cache) == 0:
        return _appraised(evaluator, state)
    # The key leaves the foundations out, since within one search they follow from the rest.
    piles = 0
    for suit in range(SUITS):
        piles = piles << _PILE_BITS | state.foundations[suit, 0]
        piles = piles << _PILE_BITS | state.foundations[suit, 1]
    key = derive(key, piles)
    entry: _CacheEntry = cache[key & (len(cache) - 1)]
    if entry.key != key:
        entry.key, entry.value = key, _appraised(evaluator, state)
    return entry.value


@kernel
def _appraised(evaluator: Evaluator, state: State) -> float:
    return appraise(evaluator, state, state.talon_size, stack_array(MAX_ACTIVE, np.int32))[0]


@kernel
def _decide(
    evaluator: Evaluator,
    states: Array,
    plans: Array,
    observations: Bytes,
    masks: Bytes,
    rows: Ints,
    keys: Ints,
    exploration: float,
    bonus: float,
    out: Decisions,
) -> None:
    state = states[0]
    moves, values = stack_array(MAX_MOVES, np.int64), stack_array(MAX_MOVES, np.float32)
    for line, row in enumerate(rows):
        key, mask = keys[line], masks[line]
        restore(state, observations[line], key)
        action = routine_action(plans[row], state, mask)
        count = _weigh_moves(evaluator, state, bonus, moves, values) if action == NO_ACTION else 0
        if count:
            best = chosen = int(np.argmax(values[:count]))
            if uniform(key, _EXPLORE_DRAW) < exploration:
                chosen = below(key, _MOVE_DRAW, count)
            out.best[line] = values[best]
            out.values[line], out.counts[line] = _weigh(
                evaluator, state, bonus, moves[chosen], out.features[line]
            )
            action = begin_plan(plans[row], state, moves[chosen : chosen + 1], mask)
        out.actions[line] = pick_legal(mask, key) if action == NO_ACTION else action


@kernel
def _weigh(
    evaluator: Evaluator, state: State, bonus: float, move: int, features: Array
) -> tuple[float, int]:
    after = stack_array(1, STATE)
    copy_for_planning(state, after, 0)
    seen = seen_in_talon(state)
    turns_a_card = play_and_tidy(after[0], move) != NO_COLUMN
    chance, count = appraise(evaluator, after[0], seen, features)
    return chance + turns_a_card * bonus * chance * (1 - chance), count


@kernel
def _weigh_moves(
    evaluator: Evaluator, state: State, bonus: float, moves: Ints, values: Floats
) -> int:
    """Lists the planning moves with their values, and returns how many there are."""
    planning, features = stack_array(1, STATE), stack_array(MAX_ACTIVE, np.int32)
    copy_for_planning(state, planning, 0)
    count = list_moves(planning[0], moves)
    for index in range(count):
        values[index] = _weigh(evaluator, state, bonus, moves[index], features)[0]
    return count


@kernel
def _score(evaluator: Evaluator, state: State, bonus: float, scores: Floats) -> None:
    moves, values = stack_array(MAX_MOVES, np.int64), stack_array(MAX_MOVES, np.float32)
    for index in range(_weigh_moves(evaluator, state, bonus, moves, values)):
        action = first_action(state, moves[index : index + 1])
        scores[action] = max(scores[action], values[index])
