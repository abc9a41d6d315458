"""`expert`: the network of `value`, with rollouts over hidden hands that are drawn at random."""

from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.agents.model import Model
from kortspil.agents.networks.afterstate import Decisions
from kortspil.agents.partners.features.master import MAX_ACTIVE
from kortspil.agents.partners.knowledge import KNOWLEDGE, gather_knowledge, list_choices
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME, Outcome, credit
from kortspil.agents.partners.scoring import best_actions
from kortspil.agents.partners.value import Evaluator, ValueAgent, first_action, keep_allowed, weigh
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of
from kortspil.envs.core.rng import derive
from kortspil.envs.core.spec import TEAMS, Spec
from kortspil.envs.core.threads import share_out
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.actions import ACTIONS
from kortspil.envs.partners.board import has_won
from kortspil.envs.partners.rules import advance, end_move, play
from kortspil.envs.partners.sampling import deal_unseen, read_known
from kortspil.envs.partners.state import MID_SEVEN, STATE, State

_LONGEST_SHORTLIST = 8
_A_HAIR = 1e-6

Nodes = Annotated[int, Field(ge=0, le=1_000_000)]
Depth = Annotated[int, Field(ge=1, le=100)]


class Pruning(NamedTuple):
    """Which choices a search spends its rollouts on."""

    shortlist: int  # The most that are searched.
    margin: float  # A choice that the network puts further behind the best is not searched.
    trust: int  # The network's own opinion of a choice counts for this many rollouts.
    doubt: float  # After n rollouts, a choice that trails by this / √n is dropped.


class RolloutAgent(ValueAgent):
    """Plays its best few choices on in many deals that agree with what it knows.

    In these rollouts each seat plays by the network, on what that seat would see. A rollout ends
    with the network's verdict at the agent's `depth`-th turn from now. `nodes` is the most rollouts
    for one decision.
    """

    pruning: ClassVar[Pruning]
    nodes: int
    depth: int

    def decide(
        self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints, out: Decisions
    ) -> None:
        out.actions[:] = best_actions(self._search(observations, masks, keys), masks, keys)

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """For each legal action, the probability of winning: by rollouts, for the best few."""
        scores: Floats = self._search(observations, masks, np.array([self._seed]))[0]
        return scores

    def _search(self, observations: Bytes, masks: Bytes, keys: Ints) -> Floats:
        scores = np.full(masks.shape, -np.inf, np.float32)
        share_out(self._search_part, self.threads, keys, observations, masks, scores, least=1)
        return scores

    def _search_part(self, keys: Ints, observations: Bytes, masks: Bytes, scores: Floats) -> None:
        evaluator, known = self.evaluator, copy_of(self.blank)[0]
        for line in zip(observations, masks, keys, scores, strict=True):
            _search(evaluator, self.pruning, known, self.nodes, self.depth, *line)


class ExpertAgent(RolloutAgent):
    """Compares its best three choices in `nodes` rollouts, each `depth` turns deep."""

    pruning = Pruning(shortlist=3, margin=0.02, trust=3, doubt=0.04)

    def __init__(
        self,
        spec: Spec,
        seed: int | None = None,
        model: Model | Path | str | None = None,
        nodes: Nodes = 30,
        depth: Depth = 1,
    ) -> None:
        super().__init__(spec, seed, model)
        self.nodes, self.depth = nodes, depth


@kernel
def _search(
    evaluator: Evaluator,
    pruning: Pruning,
    known: State,
    nodes: int,
    depth: int,
    observation: Bytes,
    mask: Bytes,
    key: int,
    scores: Floats,
) -> None:
    choices, values = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MOST_OUTCOMES, np.float64)
    seat = read_known(observation, known)
    count = keep_allowed(choices, list_choices(known, seat, choices), mask)
    if not count or known.turn != seat:
        return
    weigh_all(evaluator, known, seat, choices[:count], values)
    shortlist = stack_array(_LONGEST_SHORTLIST, np.int64)
    alive = _make_shortlist(values[:count], pruning.margin, shortlist[: pruning.shortlist])
    worlds, drawn = stack_array(2, STATE), 0
    while 1 < alive <= nodes:
        worlds[0] = known
        deal_unseen(observation, seat, worlds[0], derive(key, drawn))
        drawn += 1
        nodes -= alive
        for index in shortlist[:alive]:
            worlds[1] = worlds[0]
            verdict = roll_out(evaluator, worlds[1], seat, choices[index], depth)
            values[index] += (verdict - values[index]) / (pruning.trust + drawn)
        alive = _drop_laggards(values, shortlist[:alive], pruning.doubt / np.sqrt(drawn))
    # A choice that was dropped, or never searched, stays behind the one that came through.
    winner = shortlist[0]
    for index in range(count):
        ceiling = values[winner] - (index != winner) * _A_HAIR
        credit(choices[index], min(values[index], ceiling), scores)


@kernel
def weigh_all(evaluator: Evaluator, state: State, seat: int, choices: Array, values: Array) -> int:
    """Gives each choice its value for a seat, and returns the best one's index."""
    knowledge, features = stack_array(1, KNOWLEDGE)[0], stack_array(MAX_ACTIVE, np.int32)
    gather_knowledge(state, seat, knowledge)
    best = 0
    for index in range(len(choices)):
        values[index] = weigh(evaluator, state, knowledge, choices[index], features)[0]
        best = index if values[index] > values[best] else best
    return best


@kernel
def _make_shortlist(values: Array, margin: float, shortlist: Ints) -> int:
    """The best choices, best first. Of equal values, which mean equal boards, it takes one."""
    ceiling = np.inf
    for rank in range(len(shortlist)):
        best = -1
        for index in range(len(values)):
            if values[index] < ceiling and (best < 0 or values[index] > values[best]):
                best = index
        if best < 0 or (rank and values[best] < values[shortlist[0]] - margin):
            return rank
        shortlist[rank], ceiling = best, values[best]
    return len(shortlist)


@kernel
def _drop_laggards(values: Array, shortlist: Ints, allowance: float) -> int:
    """Brings the leader to the front, then those who are close to it, and counts them."""
    for rank in range(len(shortlist)):
        if values[shortlist[rank]] > values[shortlist[0]]:
            shortlist[0], shortlist[rank] = shortlist[rank], shortlist[0]
    alive = 0
    for index in shortlist:
        shortlist[alive] = index
        alive += values[index] >= values[shortlist[0]] - allowance
    return alive


@kernel
def roll_out(evaluator: Evaluator, state: State, seat: int, first: Outcome, depth: int) -> float:
    """The chance of winning that a seat sees some turns after a choice."""
    choices, values = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MOST_OUTCOMES, np.float64)
    actions = stack_array(ACTIONS, np.int64)
    _take(state, first)
    while advance(state, actions):
        count, best = list_choices(state, state.turn, choices), 0
        depth -= state.turn == seat
        if count > 1 or not depth:
            best = weigh_all(evaluator, state, state.turn, choices[:count], values)
        if not depth:
            return float(values[best])
        _take(state, choices[best])
    if not has_won(state.board, state.turn):
        return 0.5
    return 0.0 if (state.turn - seat) % TEAMS else 1.0


@kernel
def _take(state: State, choice: Outcome) -> None:
    play(state, first_action(choice))
    if state.phase == MID_SEVEN:
        state.board = choice.board
        end_move(state)
