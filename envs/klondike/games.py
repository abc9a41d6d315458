"""Klondike as a batch of games: its spec, rewards and endings."""

from typing import Any

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.games import Games
from kortspil.envs.intrinsics import stack_array
from kortspil.envs.kernel import kernel
from kortspil.envs.klondike import notation
from kortspil.envs.klondike.actions import (
    FIRST_CARD_ACTION,
    RESIGN_ACTION,
    destination_count,
    move_of,
    write_mask,
)
from kortspil.envs.klondike.cards import DECK
from kortspil.envs.klondike.dead_end import any_progress, is_dead
from kortspil.envs.klondike.observation import layout, observe, restore
from kortspil.envs.klondike.position import format_position, parse_position
from kortspil.envs.klondike.rules import cards_on_foundations, deal, is_won, list_moves, play
from kortspil.envs.klondike.state import MAX_MOVES, KlondikeRules, State, blank_state
from kortspil.envs.ledger import Entry, finish, show_mask
from kortspil.envs.outcomes import LOST, WON
from kortspil.envs.spec import Position, Spec


class KlondikeSpec(Spec):
    game = "klondike"
    rules_type = KlondikeRules
    rules: KlondikeRules
    owners = (0,)

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        decks = self.rules.decks
        self.layout = layout(decks)
        self.action_count = FIRST_CARD_ACTION + decks * DECK * destination_count(decks)

    def new_games(self, size: int = 1, threads: int = 1) -> "KlondikeGames":
        return KlondikeGames(self, blank_state(self.rules), size, threads)

    def sample_position(self, observation: Bytes, key: int) -> Position:
        state = blank_state(self.rules)[0]
        restore(state, observation, key)
        return format_position(state)


class KlondikeGames(Games):
    spec: KlondikeSpec

    def _begin(self, rows: Ints, deal: bool) -> None:
        _begin_rows(self.states, self.ledger, self.masks, rows, deal)

    def _step(self, rows: Ints, actions: Ints) -> None:
        pays_for_cards = self.spec.rules.reward == "cards"
        _step_rows(self.states, self.ledger, self.masks, rows, actions, pays_for_cards)

    def _observe(self, rows: Ints, seats: Ints, observations: Bytes, masks: Bytes) -> None:
        _observe_rows(self.states, self.ledger, self.masks, rows, observations, masks)

    def parse_position(self, position: Position, key: int) -> Array:
        return parse_position(position, self.spec.rules)

    def position(self, row: int) -> Position:
        return format_position(self.states[row])

    def parse_move(self, row: int, text: str) -> int:
        return notation.parse_move(text, self.spec.rules.decks)

    def format_move(self, row: int, action: int) -> str:
        return notation.move_names(self.spec.rules.decks)[action]


@kernel
def _begin_rows(states: Array, ledger: Array, masks: Bytes, rows: Ints, deals: bool) -> None:
    moves = stack_array(MAX_MOVES, np.int64)
    for row in rows:
        if deals:
            deal(states[row], ledger[row].key)
        write_mask(states[row], moves[: list_moves(states[row], moves)], masks[row])


@kernel
def _step_rows(
    states: Array, ledger: Array, masks: Bytes, rows: Ints, actions: Ints, pays_for_cards: bool
) -> None:
    for line, row in enumerate(rows):
        _step(states[row], ledger[row], masks[row], actions[line], pays_for_cards)


@kernel
def _step(state: State, entry: Entry, mask: Bytes, action: int, pays_for_cards: bool) -> None:
    entry.steps += 1
    entry.illegal = not mask[action]
    if entry.illegal:
        return
    if action == RESIGN_ACTION:
        finish(entry, mask, LOST)
        return
    before = cards_on_foundations(state)
    play(state, move_of(state, action))
    if pays_for_cards:
        entry.reward += (cards_on_foundations(state) - before) / (state.decks * DECK)
    if is_won(state):
        entry.reward += 0.0 if pays_for_cards else 1.0
        finish(entry, mask, WON)
        return
    moves = stack_array(MAX_MOVES, np.int64)
    moves = moves[: list_moves(state, moves)]
    if any_progress(state, moves) or not is_dead(state):
        write_mask(state, moves, mask)
    else:
        finish(entry, mask, LOST)


@kernel
def _observe_rows(
    states: Array, ledger: Array, masks: Bytes, rows: Ints, observations: Bytes, shown: Bytes
) -> None:
    for line, row in enumerate(rows):
        observe(states[row], observations[line])
        show_mask(ledger[row], ledger[row].turn, masks[row], shown[line])
