"""One deal, written in every format that is read."""

import json
import re

from kortspil.envs.klondike.cards import RANK_NAMES, SUIT_NAMES
from tests.solver.helpers import dealt

DEAL = dealt(0)
_COLUMNS, _STOCK = DEAL["tableau"], DEAL["stock"]


def _pysol():
    columns = ["".join(f"<{card}> " for card in column[:-1]) + column[-1] for column in _COLUMNS]
    return "\n".join(["Talon: " + " ".join(_STOCK), *columns, ""])


def _klondike_solver():
    cards = [column[row] for row in range(7) for column in _COLUMNS[row:]] + _STOCK
    return "".join(f"{RANK_NAMES.index(r) + 1:02}{SUIT_NAMES.index(s) + 1}" for r, s in cards)


def _printed_board():
    talon, *columns = _pysol().splitlines()
    headings = ["Foundations: H-0 C-0 D-0 S-0", talon.replace(":", ": ==>") + " <=="]
    verdict = "Minimal solution in 98 moves. Took 412 ms."
    return "\n".join([*headings, *(f": {column}" for column in columns), "", verdict, ""])


def _with_numbered_ranks(text):
    return re.sub(r'"([ATJQK])', lambda found: f'"{RANK_NAMES.index(found[1]) + 1}', text)


def _solvitaire():
    piles = [[rank + suit.lower() for rank, suit in pile[:-1]] + pile[-1:] for pile in _COLUMNS]
    return json.dumps({"tableau piles": piles, "stock": _STOCK[::-1], "waste": []})


TEXTS = {
    "json": json.dumps({"tableau": _COLUMNS, "stock": _STOCK}, indent=2),
    "json list": json.dumps([DEAL], indent=1),
    "json line": json.dumps(DEAL) + "\n",
    "pysol": _pysol(),
    "klondike-solver": _klondike_solver() + "\n",
    "klondike-solver, wrapped": _klondike_solver()[:84] + "\n" + _klondike_solver()[84:],
    "klondike-solver, printed": _printed_board(),
    "solvitaire": _solvitaire() + "\n",
    "solvitaire, numbered": _with_numbered_ranks(_solvitaire()),
}
