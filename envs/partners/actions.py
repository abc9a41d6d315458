"""The numbering of actions.

Pieces are numbered from the furthest on, and colours clockwise from the seat that acts, so an
action means the same in every seat.
"""

from itertools import combinations

import numpy as np

from kortspil.envs.partners.board import ALL_PIECES as ALL_PIECES
from kortspil.envs.partners.board import BACK_STEPS, PIECES
from kortspil.envs.partners.cards import CARD_NAMES, CARDS, SEVEN, START_CARDS, SWAP

SEVEN_STEPS = 7

_STEPS_OF_CARD = {
    "start/8": [8],
    "start/13": [13],
    "1/14": [1, 14],
    **{str(steps): [steps] for steps in (2, 3, 5, 6, 9, 10, 12, -BACK_STEPS)},
    "7": list(range(1, SEVEN_STEPS + 1)),
}
# A use is a card with one of the numbers of steps that it allows.
USES = [(CARD_NAMES.index(name), n) for name, steps in _STEPS_OF_CARD.items() for n in steps]
_SWAPS = list(combinations(range(ALL_PIECES), 2))

FIRST_OUT = CARDS  # The actions below it give the card of their number.
FIRST_STEP = FIRST_OUT + START_CARDS  # From here, use × PIECES + piece.
FIRST_SWAP = FIRST_STEP + len(USES) * PIECES
ACTIONS = FIRST_SWAP + len(_SWAPS)

# A game with signs has these actions too. The tables below leave them out.
FIRST_SIGN, SIGNS = ACTIONS, 14

_TABLE = [
    *((card, 0, 0, 0) for card in range(CARDS)),
    *((card, 0, PIECES - 1, 0) for card in range(START_CARDS)),
    *((card, steps, piece, 0) for card, steps in USES for piece in range(PIECES)),
    *((SWAP, 0, piece, other) for piece, other in _SWAPS),
]
# By action. A swap's pieces are numbered colour × PIECES + piece.
CARD_OF, STEPS_OF, PIECE_OF, OTHER_PIECE_OF = np.array(_TABLE, np.int64).T.copy()

# A card's uses on the furthest piece are range(STEP_ACTIONS[card], STEP_ACTIONS[card + 1], PIECES).
STEP_ACTIONS = FIRST_STEP + np.searchsorted(CARD_OF[FIRST_STEP:FIRST_SWAP], range(CARDS + 1))
FIRST_SEVEN = int(STEP_ACTIONS[SEVEN])

SWAP_ACTIONS = np.zeros((ALL_PIECES, ALL_PIECES), np.int64)  # By the lower and the higher piece.
SWAP_ACTIONS[PIECE_OF[FIRST_SWAP:], OTHER_PIECE_OF[FIRST_SWAP:]] = range(FIRST_SWAP, ACTIONS)
