"""`value`: the move, or whole seven, after which the network gives the highest value."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from kortspil.agents.model import Model
from kortspil.agents.networks.afterstate import (
    SIGNING_KIND,
    AfterstateAgent,
    Decisions,
)
from kortspil.agents.networks.value import (
    Features,
    Network,
    PackedNetwork,
    evaluate,
    evaluate_packed,
)
from kortspil.agents.partners.features import value as basic
from kortspil.agents.partners.features.master import MAX_ACTIVE, describe_further
from kortspil.agents.partners.features.value import describe, describe_signs
from kortspil.agents.partners.knowledge import (
    KNOWLEDGE,
    Knowledge,
    assume_held,
    gather_knowledge,
    list_choices,
    spend_card,
)
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME, Outcome, credit
from kortspil.agents.partners.scoring import blank_state_of
from kortspil.agents.partners.tactics import SURVEY, Survey, take_survey
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of
from kortspil.envs.core.rng import below, pick_legal, uniform
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.intrinsics import lowest_bit, stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.actions import FIRST_SIGN, SIGNS
from kortspil.envs.partners.board import has_won, partner_of, wide
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import CARDS, EXCHANGE, MID_SEVEN, NO_CARD, SIGNING, State

_EXPLORE_DRAW, _CHOICE_DRAW = map(wide, range(2))


class Evaluator(NamedTuple):
    """`value`'s network, or `master`'s, which is packed and has further features."""

    network: Network
    packed: PackedNetwork


class ValueAgent(AfterstateAgent):
    """Looks one move deep. It plays under any rules, and best under those that it learnt."""

    feature_count = basic.FEATURE_COUNT
    max_active = basic.MAX_ACTIVE

    def __init__(
        self, spec: Spec, seed: int | None = None, model: Model | Path | str | None = None
    ) -> None:
        self.blank = blank_state_of(spec, with_signs=self.knows_signs)
        super().__init__(spec, seed, model)

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.network, self.packed)

    def believed(self, observations: Bytes, rows: Ints) -> Bytes:
        """How many of each card it takes its partner to hold, besides those that it knows of."""
        return np.zeros((len(rows), CARDS), np.int8)

    def decide(
        self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints, out: Decisions
    ) -> None:
        believed = self.believed(observations, rows)
        self.in_threads(self._decide_part, out, observations, believed, masks, keys)

    def _decide_part(
        self, out: Decisions, observations: Bytes, believed: Bytes, masks: Bytes, keys: Ints
    ) -> None:
        seen = observations, believed, masks
        _decide(self.evaluator, copy_of(self.blank), *seen, keys, self.exploration, out)

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """For each legal action, the best probability of winning among the moves that it begins."""
        scores = np.full(self.spec.action_count, -np.inf, np.float32)
        believed = self.believed(observations, np.array([self.own_row]))
        _score(self.evaluator, copy_of(self.blank), observations[0], believed[0], scores)
        return scores


class SigningValueAgent(ValueAgent):
    """Plays what the value learner leaves in a game with signs. A sign is weighed like any move."""

    kind = SIGNING_KIND
    knows_signs = True
    feature_count = basic.FEATURE_COUNT_WITH_SIGNS
    max_active = basic.MAX_ACTIVE_WITH_SIGNS

    def __init__(self, spec: Spec, seed: int | None, model: Model | Path | str) -> None:
        super().__init__(spec, seed, model)


@kernel
def weigh(
    evaluator: Evaluator, state: State, knowledge: Knowledge, choice: Outcome, features: Features
) -> tuple[float, int]:
    """The probability of winning after a choice, and how many features say so."""
    after = stack_array(1, KNOWLEDGE)
    after[0] = knowledge
    if knowledge.phase == SIGNING:
        after[0].phase = EXCHANGE
    else:
        spend_card(after[0], choice)
    survey: Survey = stack_array(1, SURVEY)[0]
    take_survey(choice.board, survey)
    count = describe(choice.board, survey, after[0], features)
    if len(evaluator.packed.rows):
        count += describe_further(choice.board, survey, after[0], features[count:])
        value = evaluate_packed(evaluator.packed, features[:count])
    else:
        if len(evaluator.network.embedding) == basic.FEATURE_COUNT_WITH_SIGNS:
            count += describe_signs(state, knowledge, choice, features[count:])
        value = evaluate(evaluator.network, features[:count])
    return 1.0 if has_won(choice.board, knowledge.seat) else value, count


@kernel
def _read(
    observation: Bytes, believed: Bytes, state: State, knowledge: Knowledge, choices: Array
) -> int:
    """Fills in what the seat knows and can choose from, and counts the choices."""
    seat = read_known(observation, state)
    gather_knowledge(state, seat, knowledge)
    for card in range(CARDS):
        for _ in range(believed[card]):
            assume_held(knowledge, partner_of(seat), card)
    if state.phase != SIGNING:
        return list_choices(state, seat, choices)
    for sign in range(SIGNS):
        choice: Outcome = choices[sign]
        choice.board, choice.card = state.board, NO_CARD
        choice.action, choice.ways = FIRST_SIGN + sign, 1
    return SIGNS


@kernel
def first_action(choice: Outcome) -> int:
    return choice.action + lowest_bit(choice.ways)


@kernel
def keep_allowed(choices: Array, count: int, mask: Bytes) -> int:
    """Drops the ways that a mask forbids, and the choices that have none left."""
    kept = 0
    for index in range(count):
        choices[kept] = choices[index]
        choice, ways = choices[kept], choices[index].ways
        while ways:
            way = lowest_bit(ways)
            choice.ways ^= (mask[choice.action + way] == 0) << way
            ways &= ways - 1
        kept += choice.ways != 0
    return kept


@kernel
def _decide(
    evaluator: Evaluator,
    scratch: Array,
    observations: Bytes,
    believed: Bytes,
    masks: Bytes,
    keys: Ints,
    exploration: float,
    out: Decisions,
) -> None:
    state, knowledge = scratch[0], stack_array(1, KNOWLEDGE)[0]
    choices, features = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MAX_ACTIVE, np.int32)
    for line, key in enumerate(keys):
        count = _read(observations[line], believed[line], state, knowledge, choices)
        count = keep_allowed(choices, count, masks[line])
        if not count:
            out.actions[line] = pick_legal(masks[line], key)
            continue
        explores = uniform(key, _EXPLORE_DRAW) < exploration and state.phase != MID_SEVEN
        tried = below(key, _CHOICE_DRAW, count) if explores else -1
        best = -1.0
        for index in range(count):
            value, active = weigh(evaluator, state, knowledge, choices[index], features)
            if index == tried or (value > best and not explores):
                out.actions[line], out.values[line] = first_action(choices[index]), value
                # A whole seven is learnt from once, at its first part.
                out.counts[line] = 0 if state.phase == MID_SEVEN else active
                for number in range(active):
                    out.features[line, number] = features[number]
            best = max(best, value)
        out.best[line] = best


@kernel
def _score(
    evaluator: Evaluator, scratch: Array, observation: Bytes, believed: Bytes, scores: Floats
) -> None:
    state, knowledge = scratch[0], stack_array(1, KNOWLEDGE)[0]
    choices, features = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(MAX_ACTIVE, np.int32)
    for choice in choices[: _read(observation, believed, state, knowledge, choices)]:
        credit(choice, weigh(evaluator, state, knowledge, choice, features)[0], scores)
