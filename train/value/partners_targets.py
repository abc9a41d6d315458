"""Partners' targets for `search`: TD(λ), and counterfactual rollouts of an alternative action."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.agents.arena import Arena
from kortspil.agents.networks.afterstate import AfterstateAgent
from kortspil.agents.networks.value import Network
from kortspil.agents.partners.expert import weigh_all
from kortspil.agents.partners.features.master import MAX_ACTIVE
from kortspil.agents.partners.knowledge import KNOWLEDGE, gather_knowledge, list_choices
from kortspil.agents.partners.master import MasterNetworkAgent
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME, credit
from kortspil.agents.partners.value import Evaluator, weigh
from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.envs.core.games import Games
from kortspil.envs.core.rng import derive, uniform
from kortspil.envs.core.spec import TEAMS, TRUNCATED, WON
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.actions import ACTIONS
from kortspil.envs.partners.state import EXCHANGE, PLAY
from kortspil.settings import Share
from kortspil.train.task import Table, Task
from kortspil.train.value.targets import (
    Samples,
    TdOptions,
    TdTargets,
    Turn,
    blank_samples,
    gather_samples,
    lambda_returns,
    untrained,
)

_NO_ACTION = -1
_A_CHOICE = 2  # With fewer, the move is forced.
_KEYS = 1 << 62


class PartnersTargetOptions(TdOptions):
    key_noun = "option of Partners' teacher"

    trace_decay: Share = 0.8
    discount: Share = 0.999
    comparisons: Share = 1.0  # The share of its positions in which it looks for an alternative.
    margin: Annotated[float, Field(gt=0, le=1)] = 0.03  # How far behind that may be.


class Counterfactuals(NamedTuple):
    """Copies of games, each with the action that its seat to move is to play instead."""

    games: Games
    seating: Ints
    actions: Ints


class _Comparisons(NamedTuple):
    """The positions of one turn in which the chosen action has an alternative."""

    samples: Samples  # Without their targets.
    rows: Ints  # As `act_batch` numbers them.
    alternatives: Counterfactuals


class PartnersTargets(TdTargets):
    """Also plays an alternative action on with the same hidden cards, to the seat's next turn.

    Most luck then cancels, and the network spends itself on the differences that decide its moves.
    """

    agent: MasterNetworkAgent
    options: PartnersTargetOptions

    def __init__(self, task: Task, network: Network, **options: Any) -> None:
        agent = untrained(MasterNetworkAgent, task, network)
        super().__init__(task, network, PartnersTargetOptions.parse(options), agent)
        self._rng = np.random.default_rng(task.seed)
        self._compared: list[_Comparisons] = []  # For each turn of this round.

    def play_turn(self) -> Turn:
        self._compared.append(self._find_alternatives())
        return super().play_turn()

    def samples_of(self, turns: Sequence[Turn]) -> list[Samples]:
        """The game shows what the chosen action leads to, and a rollout what the other does."""
        compared, self._compared = self._compared, []
        played = lambda_returns(turns, self.table, discount=1, trace_decay=0)
        chosen = [later[each.rows] for each, later in zip(compared, played, strict=True)]
        others = next_values(self.table, self.agent, [each.alternatives for each in compared])
        samples = gather_samples([(each.samples, np.arange(len(each.rows))) for each in compared])
        samples.targets[:] = np.concatenate(chosen) - others
        return [*super().samples_of(turns), samples]

    def _find_alternatives(self) -> _Comparisons:
        options, games, rows = self.options, self.table.games, self.table.rows_to_decide
        rows = rows[self._rng.random(len(rows)) < options.comparisons]
        samples, actions = blank_samples(len(rows), 2 * MAX_ACTIVE), np.full(len(rows), _NO_ACTION)
        key = int(self._rng.integers(_KEYS))
        _pair_up(self.agent.evaluator, games.states[rows], options.margin, key, samples, actions)
        found = np.flatnonzero(actions != _NO_ACTION)
        rows, alternatives = rows[found], counterfactuals(self.table, rows[found], actions[found])
        seats = rows * games.spec.seats + games.turns[rows]
        return _Comparisons(gather_samples([(samples, found)]), seats, alternatives)


def counterfactuals(table: Table, rows: Ints, actions: Ints) -> Counterfactuals:
    return Counterfactuals(table.games.copy_of(rows), table.arena.seating[rows], actions)


def next_values(table: Table, agent: AfterstateAgent, parts: Sequence[Counterfactuals]) -> Floats:
    """For each copy, the value that the agent sees at that seat's next turn, or the result.

    It is NaN if the game is truncated first. An agent with memory enters a copy without any.
    """
    arena, rows = _arena_for(table, parts)
    games, seat_count = arena.games, arena.games.spec.seats
    seats, values = games.turns.copy(), np.full(games.size, np.nan, np.float32)
    games.step(rows, np.concatenate([part.actions for part in parts]))
    waiting = rows
    while len(waiting):
        agent.journal = []
        waiting = arena.play_round(waiting)
        for decided, decisions in agent.journal:
            played, movers = np.divmod(decided, seat_count)
            is_back = (movers == seats[played]) & (decisions.counts > 0)
            values[played[is_back]] = decisions.best[is_back]
        waiting = waiting[np.isnan(values[waiting])]
    ended = rows[np.isnan(values[rows]) & (games.outcomes[rows] != TRUNCATED)]
    values[ended] = games.outcomes[ended] == WON + seats[ended] % TEAMS
    return values[rows]


def _arena_for(table: Table, parts: Sequence[Counterfactuals]) -> tuple[Arena, Ints]:
    """The copies get the rows after the table's, since players tell games apart by their rows."""
    ends = np.cumsum([table.games.size, *(part.games.size for part in parts)])
    games = table.games.copy_of(np.zeros(ends[-1], np.int64))
    for part, start, end in zip(parts, ends, ends[1:], strict=False):
        games.restore(games.rows[start:end], part.games)
    arena, rows = Arena(games, table.arena.players, table.arena.labels), games.rows[ends[0] :]
    arena.seat(rows, np.concatenate([part.seating for part in parts]))
    return arena, rows


@kernel
def _pair_up(
    evaluator: Evaluator, states: Array, margin: float, key: int, samples: Samples, actions: Ints
) -> None:
    """Where the best choice has an alternative, writes the features of both, and its action."""
    choices, values = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MOST_OUTCOMES, np.float32)
    knowledge, scores = stack_array(1, KNOWLEDGE)[0], stack_array(ACTIONS, np.float32)
    for line, state in enumerate(states):
        seat = state.turn
        count = list_choices(state, seat, choices) if state.phase in (EXCHANGE, PLAY) else 0
        if count < _A_CHOICE:
            continue
        best = weigh_all(evaluator, state, seat, choices[:count], values)
        scores[:] = -np.inf
        for index in range(count):
            credit(choices[index], values[index], scores)
        action = _draw_alternative(scores, values[best], margin, derive(key, line))
        if action == _NO_ACTION or values[best] == 1:
            continue
        other = 0
        while values[other] != scores[action]:  # A seven goes on in the best way, as in a game.
            other += 1
        gather_knowledge(state, seat, knowledge)
        _, count = weigh(evaluator, state, knowledge, choices[best], samples.features[line])
        _, other_count = weigh(
            evaluator, state, knowledge, choices[other], samples.features[line][count:]
        )
        samples.counts[line], samples.alternative_counts[line], actions[line] = (
            count,
            other_count,
            action,
        )


@kernel
def _draw_alternative(values: Array, best: float, margin: float, key: int) -> int:
    """One of the other actions, the likelier the nearer it is. Equal values mean equal boards."""
    chosen, highest = _NO_ACTION, best
    for index, value in enumerate(values):
        drawn = value + margin * uniform(key, index)
        if value < best and drawn > highest:
            chosen, highest = index, drawn
    return chosen
