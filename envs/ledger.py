"""What a batch notes about each game, whichever game it is."""

from typing import Annotated

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Ints, record_dtype
from kortspil.envs.chance import deal_key
from kortspil.envs.kernel import kernel
from kortspil.envs.outcomes import LIVE, LOST, NOT_STARTED, TEAMS, TRUNCATED, WON  # noqa: F401

TO_MOVE = -1  # In place of a seat: whichever is to move.
NONE_REFUSED = -1


class Entry:
    outcome: Annotated[int, np.int8]
    turn: Annotated[int, np.int8]  # The seat to move.
    illegal: Annotated[bool, np.bool_]  # Whether the last action was masked.
    reward: Annotated[float, np.float64]  # Team 0's, summed until collected. Team 1 gets minus it.
    steps: Annotated[int, np.int64]
    stream: Annotated[int, np.int64]
    seed: Annotated[int, np.int64]
    game: Annotated[int, np.int64]
    key: Annotated[int, np.int64]  # Decides every card of this game.


ENTRY = record_dtype(Entry)


@kernel
def open_entries(ledger: Array, rows: Ints, stream: int, seeds: Ints, games: Ints) -> None:
    for line in range(len(rows)):
        entry = ledger[rows[line]]
        entry.stream, entry.seed, entry.game = stream, seeds[line], games[line]
        _open(entry)


@kernel
def open_next_entries(ledger: Array, rows: Ints) -> None:
    for row in rows:
        ledger[row].game += 1
        _open(ledger[row])


@kernel
def _open(entry: Entry) -> None:
    entry.key = deal_key(entry.stream, entry.seed, entry.game)
    entry.outcome = LIVE
    entry.turn = 0
    entry.illegal = False
    entry.reward = 0.0
    entry.steps = 0


@kernel
def finish(entry: Entry, mask: Bytes, outcome: int) -> None:
    """Ends a game. Its mask keeps action 0, so that a sampler never meets an empty one."""
    entry.outcome = outcome
    mask[:] = 0
    mask[0] = 1


@kernel
def show_mask(entry: Entry, seat: int, mask: Bytes, shown: Bytes) -> None:
    """Copies a game's mask for the seat to move. Any other seat would learn a hand from it."""
    if seat == entry.turn:
        for action in range(len(mask)):
            shown[action] = mask[action]
    else:
        shown[:] = 0


@kernel
def first_refused(ledger: Array, masks: Bytes, rows: Ints, actions: Ints, strict: bool) -> int:
    """The first line whose game is not live, or whose action is out of range or strictly masked."""
    for line in range(len(rows)):
        row, action = rows[line], actions[line]
        if ledger[row].outcome != LIVE or not 0 <= action < masks.shape[1]:
            return line
        if strict and not masks[row, action]:
            return line
    return NONE_REFUSED
