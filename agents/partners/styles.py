"""What `heuristic` cares about, in points. The numbers were tuned in games against itself."""

from typing import NamedTuple

import numpy as np

from kortspil.envs.arrays import Array
from kortspil.errors import InputError, unknown


class Style(NamedTuple):
    # A piece.
    out: float = 39.0  # For having left home.
    step: float = 1.4  # For each step along the track.
    late_step: float = 1.3  # More for each step in the last quarter.
    short_way: float = 19.0  # On 0 to 4, from where `-4` leads to the goal's door.
    in_goal: float = 150.0
    settled: float = 79.0  # More if no free circle lies beyond it.
    # A colour.
    wall: float = 24.0
    pair: float = 2.0
    can_move: float = 16.0  # Any piece on the start or the track, without which hands are folded.
    has_choice: float = 5.0  # A second one.
    walled_in: float = 31.0  # Lost for each piece just before a wall,
    wall_ahead: float = 12.0  # and for each with a wall anywhere ahead.
    stuck: float = 5.0  # Lost for each unknown card in a hand that has hardly a move.
    goal_shut: float = 5.0  # Lost if a piece on the first circle keeps the others out.
    finished: float = 18.0
    # Shares of a piece's worth.
    rivalry: float = 1.9  # What the other team's points count.
    caution: float = 0.55  # Lost at the chance of a hit.
    lasting_caution: float = 0.09  # Lost in an opponent's reach, whatever cards are held now.
    menace: float = 0.3  # Won at the chance of hitting.
    swap_fear: float = 0.2  # Lost at the chance of a swap, for the furthest lone piece.
    route: float = 0.4  # Of the gain in settling a piece, if the known cards can.
    longer_route: float = 0.45  # What remains of that for each further card.
    # A card in the hand, for what it could do now.
    unusable: float = -7.0
    leaps: float = 25.0
    short_cut: float = 16.0  # More, if that leap is four back from the start.
    great_swap: float = 6.0  # More, if that leap is a swap that gains most of a lap.
    hits: float = 11.0
    enters: float = 11.0
    fold: float = 8.0  # Lost for each card if none can be played.
    lifeline: float = 13.0  # A start card, where no piece can move without one.
    keep_start: float = 9.0
    keep_seven: float = 11.0
    keep_swap: float = 11.0
    keep_back_four: float = -7.0
    partner_cards: float = 1.4  # What the partner's known cards count beside one's own.


_BALANCED = Style()
STYLES = {
    "balanced": _BALANCED,
    "cautious": _BALANCED._replace(caution=1.8, lasting_caution=0.4, swap_fear=0.8, pair=25.0),
    "aggressive": _BALANCED._replace(rivalry=5.0, menace=1.0, hits=40.0, caution=0.2),
    "runner": _BALANCED._replace(rivalry=0.2, wall=0.0, pair=0.0, menace=0.0, caution=0.2),
    "blocker": _BALANCED._replace(wall=120.0, wall_ahead=30.0),
    "selfish": _BALANCED._replace(partner_cards=0.0),
}

STYLE = np.dtype([(name, np.float64) for name in Style._fields], align=True)


def style_record(style: str | Style) -> Array:
    """An array of one `STYLE`, as kernels take it."""
    if isinstance(style, str) and style not in STYLES:
        raise InputError(unknown("style", style, STYLES))
    return np.array([tuple(STYLES[style] if isinstance(style, str) else style)], STYLE)
