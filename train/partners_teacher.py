"""Partners' teacher: TD(λ) at a table, and rollouts that compare a choice with a rival."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.agents.afterstate import MASTER_KIND, Decisions
from kortspil.agents.partners.knowledge import KNOWLEDGE, gather_knowledge, list_choices
from kortspil.agents.partners.master import MasterNetworkAgent
from kortspil.agents.partners.master_features import MAX_ACTIVE
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME
from kortspil.agents.partners.rollouts import roll_out, weigh_all
from kortspil.agents.partners.value import Evaluator, weigh
from kortspil.agents.value_fitting import Lessons, blank_lessons, gather_lessons
from kortspil.agents.value_network import Network, to_weights
from kortspil.envs.arrays import Array, Flags, Floats, Ints
from kortspil.envs.chance import derive, uniform
from kortspil.envs.intrinsics import stack_array
from kortspil.envs.kernel import kernel
from kortspil.envs.partners.board import wide
from kortspil.envs.partners.state import EXCHANGE, PLAY, STATE
from kortspil.settings import Settings
from kortspil.train.returns import lambda_returns, play_turn, win_rate_in, with_targets
from kortspil.train.search_learner import Round
from kortspil.train.task import Task
from kortspil.train.value_learner import Share

_NO_RIVAL = -1
_A_CHOICE = 2  # With fewer, the move is forced.
_KEYS = 1 << 62


class PartnersTeacherOptions(Settings):
    key_noun = "option of Partners' teacher"

    trace_decay: Share = 0.8  # λ
    discount: Share = 0.999  # Below 1, a late win is worth less, so self-play does not stall.
    moves_per_round: Annotated[int, Field(ge=2, le=4096)] = 128  # In each game.
    comparisons: Share = 1.0  # The share of self-play's positions in which it looks for a rival,
    mixed_comparisons: Share = 0.15  # and of those with other agents, which cost twice as much.
    margin: Annotated[float, Field(gt=0, le=1)] = 0.03  # How far behind a rival may be.


class _Comparisons(NamedTuple):
    """One line for each position of a turn."""

    lessons: Lessons  # A target is minus the rival's verdict, until the choice's is added.
    rows: Ints  # As `act_batch` numbers them.
    verdicts: Floats  # The choice's, or NaN where the game itself is its rollout.


class PartnersTeacher:
    """A step is one of its own decisions.

    A choice and its rival are rolled out with the same hidden cards, to the seat's next turn. So
    most luck cancels, and the network spends itself on the differences that decide its moves.
    """

    def __init__(self, task: Task, network: Network, **options: Any) -> None:
        self._options = PartnersTeacherOptions.parse(options)
        self._network = network
        weights = to_weights(network, np.zeros(len(network.embedding), bool))
        self._agent = MasterNetworkAgent(task.spec, task.seed, task.model(MASTER_KIND, weights))
        self._table = task.table(self._agent)
        self._rng = np.random.default_rng(task.seed)

    def teach(self) -> Round:
        options, table, before = self._options, self._table, self._table.decisions
        self._agent.follow(self._network)
        turns, compared = [], []
        for _ in range(options.moves_per_round):
            compared.append(self._compare())
            turns.append(play_turn(self._agent, table))
        returns = lambda_returns(turns, table, options.discount, options.trace_decay)
        parts = [_lessons_of(*each) for each in with_targets(turns, returns)]
        played = lambda_returns(turns, table, discount=1, trace_decay=0)
        for (lessons, rows, verdicts), later in zip(compared, played, strict=True):
            lessons.targets[:] += np.where(np.isnan(verdicts), later[rows], verdicts)
            parts.append(lessons)
        known = [(each, np.flatnonzero(~np.isnan(each.targets))) for each in parts]
        return Round(gather_lessons(known), table.decisions - before, win_rate_in(turns))

    def _compare(self) -> _Comparisons:
        options, games, is_self_play = self._options, self._table.games, self._table.is_self_play
        shares = np.where(is_self_play, options.comparisons, options.mixed_comparisons)
        rows = np.flatnonzero(self._rng.random(games.size) < shares)
        lessons = blank_lessons(len(rows), 2 * MAX_ACTIVE)
        verdicts = np.full(len(rows), np.nan, np.float32)
        states, key = games.states[rows], int(self._rng.integers(_KEYS))
        states["sign_counts"] = 0  # The network knows nothing of signs.
        evaluator = self._agent.evaluator
        _compare(evaluator, states, is_self_play[rows], options.margin, key, lessons, verdicts)
        return _Comparisons(lessons, rows * games.spec.seats + games.turns[rows], verdicts)


def _lessons_of(decisions: Decisions, targets: Floats) -> Lessons:
    return Lessons(decisions.features, decisions.counts, targets, np.zeros_like(decisions.counts))


@kernel
def _compare(
    evaluator: Evaluator,
    states: Array,
    is_self_play: Flags,
    margin: float,
    key: int,
    lessons: Lessons,
    verdicts: Floats,
) -> None:
    """Fills the lines of the states in which the best choice has a rival."""
    choices, values = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MOST_OUTCOMES, np.float64)
    knowledge, world = stack_array(1, KNOWLEDGE)[0], stack_array(1, STATE)
    for line, state in enumerate(states):
        seat = state.turn
        count = list_choices(state, seat, choices) if state.phase in (EXCHANGE, PLAY) else 0
        if count < _A_CHOICE:
            continue
        best = weigh_all(evaluator, state, seat, choices[:count], values)
        rival = _draw_rival(values[:count], values[best], margin, derive(key, line))
        if rival == _NO_RIVAL or values[best] == 1:
            continue
        gather_knowledge(state, seat, knowledge)
        _, count = weigh(evaluator, knowledge, choices[best], lessons.features[line])
        _, rival_count = weigh(evaluator, knowledge, choices[rival], lessons.features[line][count:])
        lessons.counts[line], lessons.rival_counts[line] = count, rival_count
        world[0] = state
        lessons.targets[line] = -roll_out(evaluator, world[0], seat, choices[rival], wide(1))
        if not is_self_play[line]:
            verdicts[line] = roll_out(evaluator, state, seat, choices[best], wide(1))


@kernel
def _draw_rival(values: Array, best: float, margin: float, key: int) -> int:
    """One of the other choices, the likelier the nearer it is. Equal values mean equal boards."""
    rival, highest = _NO_RIVAL, best
    for index, value in enumerate(values):
        drawn = value + margin * uniform(key, index)
        if value < best and drawn > highest:
            rival, highest = index, drawn
    return rival
