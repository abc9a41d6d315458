"""What the Partners agents share: each rates every action, and plays the best."""

from abc import abstractmethod

import numpy as np

from kortspil.agents.base import ScoredAgent
from kortspil.envs.arrays import Array, Bytes, Floats, Ints
from kortspil.envs.core.rng import below
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.games import PartnersSpec
from kortspil.errors import InputError


def blank_state_of(spec: Spec, with_signs: bool = False) -> Array:
    """A state to think in. Signs move no card or piece, so most agents want it without them."""
    if not isinstance(spec, PartnersSpec):
        raise InputError(f"This agent plays Partners, not {spec.game}.")
    return (spec if with_signs else spec.without_signs).rules.blank_state()


class ScoringAgent(ScoredAgent):
    is_thread_safe = True

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        super().__init__(spec, seed)
        self.blank = blank_state_of(spec)

    @abstractmethod
    def rate(self, observations: Bytes, keys: Ints, scores: Floats) -> None:
        """Raises the score of each line's legal actions from minus infinity, in any thread."""

    def choose(self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints) -> Ints:
        return best_actions(self._rated(observations, keys), masks, keys)

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        scores: Floats = self._rated(observations, np.array([self._seed]))[0]
        return scores

    def _rated(self, observations: Bytes, keys: Ints) -> Floats:
        scores = np.full((len(observations), self.spec.action_count), -np.inf, np.float32)
        self.rate(observations, keys, scores)
        return scores


@kernel(allocates=True)
def best_actions(scores: Floats, masks: Bytes, keys: Ints) -> Ints:
    """The best action that each mask allows, with ties broken at random."""
    actions = np.zeros(len(scores), np.int64)
    for line in range(len(scores)):
        best, ties = -np.inf, 0
        for action in range(scores.shape[1]):
            if masks[line, action] and scores[line, action] >= best:
                ties = ties + 1 if scores[line, action] == best else 1
                best = scores[line, action]
                if below(keys[line], action, ties) == 0:
                    actions[line] = action
    return actions
