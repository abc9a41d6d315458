"""Direct moves: a policy chooses a stock card in one move, and never splits a run for nothing.

Elsewhere most of a learner's steps are draws, or moves that the next one undoes. A policy that
learnt direct moves plays the other rules as `value` does: it looks through the stock, chooses a
direct move, and spells that out. Under `max_passes`, where draws cost, each is still a choice.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kortspil.agents.base import RowMemory
from kortspil.agents.features import PolicyFeatures, features_for
from kortspil.agents.klondike.features.lookahead import LookaheadFeatures
from kortspil.agents.klondike.planning import (
    NO_ACTION,
    PLAN,
    begin_plan,
    copy_for_planning,
    first_action,
    must_look_first,
    next_planned,
)
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of
from kortspil.envs.core.rng import pick_legal
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.klondike.actions import DRAW_ACTION, RESIGN_ACTION, move_of, write_mask
from kortspil.envs.klondike.games import KlondikeSpec
from kortspil.envs.klondike.observation import observe, restore
from kortspil.envs.klondike.rules import list_moves
from kortspil.envs.klondike.state import MAX_MOVES, STATE, UNLIMITED, blank_state
from kortspil.errors import InputError

_ANY_KEY = 0  # The cards that `restore` makes up are in no observation.


def direct_rules(spec: Spec) -> dict[str, Any]:
    """The arguments that leave a game only its direct moves, which cannot be undone."""
    if not isinstance(spec, KlondikeSpec):
        raise InputError(f"direct_moves is an option for Klondike, not for {spec.game}.")
    draws_are_free = spec.rules.max_passes is None
    return {"direct_stock": draws_are_free, "split_runs": "to_foundation", "take_back": False}


def features_of(spec: Spec, direct_moves: bool) -> PolicyFeatures:
    """What `CardPolicy` reads, where `spec` has the rules under which it chooses."""
    if direct_moves and isinstance(spec, KlondikeSpec) and spec.rules.max_passes is not None:
        return LookaheadFeatures(spec)
    return features_for(spec)


def needs_direct_play(trained: Spec, played: Spec, direct_moves: bool = False) -> bool:
    """Whether `played` has moves that the policy never met, and can do without.

    `direct_moves` says that it learnt `trained` under its `direct_rules`.
    """
    if not (isinstance(trained, KlondikeSpec) and isinstance(played, KlondikeSpec)):
        return False
    old, new = trained.rules, played.rules
    if direct_moves:
        return not new.direct_stock or new.split_runs == "any" or new.take_back
    more_splits = new.split_runs == "any" != old.split_runs
    return old.direct_stock and new.max_passes is None and (more_splits or not new.direct_stock)


class DirectPlay:
    """Translates between the game that is played and `spec`, in which the policy chooses."""

    def __init__(self, played: Spec) -> None:
        self.spec = KlondikeSpec(**played.arguments | direct_rules(played))
        self._blank = blank_state(KlondikeSpec(**played.arguments).rules)
        self._plans = RowMemory(PLAN)

    def forget(self, rows: Ints) -> None:
        self._plans.covering(rows)["length"][rows] = 0

    def choose(
        self,
        observations: Bytes,
        masks: Bytes,
        rows: Ints,
        keys: Ints,
        policy: Callable[[Bytes, Bytes, Ints, Ints], Ints],
    ) -> Ints:
        """`policy(observations, masks, rows, keys)` is asked only where no plan is under way."""
        plans, states = self._plans.covering(rows), self._blank.repeat(len(rows))
        actions = np.empty(len(rows), np.int64)
        views, allowed = np.empty_like(observations), np.empty_like(masks)
        _look(plans, states, observations, masks, rows, keys, actions, views, allowed)
        if len(lines := np.flatnonzero(actions == NO_ACTION)):
            actions[lines] = policy(views[lines], allowed[lines], rows[lines], keys[lines])
            _spell(plans, states, masks, rows, keys, lines, actions)
        return actions

    def scores(
        self, observations: Bytes, masks: Bytes, policy: Callable[[Bytes, Bytes], Floats]
    ) -> Floats:
        """For a batch of one: each action gets the best score among the moves that it begins."""
        states, actions = copy_of(self._blank), np.empty(1, np.int64)
        views, allowed = np.empty_like(observations), np.empty_like(masks)
        plans, rows = np.zeros(1, PLAN), np.zeros(1, np.int64)
        _look(plans, states, observations, masks, rows, rows, actions, views, allowed)
        scores = np.full(masks.shape[1], -np.inf, np.float32)
        if actions[0] == NO_ACTION:
            direct = policy(views, allowed)
            for action in np.flatnonzero(allowed[0]).tolist():
                first = _first_action_of(states, action)
                scores[first] = max(scores[first], direct[action])
        else:
            scores[actions[0]] = 1
        least = min(np.nextafter(scores[np.isfinite(scores)].min(), -np.inf), 0)
        return np.where(masks[0], scores.clip(least), np.float32(-np.inf))


@kernel
def _look(
    plans: Array,
    states: Array,
    observations: Bytes,
    masks: Bytes,
    rows: Ints,
    keys: Ints,
    actions: Ints,
    views: Bytes,
    allowed: Bytes,
) -> None:
    """Gives each line its action, or else `NO_ACTION` and the view and mask of direct moves."""
    planning, moves = stack_array(1, STATE), stack_array(MAX_MOVES, np.int64)
    for line, row in enumerate(rows):
        state, mask = states[line], masks[line]
        restore(state, observations[line], _ANY_KEY)
        looks = must_look_first(state) and mask[DRAW_ACTION]
        actions[line] = DRAW_ACTION if looks else next_planned(plans[row], state, mask)
        if actions[line] == NO_ACTION:
            copy_for_planning(state, planning, 0)
            planning[0].direct_stock &= state.max_passes == UNLIMITED
            observe(planning[0], views[line])
            write_mask(planning[0], moves[: list_moves(planning[0], moves)], allowed[line])
            if allowed[line, RESIGN_ACTION]:
                actions[line] = pick_legal(mask, keys[line])


@kernel
def _spell(
    plans: Array, states: Array, masks: Bytes, rows: Ints, keys: Ints, lines: Ints, actions: Ints
) -> None:
    """Replaces the direct actions of these lines by the first actions of their plans."""
    moves = stack_array(1, np.int64)
    for line in lines:
        moves[0] = move_of(states[line], actions[line])
        action = begin_plan(plans[rows[line]], states[line], moves, masks[line])
        actions[line] = pick_legal(masks[line], keys[line]) if action == NO_ACTION else action


@kernel
def _first_action_of(states: Array, action: int) -> int:
    moves = stack_array(1, np.int64)
    moves[0] = move_of(states[0], action)
    return first_action(states[0], moves)
