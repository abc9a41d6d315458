"""What a seat sees. Seats and colours are counted clockwise from the observer's own."""

from typing import Any

import numpy as np

from kortspil.envs.arrays import Bytes
from kortspil.envs.intrinsics import stack_array
from kortspil.envs.kernel import kernel
from kortspil.envs.layout import Field, Layout
from kortspil.envs.outcomes import TEAMS
from kortspil.envs.partners.actions import SEVEN_STEPS, SIGNS
from kortspil.envs.partners.board import (
    GOAL,
    HOME,
    LONGEST_MOVE,
    PIECES,
    PLACES,
    QUARTER,
    SEATS,
    START,
    TRACK,
    Board,
    around,
    as_seen_by,
    is_alone,
    moving_colour,
    on_track,
    partner_of,
    place_of,
    wide,
)
from kortspil.envs.partners.cards import CARDS, HAND, MOST_CARDS, MOST_COPIES, NO_CARD
from kortspil.envs.partners.rules import DEAL, signs_chosen
from kortspil.envs.partners.state import (
    EXCHANGE,
    HISTORY,
    MOST_SIGNS,
    NO_GIFT,
    OVER,
    SEES_ALL,
    SEES_PARTNER,
    SIGNING,
    State,
)

# The history spells its numbers in base 4, highest digit first, to keep every input small.
_DIGIT_BITS = 2
BASE = 1 << _DIGIT_BITS
PLACE_DIGITS, STEP_DIGITS = 3, 2

LAYOUT = Layout(
    [
        Field("board", (SEATS, PLACES), PIECES),
        Field("quarters", (SEATS, PIECES), SEATS + 1),
        Field("movers", (PIECES, PLACES)),
        Field("ahead", (PIECES, LONGEST_MOVE), low=-1),
        Field("behind", (PIECES, LONGEST_MOVE), low=-1),
        Field("hands", (SEATS, CARDS), HAND),
        Field("hand_sizes", (SEATS,), HAND),
        Field("given", (CARDS,)),
        Field("received", (CARDS,)),
        Field("gifts_held", (2,)),
        Field("has_chosen", (SEATS,)),
        Field("dealer", (SEATS,)),
        Field("turn", (SEATS,)),
        Field("phase", (OVER + 1,)),  # Signs count as a part of the exchange.
        Field("steps_left", (SEVEN_STEPS,)),
        Field("moved", (PIECES,)),
        Field("open_hands", (SEATS,)),
        Field("exchange", (TEAMS,), NO_GIFT),
        Field("deals_left", (1,), MOST_CARDS // DEAL),
        Field("played", (SEATS, CARDS), MOST_COPIES),
        Field("folded", (SEATS, CARDS), MOST_COPIES),
        Field("history_seat", (HISTORY, SEATS)),
        Field("history_card", (HISTORY, CARDS)),
        Field("history_steps", (HISTORY, STEP_DIGITS), BASE - 1),
        Field("history_colours", (HISTORY, 2), SEATS - 1),
        Field("history_places", (HISTORY, 2, PLACE_DIGITS), BASE - 1),
    ]
)
VIEW = LAYOUT.dtype()
View = Any  # One observation as a record with the layout's fields.

# For centralised critics: an observation with every hand open, and then what even that hides.
STATE_LAYOUT = Layout(
    [*LAYOUT.fields, Field("gifts", (SEATS, CARDS)), Field("deck", (MOST_CARDS,), CARDS)]
)
_GIFTS, _DECK = (STATE_LAYOUT.slices[name].start for name in ("gifts", "deck"))

# A game with signs has more fields after those above.
_SIGN_FIELDS = (
    Field("signs_shown", (MOST_SIGNS, SIGNS)),
    Field("signs_seen", (MOST_SIGNS, SIGNS)),
    Field("signs_left", (SEATS,), MOST_SIGNS),
    Field("signs", (TEAMS,), MOST_SIGNS),
)
LAYOUT_WITH_SIGNS = Layout([*LAYOUT.fields, *_SIGN_FIELDS])
STATE_LAYOUT_WITH_SIGNS = Layout(
    [*STATE_LAYOUT.fields, *_SIGN_FIELDS, Field("all_signs", (SEATS, MOST_SIGNS, SIGNS))]
)
_SIGN_VIEW = Layout(_SIGN_FIELDS).dtype()
_SIZE, _STATE_SIZE = LAYOUT.size, STATE_LAYOUT.size
_ALL_SIGNS = STATE_LAYOUT_WITH_SIGNS.slices["all_signs"].start

_QUARTER_OF = np.array([0, 1, *(1 + square // QUARTER for square in range(TRACK + PIECES))])
_LINE = LONGEST_MOVE + TRACK + LONGEST_MOVE + 1


@kernel
def view_of(observation: Bytes) -> View:
    return observation[:_SIZE].view(VIEW)[0]


@kernel
def has_signs(observation: Bytes) -> bool:
    return len(observation) > _SIZE


@kernel
def sign_view_of(observation: Bytes) -> View:
    """The fields that only a game with signs has."""
    return observation[_SIZE:].view(_SIGN_VIEW)[0]


@kernel
def sees(state: State, seat: int, other: int) -> bool:
    """Whether a seat may see another's hand."""
    sight = state.sight[seat % TEAMS]
    partly = sight == SEES_PARTNER and other == partner_of(seat)
    return bool(other == seat or partly or sight == SEES_ALL)


@kernel
def observe(state: State, seat: int, observation: Bytes) -> None:
    observation[:] = 0
    view = view_of(observation)
    _show_pieces(state.board, seat, view)
    _show_surroundings(state.board, moving_colour(state.board, seat), view)
    _show_cards(state, seat, view)
    _show_course(state, seat, view)
    _show_history(state, seat, view)
    if has_signs(observation):
        _show_signs(state, seat, sign_view_of(observation))


@kernel
def observe_state(state: State, seat: int, everything: Bytes) -> None:
    """Fills a line of `STATE_LAYOUT`, or of `STATE_LAYOUT_WITH_SIGNS`."""
    observe(state, seat, everything[:_GIFTS])
    view = view_of(everything[:_GIFTS])
    everything[_GIFTS:] = 0
    for offset in range(SEATS):
        other = around(seat + offset)
        for card in range(CARDS):
            view.hands[offset, card] = state.hands[other, card]
            everything[_GIFTS + offset * CARDS + card] = state.given[other] == card
    for depth in range(state.deck_size):
        everything[_DECK + depth] = state.deck[state.deck_size - 1 - depth] + 1
    if len(everything) > _STATE_SIZE:
        _show_signs(state, seat, everything[_STATE_SIZE:_ALL_SIGNS].view(_SIGN_VIEW)[0])
        for offset in range(SEATS):
            other = around(seat + offset)
            for order in range(signs_chosen(state, other)):
                line = offset * MOST_SIGNS + order
                everything[_ALL_SIGNS + line * SIGNS + state.signs[other, order]] = 1


@kernel
def _show_pieces(board: Board, seat: int, view: View) -> None:
    mover = moving_colour(board, seat)
    for piece in range(PIECES):
        view.movers[piece, board.places[mover, piece] - HOME] = 1
        view.moved[piece] = board.moved >> piece & 1
        for offset in range(SEATS):
            place = place_of(board, around(seat + offset), piece)
            view.board[offset, place - HOME] += 1
            view.quarters[offset, piece] = _QUARTER_OF[place - HOME]


@kernel
def _show_surroundings(board: Board, colour: int, view: View) -> None:
    """Marks the squares near each piece: 1 for a lone opponent, -1 for any other to land on."""
    line = stack_array(_LINE, np.int8)  # Place p lies at LONGEST_MOVE + p.
    line[:] = 0
    for offset in range(1, SEATS):
        other = around(colour + offset)
        for piece in range(PIECES):
            place = place_of(board, other, piece)
            is_prey = offset % TEAMS & is_alone(board, other, piece)
            # Off the track it goes to a cell that is overwritten below, which spares a branch.
            cell = (LONGEST_MOVE + as_seen_by(colour, other, place)) * on_track(place)
            line[cell] = 2 * is_prey - 1
    for wrapped in range(LONGEST_MOVE + 1):
        line[wrapped] = line[wrapped + TRACK]
    for piece in range(PIECES):
        place = place_of(board, colour, piece)
        if START <= place < GOAL:
            for step in range(LONGEST_MOVE):
                view.ahead[piece, step] = line[LONGEST_MOVE + place + 1 + step]
                view.behind[piece, step] = line[LONGEST_MOVE + max(place, 1) - 1 - step]


@kernel
def _show_cards(state: State, seat: int, view: View) -> None:
    for offset in range(SEATS):
        other = around(seat + offset)
        is_open = view.open_hands[offset] = sees(state, seat, other)
        view.hand_sizes[offset] = state.hand_sizes[other]
        view.has_chosen[offset] = state.phase == EXCHANGE and state.given[other] != NO_CARD
        for card in range(CARDS):
            view.hands[offset, card] = state.hands[other, card] * is_open
            view.played[offset, card] = state.played[other, card]
            view.folded[offset, card] = state.folded[other, card]
    partner = partner_of(seat)
    if state.given[seat] != NO_CARD:
        view.given[state.given[seat]] = 1
    if state.given[partner] != NO_CARD and state.phase != EXCHANGE:
        view.received[state.given[partner]] = 1
    view.gifts_held[0], view.gifts_held[1] = state.gift_held[seat], state.gift_held[partner]


@kernel
def _show_course(state: State, seat: int, view: View) -> None:
    view.dealer[around(state.dealer - seat)] = 1
    view.turn[around(state.turn - seat)] = 1
    view.phase[EXCHANGE if state.phase == SIGNING else state.phase] = 1
    view.steps_left[state.board.steps_left] = 1
    view.deals_left[0] = state.deck_size // DEAL
    for offset in range(TEAMS):
        view.exchange[offset] = state.exchange[(seat + offset) % TEAMS]


@kernel
def _show_history(state: State, seat: int, view: View) -> None:
    newest = (state.move_count - 1) % HISTORY
    for age in range(min(state.move_count, HISTORY)):
        move = state.history[newest - age]  # Below 0 it wraps around, like the history.
        view.history_seat[age, around(move.seat - seat)] = 1
        if move.card == NO_CARD:
            continue
        view.history_card[age, move.card] = 1
        steps = abs(wide(move.steps))
        for digit in range(STEP_DIGITS):
            view.history_steps[age, digit] = _digit(steps, STEP_DIGITS - 1 - digit)
        for side in range(2):
            view.history_colours[age, side] = around(move.colours[side] - seat)
            number = move.places[side] - HOME
            for digit in range(PLACE_DIGITS):
                view.history_places[age, side, digit] = _digit(number, PLACE_DIGITS - 1 - digit)


@kernel
def _show_signs(state: State, seat: int, view: View) -> None:
    all_have_chosen = True
    for offset in range(SEATS):
        view.signs_left[offset] = state.signs_left[around(seat + offset)]
        all_have_chosen &= view.signs_left[offset] == 0
    for offset in range(TEAMS):
        view.signs[offset] = state.sign_counts[(seat + offset) % TEAMS]
    for order in range(signs_chosen(state, seat)):
        view.signs_shown[order, state.signs[seat, order]] = 1
        if all_have_chosen:
            view.signs_seen[order, state.signs[partner_of(seat), order]] = 1


@kernel
def _digit(number: int, power: int) -> int:
    return number >> (_DIGIT_BITS * power) & (BASE - 1)
