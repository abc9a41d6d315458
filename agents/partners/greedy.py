"""The yardstick. It is frozen: any change to its play would void every figure against it."""

from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME, credit, list_outcomes
from kortspil.agents.partners.scoring import ScoringAgent
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.board import lead
from kortspil.envs.partners.rules import cards_held
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import CARDS, EXCHANGE, START_CARDS, State


class GreedyAgent(ScoringAgent):
    """Plays the move, or whole seven, that leaves its team the greatest lead in points.

    It gives a start card when it holds two or more, and else any other card.
    """

    def rate(self, observations: Bytes, keys: Ints, scores: Floats) -> None:
        _rate_each(observations, copy_of(self.blank), scores)


@kernel
def _rate_each(observations: Bytes, scratch: Array, scores: Floats) -> None:
    state, outcomes = scratch[0], stack_array(MOST_OUTCOMES, OUTCOME)
    for line in range(len(observations)):
        seat = read_known(observations[line], state)
        if state.phase == EXCHANGE:
            _rate_gifts(state, seat, scores[line])
            continue
        for index in range(list_outcomes(state.board, seat, cards_held(state, seat), outcomes)):
            credit(outcomes[index], float(lead(outcomes[index].board, seat)), scores[line])


@kernel
def _rate_gifts(state: State, seat: int, scores: Floats) -> None:
    start_cards = 0
    for card in range(START_CARDS):
        start_cards += state.hands[seat, card]
    for card in range(CARDS):
        scores[card] = (card < START_CARDS) == (start_cards >= 2)
