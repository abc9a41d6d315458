"""The way back from an observation to a state."""

from kortspil.envs.arrays import Bytes
from kortspil.envs.core.rng import below, derive, shuffle
from kortspil.envs.core.spec import TEAMS
from kortspil.envs.jit.intrinsics import lowest_bit
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.jit.simd import flagged, load, store
from kortspil.envs.partners.actions import SIGNS
from kortspil.envs.partners.board import HOME, PIECES, PLACES, SEATS, around, partner_of, wide
from kortspil.envs.partners.observation import (
    BASE,
    PLACE_DIGITS,
    View,
    has_signs,
    sees,
    sign_view_of,
    view_of,
)
from kortspil.envs.partners.rules import (
    before_exchange,
    cards_in_hands,
    draw_card,
    random_card,
    signs_chosen,
)
from kortspil.envs.partners.state import (
    BACK_FOUR,
    CARDS,
    EXCHANGE,
    HISTORY,
    MOST_SIGNS,
    NO_CARD,
    NO_GIFT,
    NO_SIGN,
    OVER,
    SIGNING,
    State,
)
from kortspil.errors import InputError

_IMPOSSIBLE = "No game of Partners under these rules gives this observation."
_DECK_DRAW, _GIFT_DRAWS, _FUTURE_DRAW, _SIGN_DRAWS = map(wide, range(4))


@kernel
def read_known(observation: Bytes, state: State) -> int:
    """Fills a state that holds the rules with what a seat knows, and returns that seat.

    Hidden hands keep their sizes, but hold only a gift that is known to lie there. All other unseen
    cards lie in the deck, in order. Hidden signs are `NO_SIGN`. The history is left empty.
    """
    view = view_of(observation)
    seat = _observer(observation, state)
    _read_board(view, seat, state)
    state.dealer, state.turn = around(seat + _hot(view.dealer)), around(seat + _hot(view.turn))
    state.phase = _hot(view.phase)
    state.deals, state.shuffles, state.move_count = 1, 1, 0
    _read_cards(view, seat, state)
    _gather_unseen(state)
    if has_signs(observation):
        _read_signs(sign_view_of(observation), seat, state)
    return seat


@kernel
def deal_unseen(observation: Bytes, seat: int, state: State, key: int) -> None:
    """Makes a whole state of what `read_known` left, by dealing out the cards not seen."""
    state.key = derive(key, _FUTURE_DRAW)
    shuffle(state.deck[: state.deck_size], derive(key, _DECK_DRAW))
    for other in range(SEATS):
        for _ in range(state.hand_sizes[other] - _cards_known(state, other)):
            draw_card(state, other)
    for offset in range(1, SEATS):
        giver = around(seat + offset)
        if before_exchange(state):
            holder, gave = giver, view_of(observation).has_chosen[offset] != 0
        else:
            holder = partner_of(giver)
            gave = state.gift_held[giver] = state.gift_held[giver] != 0 or (
                holder != seat
                and state.exchange[giver % TEAMS] != NO_GIFT
                and state.hand_sizes[holder] > 0
            )
        if gave and state.given[giver] == NO_CARD and state.hand_sizes[holder]:
            state.given[giver] = random_card(state, holder, derive(key, _GIFT_DRAWS))
        for order in range(signs_chosen(state, giver)):
            if state.signs[giver, order] == NO_SIGN:
                draw = giver * MOST_SIGNS + order
                state.signs[giver, order] = below(derive(key, _SIGN_DRAWS), draw, SIGNS)


@kernel
def sample_state(observation: Bytes, state: State, key: int) -> None:
    """Fills a state that holds the rules with a game that agrees with an observation."""
    seat = read_known(observation, state)
    deal_unseen(observation, seat, state, key)
    _read_history(view_of(observation), seat, state)


@kernel
def _hot(flags: Bytes) -> int:
    """The first flag that is set, or -1, which is `NO_CARD` and `NO_SIGN`."""
    for index in range(len(flags)):
        if flags[index]:
            return index
    return NO_CARD


@kernel
def _observer(observation: Bytes, state: State) -> int:
    """Seat 0, unless the teams play by different rules and only the other team's fit."""
    view = view_of(observation)
    for seat in range(TEAMS):
        fits = True
        for offset in range(SEATS):
            other = around(seat + offset)
            fits &= view.open_hands[offset] == sees(state, seat, other)
            fits &= view.exchange[offset % TEAMS] == state.exchange[other % TEAMS]
        if has_signs(observation):
            counts = sign_view_of(observation).signs
            for offset in range(TEAMS):
                fits &= counts[offset] == state.sign_counts[(seat + offset) % TEAMS]
        if fits:
            return seat
    raise InputError(_IMPOSSIBLE)


@kernel
def _read_board(view: View, seat: int, state: State) -> None:
    board = state.board
    for offset in range(SEATS):
        taken, missing = flagged(load(view.board, offset * PLACES, PLACES)), PIECES
        while taken:
            index = lowest_bit(taken)
            taken &= taken - 1
            for _ in range(view.board[offset, index]):
                missing -= 1
                board.places[around(seat + offset), max(missing, 0)] = HOME + index
        if missing:
            raise InputError(_IMPOSSIBLE)
    board.steps_left, board.moved = max(_hot(view.steps_left), 0), 0
    for piece in range(PIECES):
        board.moved |= view.moved[piece] << piece


@kernel
def _read_cards(view: View, seat: int, state: State) -> None:
    for offset in range(SEATS):
        other = around(seat + offset)
        state.hand_sizes[other] = view.hand_sizes[offset]
        state.given[other], state.gift_held[other] = NO_CARD, False
        store(state.hands, other * CARDS, load(view.hands, offset * CARDS, CARDS))
        store(state.played, other * CARDS, load(view.played, offset * CARDS, CARDS))
        store(state.folded, other * CARDS, load(view.folded, offset * CARDS, CARDS))
    partner = partner_of(seat)
    state.given[seat], state.given[partner] = _hot(view.given), _hot(view.received)
    if state.phase == EXCHANGE and state.given[partner] != NO_CARD:
        raise InputError(_IMPOSSIBLE)
    state.gift_held[seat], state.gift_held[partner] = view.gifts_held[0], view.gifts_held[1]
    if state.gift_held[seat] and state.given[seat] != NO_CARD and not sees(state, seat, partner):
        state.hands[partner, state.given[seat]] = 1


@kernel
def _read_signs(view: View, seat: int, state: State) -> None:
    left = 0
    for offset in range(SEATS):
        other = around(seat + offset)
        state.signs_left[other] = view.signs_left[offset]
        state.signs[other][:] = NO_SIGN
        left += view.signs_left[offset]
        if signs_chosen(state, other) < 0:
            raise InputError(_IMPOSSIBLE)
    for order in range(MOST_SIGNS):
        shown, seen = _hot(view.signs_shown[order]), _hot(view.signs_seen[order])
        is_chosen = order < signs_chosen(state, seat)
        if (shown != NO_SIGN) != is_chosen or (seen != NO_SIGN) != (is_chosen and not left):
            raise InputError(_IMPOSSIBLE)
        state.signs[seat, order], state.signs[partner_of(seat), order] = shown, seen
    if left and state.phase == EXCHANGE:
        state.phase = SIGNING
    elif left and state.phase != OVER:  # An illegal move can forfeit a game amid the signs.
        raise InputError(_IMPOSSIBLE)


@kernel
def _cards_known(state: State, seat: int) -> int:
    count = 0
    for card in range(CARDS):
        count += state.hands[seat, card]
    return count


@kernel
def _gather_unseen(state: State) -> None:
    state.deck_size = 0
    for card in range(CARDS):
        unseen = wide(state.copies[card])
        for seat in range(SEATS):
            unseen -= state.hands[seat, card] + state.played[seat, card] + state.folded[seat, card]
        if unseen < 0:
            raise InputError(_IMPOSSIBLE)
        for _ in range(unseen):
            state.deck[state.deck_size] = card
            state.deck_size += 1
    missing = cards_in_hands(state)
    for seat in range(SEATS):
        if _cards_known(state, seat) > state.hand_sizes[seat]:
            raise InputError(_IMPOSSIBLE)
        missing -= _cards_known(state, seat)
    if missing > state.deck_size or state.phase < 0:
        raise InputError(_IMPOSSIBLE)


@kernel
def _read_history(view: View, seat: int, state: State) -> None:
    for age in range(HISTORY - 1, -1, -1):
        offset = _hot(view.history_seat[age])
        if offset < 0:
            continue
        move = state.history[state.move_count]
        state.move_count += 1
        move.seat, move.card = around(seat + offset), _hot(view.history_card[age])
        steps = view.history_steps[age, 0] * BASE + view.history_steps[age, 1]
        move.steps = -steps if move.card == BACK_FOUR else steps
        for side in range(2):
            move.colours[side] = around(seat + view.history_colours[age, side])
            number = 0
            for digit in range(PLACE_DIGITS):
                number = number * BASE + view.history_places[age, side, digit]
            move.places[side] = number + HOME
