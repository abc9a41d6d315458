"""What the value network sees of a Klondike position. No feature names a suit or a column.

With two decks, the features of a card describe the handier of the two.
"""

from typing import Annotated

import numpy as np

from kortspil.agents.klondike.features.prospects import DELAYS, Prospects, delay_of, find_prospects
from kortspil.agents.networks.value import Features, FeatureTables
from kortspil.envs.arrays import Bytes, record_dtype
from kortspil.envs.jit.intrinsics import count_bits, stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.klondike.cards import (
    DECK,
    KINGS,
    RANKS,
    SUITS,
    card_from,
    holds,
    rank_of,
    suit_of,
)
from kortspil.envs.klondike.rules import reachable
from kortspil.envs.klondike.state import MAX_COLUMNS, MAX_TALON, UNLIMITED, State

PROSPECTS = record_dtype(Prospects)

# Where a card lies. A base is the lowest face-up card of a column.
(
    FOUNDED,
    UNSEEN,
    ONE_OFF_A_DRAW,  # In the talon, and on top of a draw once one card before it has gone.
    TWO_OFF_A_DRAW,
    REACHABLE_THIS_PASS,
    REACHABLE,
    COVERED,
    TOP,
    COVERED_BASE,
    TOP_BASE,
    COVERED_BOTTOM,  # A base with no face-down card below it.
    TOP_BOTTOM,
    PLACES,
) = range(13)
# The same more roughly: founded, unseen, out of reach, in reach, in a run, and a base.
ROUGH = np.array([0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 5])
ROUGH_PLACES = 6
ROUGH_PAIRS = ROUGH_PLACES * (ROUGH_PLACES + 1) // 2
# Where another card lies, as a talon card sees it.
_GONE, _HIDDEN, _BURIED, _OPEN, _EARLIER, _LATER, _RELATIONS = range(7)
_RELATION = np.array([_GONE, _HIDDEN] + 4 * [_EARLIER] + 3 * [_BURIED, _OPEN])
_RELATION_PAIRS = _RELATIONS * (_RELATIONS + 1) // 2

_GAPS = 4
_PARENTS = 2
DRAW_OFFSETS = 3
_TALON_PARTS = 4
_TALON_PART = 6
RANK_BANDS = np.array([0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3])
BANDS = 4
DEPTHS = 7
_RUN_LENGTHS = np.array([0, 1, 2, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4])
_LENGTHS = 5
HIDDEN_TOTALS = 22
TALON_SIZES = 25
FEW = 4

# Each kind of feature is a table, with these axes.
_tables = FeatureTables()
_CARD = _tables.new(RANKS, PLACES, _GAPS, DELAYS, _PARENTS + 1)
_PAIR = _tables.new(RANKS, ROUGH_PAIRS, ROUGH_PAIRS)
_RUN = _tables.new(_TALON_PARTS, DRAW_OFFSETS, DRAW_OFFSETS + 1, DELAYS, DELAYS + 1, DELAYS + 1)
_ORDER = _tables.new(BANDS, DRAW_OFFSETS, _TALON_PARTS, _RELATIONS, _RELATION_PAIRS)
_COLUMN = _tables.new(DEPTHS, RANKS, _LENGTHS, DELAYS)
_SUIT = _tables.new(RANKS, ROUGH_PLACES, ROUGH_PLACES, ROUGH_PLACES)
_TURNS = _tables.new(HIDDEN_TOTALS, FEW, FEW, FEW)
_ROOM = _tables.new(FEW, SUITS + 1, SUITS + 1, FEW)
_TALON = _tables.new(TALON_SIZES, FEW, FEW)
_PASSES = _tables.new(FEW, TALON_SIZES)
FEATURE_COUNT = _tables.count
_WHOLE_GAME_FEATURES = 4
MAX_ACTIVE = DECK + DECK // 2 + 2 * MAX_TALON + MAX_COLUMNS + SUITS + _WHOLE_GAME_FEATURES
_PADDED_DECK = DECK + 3 * SUITS


class Survey:
    """Where each card lies. Past the kings come cards that count as founded."""

    places: Annotated[Bytes, np.int8, _PADDED_DECK]
    talon_indices: Annotated[Bytes, np.int8, _PADDED_DECK]
    delays: Annotated[Bytes, np.int8, _PADDED_DECK]


SURVEY = record_dtype(Survey)


@kernel
def list_features(state: State, seen: int, features: Features) -> int:
    """Writes the features of a position with `seen` known talon cards, and returns how many."""
    survey, prospects = stack_array(1, SURVEY)[0], stack_array(1, PROSPECTS)[0]
    return describe(state, seen, prospects, survey, features)


@kernel
def describe(
    state: State, seen: int, prospects: Prospects, survey: Survey, features: Features
) -> int:
    """`list_features`, which here leaves its prospects and survey for further features."""
    find_prospects(state, seen, prospects)
    _survey(state, seen, prospects, survey)
    count = _add_cards(state, survey, features, 0)
    count = _add_pairs(survey, features, count)
    count = _add_talon(state, seen, survey, features, count)
    count = _add_columns(state, survey, features, count)
    count = _add_suits(state, survey, features, count)
    return _add_whole_game(state, seen, prospects, features, count)


@kernel
def unordered(first: int, second: int) -> int:
    high = max(first, second)
    return high * (high + 1) // 2 + min(first, second)


@kernel
def _survey(state: State, seen: int, prospects: Prospects, survey: Survey) -> None:
    survey.places[DECK:] = FOUNDED
    survey.talon_indices[:] = 0
    for card in range(DECK):
        survey.places[card] = FOUNDED if holds(prospects.founded, card) else UNSEEN
        survey.delays[card] = delay_of(prospects, card)
    in_reach, offset = reachable(state), 0
    for index in range(seen):
        card = state.talon[index]
        offset = offset + 1 if offset + 1 < state.draw else 0
        off_draw = REACHABLE_THIS_PASS if holds(in_reach, index) else ONE_OFF_A_DRAW + (offset == 2)
        stays_in_reach = (offset == 0) | (index == state.talon_size - 1)
        survey.places[card] = REACHABLE if stays_in_reach & holds(in_reach, index) else off_draw
        survey.talon_indices[card] = index
    for column in range(state.column_count):
        base, height = state.face_down[column], state.heights[column]
        for index in range(base, height):
            covered = COVERED if index > base else COVERED_BASE if base else COVERED_BOTTOM
            survey.places[state.columns[column, index]] = covered + (index == height - 1)


@kernel
def _add_cards(state: State, survey: Survey, features: Features, count: int) -> int:
    """Each card: rank, place, distance to its foundation, delay, and its unseen parents."""
    for card in range(DECK):
        rank, place, above = rank_of(card), survey.places[card], card + SUITS
        gap = min(max(rank - state.foundations[suit_of(card), 0], 0), _GAPS - 1)
        unseen_parents = (survey.places[above ^ 1] == UNSEEN) + (survey.places[above ^ 2] == UNSEEN)
        features[count] = _CARD[rank, place, gap, survey.delays[card], unseen_parents]
        count += place != FOUNDED
    return count


@kernel
def _add_pairs(survey: Survey, features: Features, count: int) -> int:
    """Each rank and colour: where its two cards lie, and where the two that they go on."""
    for first_suit in range(2):
        parents = 0
        for rank in range(RANKS - 1, -1, -1):
            card = card_from(rank, first_suit ^ (rank & 1))
            pair = unordered(ROUGH[survey.places[card]], ROUGH[survey.places[card ^ 3]])
            features[count] = _PAIR[rank, pair, parents]
            count += pair != 0
            parents = pair
    return count


@kernel
def _relation(survey: Survey, other: int, index: int) -> int:
    relation = int(_RELATION[survey.places[other]])
    return relation + ((relation == _EARLIER) & int(survey.talon_indices[other] > index))


@kernel
def _add_talon(state: State, seen: int, survey: Survey, features: Features, count: int) -> int:
    """Each talon card: how it falls in the draws, with the next two; and what it waits for."""
    next_delay, after_next = DELAYS, DELAYS
    for index in range(seen - 1, -1, -1):
        card = state.talon[index]
        part, delay = min(index // _TALON_PART, _TALON_PARTS - 1), survey.delays[card]
        offset = draw_offset(state, index + 1)
        offset_now = draw_offset(state, index + 1 - state.waste_size)
        features[count] = _RUN[part, offset, offset_now, delay, next_delay, after_next]
        next_delay, after_next = delay, next_delay

        above = card + SUITS
        below = _relation(survey, card - SUITS, index)  # For an ace, this wraps to a founded card.
        parents = unordered(
            _relation(survey, above ^ 1, index), _relation(survey, above ^ 2, index)
        )
        features[count + 1] = _ORDER[RANK_BANDS[rank_of(card)], offset, part, below, parents]
        count += 2
    return count


@kernel
def draw_offset(state: State, distance: int) -> int:
    """How far past the top of a draw a card lies, or `DRAW_OFFSETS` if it is drawn already."""
    if distance < 0:
        return DRAW_OFFSETS
    return distance % DRAW_OFFSETS if state.draw == DRAW_OFFSETS else distance & (state.draw - 1)


@kernel
def _add_columns(state: State, survey: Survey, features: Features, count: int) -> int:
    """Each column: its face-down cards, its base's rank and delay, and the length of its run."""
    for column in range(state.column_count):
        depth = state.face_down[column]
        length = state.heights[column] - depth
        base = state.columns[column, depth]
        rank, delay = (rank_of(base), int(survey.delays[base])) if length else (0, 0)
        features[count + column] = _COLUMN[
            min(depth, DEPTHS - 1), rank, _RUN_LENGTHS[length], delay
        ]
    return count + state.column_count


@kernel
def _add_suits(state: State, survey: Survey, features: Features, count: int) -> int:
    """Each foundation: its height, and where its next three cards lie."""
    for suit in range(SUITS):
        height = min(state.foundations[suit, 0], RANKS - 1)
        cards = survey.places[card_from(height, suit) :: SUITS]
        features[count + suit] = _SUIT[height, ROUGH[cards[0]], ROUGH[cards[1]], ROUGH[cards[2]]]
    return count + SUITS


@kernel
def few(cards: int) -> int:
    return min(count_bits(cards), FEW - 1)


@kernel
def _add_whole_game(
    state: State, seen: int, prospects: Prospects, features: Features, count: int
) -> int:
    hidden, empty, turning, bases, deep_bases = 0, 0, 0, 0, 0
    for column in range(state.column_count):
        depth = state.face_down[column]
        hidden += depth
        empty += state.heights[column] == 0
        turning += depth > 0
        if state.runs[column]:
            bases |= 1 << state.columns[column, depth]
            deep_bases |= (depth > 0) << state.columns[column, depth]
    now, soon, later = prospects.movable[0], prospects.movable[1], prospects.movable[2]
    turns = few(deep_bases & now), few(deep_bases & soon & ~now), few(deep_bases & later & ~soon)
    features[count] = _TURNS[min(hidden, HIDDEN_TOTALS - 1)][turns]

    placed, waiting = count_bits(KINGS & bases & ~deep_bases), count_bits(KINGS & deep_bases)
    features[count + 1] = _ROOM[min(empty, FEW - 1), placed, waiting, min(turning // 2, FEW - 1)]

    size = min(state.talon_size, TALON_SIZES - 1)
    stuck = min(count_bits(prospects.talon & ~later) // 3, FEW - 1)
    features[count + 2] = _TALON[size, few(prospects.in_reach & now), stuck]

    passes = 0 if state.max_passes == UNLIMITED else state.max_passes - state.pass_number + 1
    undrawn = min(state.talon_size - state.waste_size, TALON_SIZES - 1)
    features[count + 3] = _PASSES[min(passes, FEW - 1), undrawn]
    return count + _WHOLE_GAME_FEATURES - (passes == 0)
