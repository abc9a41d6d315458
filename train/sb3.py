"""For Stable-Baselines3: a native vector environment with masks, and `CardPolicy`."""

import difflib
import time
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box, Tuple, flatten_space
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from kortspil.agents.seat import SeatArguments
from kortspil.envs.api.vector import GamesVectorEnv
from kortspil.envs.arrays import Array, Bytes
from kortspil.envs.catalog import marked, marked_type
from kortspil.envs.partners.games import PartnersSpec
from kortspil.errors import InputError, quoted
from kortspil.train.card_policy import CardPolicy
from kortspil.train.task import vector_env

__all__ = ["CardPolicy", "GamesVecEnv", "make_vec_env"]

_OTHER_ARGUMENTS = (
    *SeatArguments.model_fields,
    *(GamesVectorEnv.__init__.__kwdefaults__ or ()),
    "threads",
    "deals",
)
_LIKE_AN_ARGUMENT = 0.85  # By difflib's measure, so that a misspelt one is refused too.


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    env_kwargs: dict[str, Any] | None = None,
    with_state: bool = False,
    **arguments: Any,
) -> "GamesVecEnv":
    """An SB3 `VecEnv` with action masks, all of whose games are stepped in one compiled call.

    Args:
        env_id: A Gymnasium id of this package, or `klondike` or `partners`.
        n_envs: The number of games.
        seed: Game i is seeded with `seed + i`, as in SB3's function of this name.
        env_kwargs: The environment's arguments, where SB3's function takes them.
        with_state: Puts Partners' `state()` after each observation, for `CardPolicy`'s critic.
        **arguments: The environment's arguments, such as its rules, `deals` and `threads`.
    """
    envs = GamesVecEnv(vector_env(env_id, n_envs, **(env_kwargs or {}) | arguments), with_state)
    if seed is not None:
        envs.seed(seed)
    return envs


class GamesVecEnv(VecEnv):
    """SB3's interface to a native vector environment that resets in the same step.

    A game's last info is as behind SB3's `Monitor`, and in Partners names the seat, partner and
    opponents. The others say only whether a move was illegal.
    """

    observation_space: Box

    def __init__(self, envs: GamesVectorEnv, with_state: bool = False) -> None:
        if envs.metadata["autoreset_mode"] is not AutoresetMode.SAME_STEP:
            raise InputError("SB3 needs a vector environment that resets in the same step.")
        self.envs = envs
        self.game_spec = envs.game_spec
        self._with_state = with_state
        space = envs.single_observation_space
        if with_state:
            if not isinstance(spec := envs.game_spec, PartnersSpec):
                raise InputError("Only Partners has a state() for a centralised critic.")
            space = marked(cast(Box, flatten_space(Tuple([space, spec.state_space]))), spec)
        super().__init__(envs.num_envs, space, envs.single_action_space)
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._byte, self._flag = (marked_type(each, self.game_spec) for each in (np.int8, bool))
        self._began = time.time()
        self._users_attributes: set[str] = set()

    def reset(self) -> Bytes:
        if any(options != self._options[0] for options in self._options):
            raise InputError("All games of a native vector environment take the same options.")
        observations, info = self.envs.reset(seed=list(self._seeds), options=self._options[0])
        self.reset_infos = [_info_of(row, info) for row in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return self._completed(observations)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        dones = terminated | truncated
        infos = [{"illegal_action": illegal} for illegal in info["illegal_action"].tolist()]
        for row in np.flatnonzero(dones).tolist():
            infos[row] = self._last_info(row, info) | {"TimeLimit.truncated": not terminated[row]}
            self.reset_infos[row] = _info_of(row, info)
        self._returns[dones] = self._lengths[dones] = 0
        return (
            self._completed(observations),
            rewards.astype(np.float32),
            dones.view(self._flag),
            infos,
        )

    def action_masks(self) -> Bytes:
        return self.envs.action_masks()

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Array | None]:
        return self.envs.render()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise InputError("All games of a native vector environment share their attributes.")
        known = [*self.game_spec.arguments, *_OTHER_ARGUMENTS]
        is_ours = hasattr(self.envs, attr_name) and attr_name not in self._users_attributes
        if is_ours or difflib.get_close_matches(attr_name, known, cutoff=_LIKE_AN_ARGUMENT):
            raise InputError(
                f"Setting {quoted(attr_name)} would not change these games. Make another "
                "environment with make_vec_env, and give it to the model with set_env."
            )
        self._users_attributes.add(attr_name)
        setattr(self.envs, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"A native vector environment has no {method_name} for each game.")
        results = getattr(self.envs, method_name)(*args, **kwargs)
        return [results[row] for row in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # It does Monitor's work itself, and evaluate_policy asks before it trusts `episode`.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _last_info(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        observation = info["final_obs"][row]
        if self._with_state:
            observation = np.concatenate([observation, info["final_state"][row]])
        seconds = time.time() - self._began
        return _info_of(row, info["final_info"]) | {
            "terminal_observation": observation,
            "episode": {"r": self._returns.item(row), "l": self._lengths.item(row), "t": seconds},
        }

    def _completed(self, observations: Bytes) -> Bytes:
        """Always a copy, since SB3 holds it until after the next step."""
        parts = [observations, self.envs.state()] if self._with_state else [observations]
        return np.hstack(parts).view(self._byte)


def _info_of(row: int, info: dict[str, Any]) -> dict[str, Any]:
    """One game's numbers and names, from the info of a Gymnasium vector environment."""
    keys = (key for key in info if f"_{key}" in info and not key.startswith("final_"))
    return {key: info[key].item(row) for key in keys if info[key].ndim == 1}
