"""The baseline of both games."""

import numpy as np

from kortspil.agents.base import ScoredAgent
from kortspil.envs.arrays import Bytes, Floats, Ints
from kortspil.envs.core.rng import pick_legal
from kortspil.envs.jit.kernel import kernel


class RandomAgent(ScoredAgent):
    """Uniform over the mask."""

    reads_observations = False
    knows_signs = is_thread_safe = True

    def choose(self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints) -> Ints:
        actions = np.empty(len(masks), np.int64)
        _pick_each(masks, keys, actions)
        return actions

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        return np.full(masks.shape[1], 1 / np.count_nonzero(masks), np.float32)


@kernel
def _pick_each(masks: Bytes, keys: Ints, actions: Ints) -> None:
    for line in range(len(masks)):
        actions[line] = pick_legal(masks[line], keys[line])
