"""Partners as text. Places are counted from each owner's side, as in moves."""

from collections import Counter

from kortspil.envs.partners.board import GOAL, HOME, QUARTER, SEATS, START, on_track
from kortspil.envs.partners.view import NAMES, Piece, View

_RECENT = 4
_CELL = 3


def text(view: View) -> str:
    lines = [*_track(view), "", f"{'Seat':11}{'Places':29}Hand"]
    lines += [_seat(view, seat) for seat in range(SEATS)]
    for name, signs in zip(NAMES, view.signs, strict=True):
        if signs:
            lines.append(f"{name} signs {' '.join(map(str, signs))}.")
    gifts = [
        f"{verb} {card}" for verb, card in (("gave", view.given), ("got", view.received)) if card
    ]
    if gifts:
        lines.append(f"{NAMES[view.seat]} {' and '.join(gifts)}.")
    if view.history:
        lines += ["", "Latest moves, by the squares above:"]
    for move in reversed(view.history[:_RECENT]):
        lines.append(f"  {NAMES[move.seat]} {f'plays {move.words}' if move.card else 'folds'}")
    return "\n".join([*lines, "", view.ending or _course(view)])


def _track(view: View) -> list[str]:
    """A quarter to a line, behind its start. A piece is its colour's initial, and `R2` is two."""
    pieces = [Piece(colour, place) for colour, own in enumerate(view.places) for place in own]
    stacks = Counter(piece for piece in pieces if on_track(piece.place))
    cells = {piece.square: _stack(piece.colour, count) for piece, count in stacks.items()}
    lines = []
    for seat, name in enumerate(NAMES):
        squares = range(seat * QUARTER + 1, (seat + 1) * QUARTER + 1)
        start = _stack(seat, view.places[seat].count(START))
        track = "".join(cells.get(square, ".").ljust(_CELL) for square in squares)
        lines.append(f"{name + ' start':13}[{start:2}] {squares[0]:3}  {track}{squares[-1]}")
    return lines


def _stack(colour: int, count: int) -> str:
    return {0: "", 1: NAMES[colour][0]}.get(count, f"{NAMES[colour][0]}{count}")


def _seat(view: View, seat: int) -> str:
    own = view.places[seat]
    places = ["home" if place == HOME else str(place) for place in own if place < GOAL]
    if goal := [str(place) for place in own if place >= GOAL]:
        places.append(f"[goal {' '.join(goal)}]")
    hand = " ".join(card or "?" for card in view.hands[seat])
    hand = hand or ("folded" if view.has_folded(seat) else "empty")
    return f"{seat} {NAMES[seat]:9}{' '.join(places):29}{hand}"


def _course(view: View) -> str:
    tasks = {
        "signs": f"to show a sign, with {view.signs_left[view.turn]} left",
        "exchange": "to give a card",
        "seven": f"to use the last {view.steps_left} of a seven",
    }
    return f"{NAMES[view.dealer]} dealt. {NAMES[view.turn]} is {tasks.get(view.phase, 'to play')}."
