"""`heuristic`: written rules that play like a careful person. `Style` holds their weights."""

from typing import NamedTuple

import numpy as np

from kortspil.agents.partners.knowledge import (
    KNOWLEDGE,
    MOST_KNOWN,
    Knowledge,
    chance_of_holding,
    gather_knowledge,
    list_choices,
    spend_card,
)
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME, credit
from kortspil.agents.partners.scoring import ScoringAgent
from kortspil.agents.partners.tactics import (
    ENTERS,
    HARMFUL,
    HITS,
    LEAPS,
    MERITS,
    SURVEY,
    UNUSABLE,
    Survey,
    cards_that_hit,
    cards_to_settle,
    is_exposed,
    merit_of,
    plan_routes,
    sort_moves,
    take_survey,
)
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of
from kortspil.envs.core.spec import TEAMS, Spec
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.board import (
    BACK_STEPS,
    GOAL,
    HOME,
    PIECES,
    QUARTER,
    SEATS,
    START,
    TRACK,
    Board,
    around,
    has_won,
    is_finished,
    moving_colour,
    place_of,
    wide,
)
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import BACK_FOUR, EXCHANGE, SEVEN, START_CARDS, SWAP, State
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


_WIN = 10_000.0
_SHORT_MOVE = 7
_ROUTES = MOST_KNOWN + 1


class HeuristicAgent(ScoringAgent):
    """Plays the move after which the board, and the cards that it knows of, are worth most."""

    def __init__(self, spec: Spec, seed: int | None = None, style: str = "balanced") -> None:
        super().__init__(spec, seed)
        if style not in STYLES:
            raise InputError(unknown("style", style, STYLES))
        self.style = STYLES[style]

    def rate(self, observations: Bytes, keys: Ints, scores: Floats) -> None:
        _rate_each(observations, copy_of(self.blank), style_record(self.style), scores)


@kernel
def _rate_each(observations: Bytes, scratch: Array, styles: Array, scores: Floats) -> None:
    state: State = scratch[0]
    choices, knowledge = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(1, KNOWLEDGE)[0]
    for line in range(len(observations)):
        seat = read_known(observations[line], state)
        gather_knowledge(state, seat, knowledge)
        count = list_choices(state, seat, choices)
        rate_choices(choices[:count], knowledge, styles[0], scores[line])


@kernel
def rate_choices(choices: Array, knowledge: Knowledge, style: Style, scores: Floats) -> None:
    after = stack_array(1, KNOWLEDGE)
    for choice in choices:
        after[0] = knowledge
        spend_card(after[0], choice)
        credit(choice, _score_board(choice.board, after[0], style), scores)


@kernel
def _score_board(board: Board, knowledge: Knowledge, style: Style) -> float:
    seat = knowledge.seat
    if has_won(board, seat):
        return _WIN
    survey: Survey = stack_array(1, SURVEY)[0]
    take_survey(board, survey)
    points = 0.0
    for colour in range(SEATS):
        standing = _standing(board, survey, colour, style)
        standing -= _stuck(survey, knowledge, colour, style)
        danger = _danger(board, survey, knowledge, colour, style)
        if (colour - seat) % TEAMS:
            points += style.menace * danger - style.rivalry * standing
        else:
            weight = 1.0 if colour == seat else style.partner_cards
            points += standing - danger + weight * _hand(board, survey, knowledge, colour, style)
    return points


@kernel
def _worth(survey: Survey, colour: int, place: int, style: Style) -> float:
    if place == HOME:
        return 0.0
    if place >= GOAL:
        return style.in_goal + (style.settled if place > survey.target[colour] else place - GOAL)
    points = style.out + style.step * place + style.late_step * max(place - (TRACK - QUARTER), 0)
    return points + style.short_way * (place <= BACK_STEPS)


@kernel
def _standing(board: Board, survey: Survey, colour: int, style: Style) -> float:
    points, holds_start = 0.0, False
    for piece in range(PIECES):
        place = place_of(board, colour, piece)
        points += _worth(survey, colour, place, style)
        holds_start |= place == START
        if place != HOME and survey.walls[colour] >> place:
            is_close = survey.reach[colour, piece] < _SHORT_MOVE
            points -= style.wall_ahead + style.walled_in * is_close
    if is_finished(board, colour):
        return points + style.finished + style.can_move
    points += style.wall * holds_start + style.pair * (survey.paired[colour] != 0)
    points += style.can_move * (survey.running[colour] > 0)
    points += style.has_choice * (survey.running[colour] > 1)
    return float(points - style.goal_shut * (survey.goal[colour] >> GOAL & 1))


@kernel
def _stuck(survey: Survey, knowledge: Knowledge, seat: int, style: Style) -> float:
    """What a seat stands to lose by folding cards that are not known."""
    for piece in range(PIECES):
        if survey.reach[seat, piece] >= _SHORT_MOVE or survey.target[seat] < GOAL:
            return 0.0
    return style.stuck * wide(knowledge.hand_sizes[seat] - knowledge.known_count[seat])


@kernel
def _danger(board: Board, survey: Survey, knowledge: Knowledge, colour: int, style: Style) -> float:
    """The points that a colour stands to lose by hits and swaps."""
    loss = furthest = 0.0
    hunters = around(colour + 1), around(colour - 1)
    for piece in range(PIECES):
        place = place_of(board, colour, piece)
        if is_exposed(survey, colour, place):
            worth, risk = _worth(survey, colour, place, style), 0.0
            for hunter in hunters:
                cards = cards_that_hit(board, survey, hunter, colour, place)
                if cards:
                    risk += style.caution * chance_of_holding(knowledge, hunter, cards)
                    risk += style.lasting_caution
            loss += worth * risk
            furthest = max(furthest, worth - style.out)
    for hunter in hunters:
        swap_chance = chance_of_holding(knowledge, hunter, wide(1 << SWAP))
        loss += style.swap_fear * furthest * swap_chance
    return loss


@kernel
def _hand(board: Board, survey: Survey, knowledge: Knowledge, seat: int, style: Style) -> float:
    """What a seat's known cards promise."""
    count, colour = wide(knowledge.known_count[seat]), moving_colour(board, seat)
    if not count:
        return 0.0
    moves = stack_array(MERITS, np.int64)
    sort_moves(board, survey, colour, moves)
    points, playable, outs = 0.0, False, 0
    for index in range(count):
        card = wide(knowledge.known[seat, index])
        merit = merit_of(survey, colour, moves, card)
        playable |= merit != UNUSABLE
        outs += card < START_CARDS
        is_spare = card < START_CARDS and merit == LEAPS and outs > survey.at_home[colour]
        points += 0.0 if is_spare else _card(card, merit, style)
    if not playable and count == knowledge.hand_sizes[seat] and knowledge.phase != EXCHANGE:
        return -style.fold * count
    if outs and survey.at_home[colour] and not survey.running[colour]:
        points += style.lifeline
    return points + _best_route(board, survey, knowledge, seat, style)


@kernel
def _card(card: int, merit: int, style: Style) -> float:
    points = style.keep_seven * (card == SEVEN) + style.keep_swap * (card == SWAP)
    points += style.keep_start * (card < START_CARDS)
    if card == SWAP and merit == HITS:
        return points + style.leaps + style.great_swap
    if card == BACK_FOUR:
        points += style.keep_back_four + style.short_cut * (merit == LEAPS)
    if merit <= HARMFUL:
        return points + style.unusable * (merit == UNUSABLE)
    points += style.leaps * (merit == LEAPS)
    return points + style.hits * (merit == HITS) + style.enters * (merit >= ENTERS)


@kernel
def _best_route(
    board: Board, survey: Survey, knowledge: Knowledge, seat: int, style: Style
) -> float:
    colour, routes = moving_colour(board, seat), stack_array(_ROUTES, np.int64)
    plan_routes(survey, knowledge, seat, colour, routes)
    best = 0.0
    for piece in range(PIECES):
        place = place_of(board, colour, piece)
        cards = cards_to_settle(routes, place)
        if cards:
            gain = style.in_goal + style.settled - _worth(survey, colour, place, style)
            best = max(best, gain * style.route * style.longer_route ** (cards - 1))
    return best
