"""Partners for `CardPolicy`: how far and how safe each colour is, and what the hand can do."""

from typing import Annotated

import numpy as np

from kortspil.agents.features import PolicyFeatures
from kortspil.agents.partners.features.signs import SIGN_FEATURES
from kortspil.envs.arrays import Array, Bytes, Floats, Ints
from kortspil.envs.jit.intrinsics import count_bits, lowest_bit, stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.jit.simd import flagged, load, set_of
from kortspil.envs.partners.actions import (
    ACTIONS,
    CARD_OF,
    FIRST_OUT,
    FIRST_SIGN,
    FIRST_STEP,
    SEVEN_STEPS,
    STEPS_OF,
)
from kortspil.envs.partners.board import (
    BACK_STEPS,
    BOARD,
    DEEPEST,
    GOAL,
    HOME,
    LONGEST_MOVE,
    PIECES,
    QUARTER,
    SEATS,
    START,
    TRACK,
    Board,
    around,
    as_seen_by,
    lead,
    loose_pieces,
    on_track,
    partner_of,
    place_of,
    walls_against,
)
from kortspil.envs.partners.games import PartnersSpec
from kortspil.envs.partners.moves import list_moves, list_others, make_move
from kortspil.envs.partners.rules import cards_held
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import (
    CARDS,
    EXCHANGE,
    HAND,
    NO_CARD,
    SEVEN,
    START_CARDS,
    SWAP,
    State,
)

# The last place of each stretch of the way. From the third, going back leads close to the goal.
_STRETCH_ENDS = (HOME, START, BACK_STEPS, QUARTER, 2 * QUARTER, 3 * QUARTER, 49, TRACK, DEEPEST)
_STRETCH_OF = np.searchsorted(_STRETCH_ENDS, np.arange(HOME, DEEPEST + 1))
_STRETCHES = len(_STRETCH_ENDS)
_SIDES = 2  # The observer, and the partner.
_MANY_USES = 1 << SEVEN | 1 << SWAP  # Too many to try, and nearly always one that is legal.
_WITHIN_A_MOVE, _ALL_SQUARES = (1 << LONGEST_MOVE) - 1, (1 << TRACK) - 1  # As bit sets of places.
_POINTS = 40  # Of a lead, to one unit of a feature.


class PositionFeatures:
    # By colour, clockwise from the observer.
    stretches: Annotated[Floats, np.float32, SEATS, _STRETCHES]
    circles: Annotated[Floats, np.float32, SEATS, PIECES]
    progress: Annotated[Floats, np.float32, SEATS]
    settled: Annotated[Floats, np.float32, SEATS]  # Pieces in the goal with no gap above them.
    finished: Annotated[Floats, np.float32, SEATS]
    paired: Annotated[Floats, np.float32, SEATS]
    walled_in: Annotated[Floats, np.float32, SEATS]
    hunters: Annotated[Floats, np.float32, SEATS]  # Opposing pieces within a move of lone ones,
    at_stake: Annotated[Floats, np.float32, SEATS]  # and those weighted by what a hit would cost.
    # The cards that the observer knows of, and what each would do if it were played now.
    hands: Annotated[Floats, np.float32, _SIDES, CARDS]
    opponents_cards: Annotated[Floats, np.float32, CARDS]
    start_cards: Annotated[Floats, np.float32, _SIDES]
    unusable: Annotated[Floats, np.float32, _SIDES]
    all_unusable: Annotated[Floats, np.float32, _SIDES]
    best_gain: Annotated[Floats, np.float32, _SIDES]
    total_gain: Annotated[Floats, np.float32, _SIDES]
    harmful: Annotated[Floats, np.float32, _SIDES]
    hand_sizes: Annotated[Floats, np.float32, SEATS]
    lead: Annotated[float, np.float32]
    steps_left: Annotated[float, np.float32]
    in_exchange: Annotated[float, np.float32]


class MoveFeatures:
    gift: Annotated[Floats, np.float32, CARDS]
    brings_out: Annotated[float, np.float32]
    steps: Annotated[float, np.float32]
    # The situation, which is the same for all its moves.
    received: Annotated[Floats, np.float32, CARDS]
    stretches: Annotated[Floats, np.float32, _SIDES, _STRETCHES]
    start_cards: Annotated[Floats, np.float32, _SIDES]
    hand_sizes: Annotated[Floats, np.float32, SEATS]
    progress: Annotated[Floats, np.float32, SEATS]


def features(spec: PartnersSpec) -> PolicyFeatures:
    extras = SIGN_FEATURES if spec.rules.signs else None
    return PolicyFeatures(
        spec, PositionFeatures, MoveFeatures, spec.rules.blank_state(), _fill, extras
    )


@kernel
def _fill(
    states: Array,
    observations: Bytes,
    lines: Ints,
    actions: Ints,
    before: Array,
    moves: Array,
    after: Array,
) -> None:
    state, legal = states[0], stack_array(ACTIONS, np.int64)
    index = 0
    for line in range(len(observations)):
        seat = read_known(observations[line], state)
        _describe_position(state, seat, before[line])
        count = list_moves(state.board, seat, cards_held(state, seat), legal)
        while index < len(lines) and lines[index] == line:
            states[1] = state
            # An action that a mask allows wrongly changes nothing.
            if state.phase == EXCHANGE and actions[index] < FIRST_OUT:
                _give(states[1], seat, actions[index], moves[index])
            for action in legal[:count]:
                if action == actions[index]:
                    _play(states[1], seat, action, moves[index])
            if actions[index] < FIRST_SIGN:
                _describe_position(states[1], seat, after[index])
            else:
                after[index] = before[line]
            _describe_situation(state, seat, before[line], moves[index])
            index += 1


@kernel
def _give(state: State, seat: int, card: int, out: MoveFeatures) -> None:
    out.gift[card] = 1
    state.hands[seat, card] -= 1
    state.hands[partner_of(seat), card] += 1


@kernel
def _play(state: State, seat: int, action: int, out: MoveFeatures) -> None:
    out.brings_out = action < FIRST_STEP
    out.steps = STEPS_OF[action] / LONGEST_MOVE
    if not state.board.steps_left:
        state.hands[seat, CARD_OF[action]] -= 1
    make_move(state.board, seat, action)


@kernel
def _describe_situation(state: State, seat: int, now: PositionFeatures, out: MoveFeatures) -> None:
    if state.given[partner_of(seat)] != NO_CARD:
        out.received[state.given[partner_of(seat)]] = 1
    for side in range(_SIDES):
        out.start_cards[side] = now.start_cards[side]
        for stretch in range(_STRETCHES):
            out.stretches[side, stretch] = now.stretches[2 * side, stretch]
    for offset in range(SEATS):
        out.hand_sizes[offset] = now.hand_sizes[offset]
        out.progress[offset] = now.progress[offset] / PIECES


@kernel
def _describe_position(state: State, seat: int, out: PositionFeatures) -> None:
    for offset in range(SEATS):
        other = (seat + offset) % SEATS
        _describe_colour(state.board, other, offset, out)
        out.hand_sizes[offset] = state.hand_sizes[other] / HAND
        if offset % _SIDES == 0:
            _describe_hand(state, other, offset // _SIDES, out)
            continue
        for card in range(CARDS):
            out.opponents_cards[card] += state.hands[other, card]
    out.lead = lead(state.board, seat) / (2 * _POINTS)
    out.steps_left = state.board.steps_left / SEVEN_STEPS
    out.in_exchange = state.phase == EXCHANGE


@kernel
def _describe_colour(board: Board, colour: int, offset: int, out: PositionFeatures) -> None:
    """It has no branches, since a processor cannot guess where a piece stands."""
    walls, hunters = walls_against(board, colour), _opposing_places(board, colour)
    loose = flagged(loose_pieces(board)) >> colour * PIECES
    for piece in range(PIECES):
        place, is_loose = place_of(board, colour, piece), loose >> piece & 1
        square = min(max(place, START), TRACK)
        out.stretches[offset, _STRETCH_OF[place - HOME]] += 1 / 2
        out.progress[offset] += max(place, 0) / TRACK
        out.circles[offset, max(place - GOAL, 0)] += place >= GOAL
        out.settled[offset] += place == DEEPEST - piece
        is_out = (place != HOME) & (place < GOAL)
        out.walled_in[offset] += is_out & (walls >> square & _WITHIN_A_MOVE != 0)
        out.paired[offset] += (on_track(place) - is_loose) / 2
        # The track is a ring, so the places behind the first ones are the last ones.
        behind = (hunters >> square | hunters << (TRACK - square)) >> (TRACK - LONGEST_MOVE)
        count = count_bits(behind & _WITHIN_A_MOVE) * is_loose
        out.hunters[offset] += count / 2
        out.at_stake[offset] += count * (place + QUARTER) / (2 * TRACK)
    out.finished[offset] = board.places[colour, PIECES - 1] >= GOAL


@kernel
def _opposing_places(board: Board, colour: int) -> int:
    """Where the other team's pieces can set out from, as a bit set of this colour's places."""
    places = 0
    for other in (around(colour + 1), around(colour - 1)):
        own = set_of(load(board.places, other * PIECES, PIECES)) & _ALL_SQUARES
        ahead = as_seen_by(colour, other, START)
        places |= own << ahead | own >> (TRACK - ahead)
    return places & _ALL_SQUARES


@kernel
def _describe_hand(state: State, seat: int, side: int, out: PositionFeatures) -> None:
    cards, usable = cards_held(state, seat), 0
    if not cards:
        return
    gains = stack_array(CARDS, np.float64)
    _find_best_gains(state.board, seat, cards & ~_MANY_USES, gains)
    while cards:
        card = lowest_bit(cards)
        cards &= cards - 1
        copies, gain = state.hands[seat, card], gains[card]
        out.hands[side, card] = copies
        out.start_cards[side] += copies * (card < START_CARDS)
        if _MANY_USES >> card & 1:
            usable += 1
            continue
        if gain == -np.inf:
            out.unusable[side] += copies
            continue
        usable += 1
        out.best_gain[side] = max(out.best_gain[side], gain)
        out.total_gain[side] += gain * copies
        out.harmful[side] += (gain < 0) * copies
    out.all_unusable[side] = out.unusable[side] > 0 and not usable


@kernel
def _find_best_gains(board: Board, seat: int, cards: int, gains: Array) -> None:
    """For each of a bit set of cards, the most that it adds to the lead; -inf if it is unusable."""
    after, actions = stack_array(1, BOARD), stack_array(ACTIONS, np.int64)
    now = lead(board, seat)
    gains[:] = -np.inf
    for index in range(list_others(board, seat, cards, actions)):
        after[0] = board
        make_move(after[0], seat, actions[index])
        card = CARD_OF[actions[index]]
        gains[card] = max(gains[card], (lead(after[0], seat) - now) / _POINTS)
