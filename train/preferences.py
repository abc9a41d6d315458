"""MaskablePPO with preferences: extra rewards for its own moves, so that partners differ."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from kortspil.envs.arrays import Array
from kortspil.envs.partners.cards import CARD_NAMES
from kortspil.errors import InputError, unknown
from kortspil.evaluation.behaviour import TALLY, tally_each
from kortspil.settings import Settings
from kortspil.train.sb3 import GamesVecEnv
from kortspil.train.sb3_learners import MaskablePpoLearner
from kortspil.train.task import Task

# The counts of behaviour to which a single move adds.
_COUNTS = (
    "gifts_used",
    "gifts_used_first",
    "hits_on_opponents",
    "hits_on_partner",
    "lost_on_pairs",
    "swaps",
    "swaps_helping_partner",
)
_GIFTS = {f"give {name}": card for card, name in enumerate(CARD_NAMES)}


class _Options(Settings):
    preferences: dict[str, Annotated[float, Field(allow_inf_nan=False)]]


class PreferenceLearner(MaskablePpoLearner):
    """`preferences` maps a count of behaviour, or a gift such as `give 7`, to its reward."""

    def __init__(
        self, task: Task, preferences: dict[str, float] | None = None, **options: Any
    ) -> None:
        if preferences and task.spec.game != "partners":
            raise InputError("Preferences are for Partners.")
        weights = _weights(_Options.parse({"preferences": preferences or {}}).preferences)
        super().__init__(task, **options)
        if preferences:
            self.sb3.env = _Rewarding(self.sb3.env, weights)


class _Rewarding(VecEnvWrapper):
    def __init__(self, envs: GamesVecEnv, weights: Array) -> None:
        super().__init__(envs)
        self._games, self._weights = envs.envs.games, weights
        self._extra = np.zeros(envs.num_envs, np.float32)

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_async(self, actions: Array) -> None:
        counts = tally_each(self._games, actions.astype(np.int64)).view(np.int64)
        self._extra[:] = counts.reshape(self.num_envs, -1) @ self._weights
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, rewards + self._extra, dones, infos


def _weights(preferences: dict[str, float]) -> Array:
    """A reward for each of the numbers in a tally."""
    weights = np.zeros(1, [(name, np.float64, TALLY[name].shape) for name in TALLY.names or ()])
    for name, reward in preferences.items():
        if name in _GIFTS:
            weights["given"][..., _GIFTS[name]] = reward
        elif name in _COUNTS:
            weights[name] = reward
        else:
            raise InputError(unknown("preference", name, [*_COUNTS, *_GIFTS]))
    return weights.view(np.float64)
