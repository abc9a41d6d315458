"""Partners in a batch of games: rewards, endings and illegal moves."""

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.chance import derive, pick_legal
from kortspil.envs.intrinsics import stack_array
from kortspil.envs.kernel import kernel
from kortspil.envs.ledger import Entry, finish
from kortspil.envs.outcomes import LOST, TEAMS, TRUNCATED, WON
from kortspil.envs.partners.actions import ACTIONS
from kortspil.envs.partners.board import has_won, lead, wide
from kortspil.envs.partners.observation import observe_state
from kortspil.envs.partners.rules import STAND_IN_DRAWS, advance, new_game, play
from kortspil.envs.partners.state import OVER, State

_LEAD_PER_UNIT = 512  # More than a colour in its goal. A power of two, so that sums are exact.


@kernel
def begin(state: State, entry: Entry, mask: Bytes, deals: bool) -> None:
    state.key = entry.key
    if deals:
        new_game(state)
    _go_to_decision(state, entry, mask)


@kernel(inline=True)
def step(state: State, entry: Entry, mask: Bytes, action: int) -> None:
    _take_action(state, entry, mask, action)
    _go_to_decision(state, entry, mask)


@kernel
def observe_state_rows(states: Array, rows: Ints, seats: Ints, lines: Bytes) -> None:
    for line in range(len(rows)):
        observe_state(states[rows[line]], seats[line], lines[line])


@kernel
def _go_to_decision(state: State, entry: Entry, mask: Bytes) -> None:
    legal = stack_array(ACTIONS, np.int64)
    mask[:] = 0
    for index in range(advance(state, legal)):
        mask[legal[index]] = 1
    entry.turn = state.turn
    if state.phase == OVER:
        _end(state, entry, mask)


@kernel(inline=True)
def _take_action(state: State, entry: Entry, mask: Bytes, action: int) -> None:
    if entry.illegal and state.forfeits:
        state.phase, state.board.steps_left, state.board.moved = OVER, 0, 0
        return
    if entry.illegal:
        action = pick_legal(mask, derive(derive(state.key, STAND_IN_DRAWS), entry.steps))
    before = _potential(state)
    play(state, action)
    entry.reward += _potential(state) - before


@kernel
def _end(state: State, entry: Entry, mask: Bytes) -> None:
    """Pays the result, and takes back the potential, so that shaping adds nothing to a return."""
    entry.reward -= _potential(state)
    outcome = TRUNCATED
    if has_won(state.board, state.turn) or (entry.illegal and state.forfeits):
        winners = (state.turn + (entry.illegal and state.forfeits)) % TEAMS
        outcome = LOST if winners else WON
        entry.reward += -1.0 if winners else 1.0
    finish(entry, mask, outcome)


@kernel
def _potential(state: State) -> float:
    """Team 0's. It is 0 at the opening."""
    return lead(state.board, wide(0)) / _LEAD_PER_UNIT if state.shapes_reward else 0.0
