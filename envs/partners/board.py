"""The board, and how one piece moves on it."""

from collections.abc import Callable
from typing import Annotated, cast

import numpy as np

from kortspil.envs.arrays import Bytes, record_dtype
from kortspil.envs.jit.intrinsics import lowest_bit
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.jit.simd import (
    Lanes,
    flagged,
    flags_of,
    lane_order,
    load,
    pick,
    set_of,
    total,
    where,
)

SEATS = 4  # A colour has the number of its seat.
PIECES = 4
ALL_PIECES = SEATS * PIECES  # Numbered colour × PIECES + piece.
QUARTER = 14
TRACK = SEATS * QUARTER

# Places, counted from the owner's side. The track is 1 to TRACK.
HOME, START, GOAL, DEEPEST = -1, 0, TRACK + 1, TRACK + PIECES
PLACES = DEEPEST - HOME + 1
FULL_GOAL = ((1 << PIECES) - 1) << GOAL

LONGEST_MOVE = 14
BACK_STEPS = 4
_OUT_BONUS, _GOAL_BONUS = 15, 40

_ONE_COLOUR = (1 << PIECES) - 1  # As a bit set of pieces.
_FIRST_TEAM = _ONE_COLOUR | _ONE_COLOUR << 2 * PIECES
# Each piece's neighbours in its colour's order. Where it has none, `pick` gives 0.
_FURTHER = lane_order(n - 1 if n % PIECES else ALL_PIECES for n in range(ALL_PIECES))
_NEARER = lane_order(n + 1 if (n + 1) % PIECES else ALL_PIECES for n in range(ALL_PIECES))

# Numba compiles a kernel anew for each constant, and each narrow type, that it is called with.
wide = cast(Callable[[int], int], np.int64)


class Board:
    """All that decides which moves a card allows. It is small, so searches copy it freely."""

    places: Annotated[Bytes, np.int8, SEATS, PIECES]  # Each colour's furthest piece first.
    bounces: Annotated[bool, np.bool_]
    steps_left: Annotated[int, np.int8]  # Of a seven under way, else 0.
    moved: Annotated[int, np.int8]  # The pieces that this seven has moved, as a bit set.


BOARD = record_dtype(Board)


@kernel
def around(seat: int) -> int:
    """`seat % SEATS`, without the branch that Numba spends on the sign."""
    return seat & (SEATS - 1)


@kernel
def partner_of(seat: int) -> int:
    return around(seat + 2)


@kernel
def place_of(board: Board, colour: int, piece: int) -> int:
    return wide(board.places[colour, piece])


@kernel
def on_track(place: int) -> bool:
    return (place > START) & (place < GOAL)


@kernel
def as_seen_by(viewer: int, colour: int, place: int) -> int:
    """The viewer's place for the square that is a colour's place on the track."""
    seen = place + QUARTER * (around(colour - viewer))
    return seen - TRACK * (seen > TRACK)


@kernel
def is_finished(board: Board, colour: int) -> bool:
    return bool(board.places[colour, PIECES - 1] >= GOAL)


@kernel
def has_won(board: Board, seat: int) -> bool:
    return is_finished(board, seat) and is_finished(board, partner_of(seat))


@kernel
def moving_colour(board: Board, seat: int) -> int:
    return partner_of(seat) if is_finished(board, seat) else seat


@kernel
def goal_of(board: Board, colour: int) -> int:
    """The circles that a colour has taken, as a bit set of places."""
    return set_of(load(board.places, colour * PIECES, PIECES)) & FULL_GOAL


@kernel
def walls_against(board: Board, colour: int) -> int:
    """A colour's last places before the starts that others hold, as a bit set."""
    on_start = counted_from(colour, flagged(all_places(board) == START))
    walls = 0
    for offset in range(1, SEATS):
        walls |= (on_start >> (offset * PIECES) & _ONE_COLOUR != 0) << (QUARTER * offset)
    return walls


@kernel
def all_places(board: Board) -> Lanes:
    return load(board.places, 0, ALL_PIECES)


@kernel
def counted_from(colour: int, pieces: int) -> int:
    """A bit set of all pieces, with the colours numbered clockwise from this one."""
    return (pieces << ALL_PIECES | pieces) >> (colour * PIECES) & ((1 << ALL_PIECES) - 1)


@kernel
def loose_pieces(board: Board) -> Lanes:
    """Which of all pieces stand alone on the track, where they can be hit or swapped."""
    places = all_places(board)
    is_single = (places != pick(places, _FURTHER)) & (places != pick(places, _NEARER))
    return on_track(places) & is_single


@kernel
def _turning_place(place: int, goal: int) -> int:
    return min(place + lowest_bit(goal >> (place + 1)), DEEPEST)


@kernel
def reach(board: Board, place: int, goal: int, walls: int) -> int:
    """The most steps that a piece can go forward. It can always go fewer."""
    if place == HOME:
        return 0
    if walls >> place:
        return lowest_bit(walls >> place)
    turn = _turning_place(place, goal)
    if not board.bounces or turn == place or turn < GOAL:
        return turn - place
    for behind in range(place - 1, TRACK, -1):
        if goal >> behind & 1:
            return (turn - place) + (turn - behind - 1)
    return TRACK


@kernel
def can_go_back(place: int, walls: int) -> bool:
    passed = ((1 << BACK_STEPS) - 1) << max(place, START) >> BACK_STEPS
    return (place >= START) & (place < GOAL) & (walls & passed == 0)


@kernel
def destination(place: int, steps: int, goal: int) -> int:
    """Where a legal number of steps leads, forwards or backwards."""
    if steps < 0:
        return (max(place, 1) + steps - 1) % TRACK + 1
    return min(place + steps, 2 * _turning_place(place, goal) - place - steps)


@kernel
def put(board: Board, colour: int, piece: int, place: int) -> int:
    """Sets a piece down, after its equals in its colour's order. Returns its new number."""
    while piece > 0 and board.places[colour, piece - 1] < place:
        board.places[colour, piece] = board.places[colour, piece - 1]
        piece -= 1
    while piece < PIECES - 1 and board.places[colour, piece + 1] >= place:
        board.places[colour, piece] = board.places[colour, piece + 1]
        piece += 1
    board.places[colour, piece] = place
    return piece


@kernel
def land(board: Board, colour: int, place: int) -> int:
    """Hits a lone piece of another colour there. Returns where the mover ends: home, on a pair."""
    if not on_track(place):
        return place
    for offset in range(1, SEATS):
        other = around(colour + offset)
        theirs = as_seen_by(other, colour, place)
        for piece in range(PIECES):
            if board.places[other, piece] == theirs:
                if not is_alone(board, other, piece):
                    return HOME
                put(board, other, piece, wide(HOME))
                return place
    return place


@kernel
def is_alone(board: Board, colour: int, piece: int) -> bool:
    count = 0
    for other in range(PIECES):
        count += board.places[colour, other] == board.places[colour, piece]
    return count == 1


@kernel
def lead(board: Board, seat: int) -> int:
    """A team's points less the other's. A piece has its place, and a bonus out or in the goal."""
    places = all_places(board)
    points = where(places == HOME, 0, places + where(places < GOAL, _OUT_BONUS, _GOAL_BONUS))
    of_first_team = flags_of(_FIRST_TEAM, ALL_PIECES)
    return total(where(of_first_team, points, 0 - points)) * (1 - 2 * (seat & 1))
