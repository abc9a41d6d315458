"""SB3's algorithms as learners."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from torch import nn

from kortspil.agents.klondike.direct_play import direct_rules, features_of
from kortspil.agents.mappo import (
    ACTOR,
    CARD_POLICY,
    LAYERS_KIND,
    MLP_POLICY,
    Activation,
    LayerDetails,
    details_of,
    weights_of,
    weights_under,
)
from kortspil.agents.model import Model
from kortspil.agents.naming import import_class
from kortspil.agents.registry import SB3_KIND
from kortspil.agents.sb3 import with_classes
from kortspil.envs.arrays import Array
from kortspil.envs.partners.state import CARD_NAMES
from kortspil.errors import InputError, unknown
from kortspil.evaluation.behaviour import TALLY, tally_each
from kortspil.settings import Count, Schedule, Settings, Share, check_options
from kortspil.train.mappo_models import load_weights, make_contiguous, require_actor
from kortspil.train.networks.device import arrays_of
from kortspil.train.sb3 import CardPolicy, GamesVecEnv
from kortspil.train.task import Task

_SET_BY_THE_RUN = {"policy", "env", "seed", "tensorboard_log", "verbose", "_init_setup_model"}
_NET_ARCH = "options.policy_kwargs.net_arch"
_ACTIVATIONS: dict[type, Activation] = {nn.ReLU: "relu", nn.Tanh: "tanh"}
# With less discount, self-play in Partners drifts into games that never end.
_GAMMA = {"klondike": 0.999, "partners": 0.99}
_ROUND = 8192  # Steps, at most; SB3 rounds them up to whole rollouts.

# Where SB3's own types allow too much or too little.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("learning_rate", "clip_range", "ent_coef"), Schedule),
    **dict.fromkeys(("gamma", "gae_lambda", "tau"), Share),
    **dict.fromkeys(("n_steps", "batch_size", "n_epochs", "buffer_size", "train_freq"), Count),
}
# For preferences: the counts of behaviour to which a single move adds.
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


class Sb3Learner:
    """`options` are the algorithm's own arguments, on top of `defaults` and the game's `gamma`."""

    algorithm: ClassVar[Any]
    defaults: ClassVar[dict[str, Any]]
    released_defaults: ClassVar[dict[str, Any]] = {"gamma": 0.999}
    _kept: ClassVar[tuple[str, ...]] = ("num_timesteps", "_n_updates")

    def __init__(
        self,
        task: Task,
        policy: str | None = None,
        features_extractor: str | None = None,
        critic: str = "observation",
        direct_moves: bool = False,
        **options: Any,
    ) -> None:
        self._task, self._direct_moves = task, direct_moves
        name = self.algorithm.__name__
        check_options(
            name, self.algorithm, options, taken=_SET_BY_THE_RUN, types=_TYPES, prefix="options."
        )
        options = {"gamma": _GAMMA[task.spec.game]} | self.defaults | options
        self.options = options | {"critic": critic, "direct_moves": direct_moves}
        self._policy_kwargs = dict(options.pop("policy_kwargs", None) or {})
        if features_extractor:
            self._policy_kwargs["features_extractor_class"] = features_extractor
        self._policy_class = self._chosen_policy(policy, critic)
        self._schedules = {key: each for key, each in options.items() if isinstance(each, list)}
        envs = task.vector_env(**direct_rules(task.spec) if direct_moves else {})
        try:
            self.sb3 = self.algorithm(
                self._policy_class,
                GamesVecEnv(envs, with_state=critic == "state"),
                policy_kwargs=with_classes(self._policy_kwargs),
                seed=task.seed,
                **{"device": "cpu"} | options | {key: self._now(key, 0) for key in self._schedules},
            )
        except InputError:
            raise
        except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{name} refuses this config: {error}") from error
        make_contiguous(self.sb3.policy)
        if isinstance(self.sb3.policy, CardPolicy):
            self.sb3.policy.features = features_of(envs.game_spec, direct_moves)

    @property
    def steps(self) -> int:
        return int(self.sb3.num_timesteps)

    def learn(self) -> Mapping[str, float]:
        self._follow_schedules(self.steps / self._task.steps)
        logger, games = Logger(None, []), _FinishedGames()
        self.sb3.set_logger(logger)
        steps = min(_ROUND, self._task.steps - self.steps)
        self.sb3.learn(steps, games, log_interval=None, reset_num_timesteps=False)
        return {name: float(value) for name, value in logger.name_to_value.items()} | games.means()

    def start_from(self, model: Model) -> None:
        """Takes a stored actor. Only the model of a user's own policy holds a critic too."""
        load = partial(load_weights, trained=model.spec, spec=self._task.spec, option=_NET_ARCH)
        if sort := self._dense_sort():
            stored = details_of(model)
            if stored.memory or any(stored.policy_of_seat):
                raise InputError(
                    "Only mappo can start from a memory, or from a policy for each seat. For one "
                    "seat's policy, write init: RUN,seat=N."
                )
            require_actor(stored, sort.policy, sort.activation, sort.q_values)
            load(self._dense_layers(), weights_under(weights_of(model, 0), ACTOR))
        elif model.manifest.kind == SB3_KIND:
            load(self.sb3.policy, model.weights)
        else:
            raise InputError("A policy with classes of your own starts only from a model of those.")

    def model(self) -> Model:
        if sort := self._dense_sort():
            weights = arrays_of(self._dense_layers().state_dict())
            return self._task.model(LAYERS_KIND, weights, **sort.model_dump())
        policy = self.sb3.policy
        name = f"{type(policy).__module__}:{type(policy).__qualname__}"
        details = {"policy": self._policy_name or name, "policy_kwargs": self._policy_kwargs}
        return self._task.model(
            SB3_KIND, arrays_of(policy.state_dict()), direct_moves=self._direct_moves, **details
        )

    def state(self) -> Any:
        return self.sb3.get_parameters(), {name: getattr(self.sb3, name) for name in self._kept}

    def restore(self, state: Any) -> None:
        parameters, attributes = state
        self.sb3.set_parameters(parameters)
        vars(self.sb3).update(attributes)

    def _dense_sort(self) -> LayerDetails | None:
        """What the actor is, if it is dense layers that NumPy can play."""
        policy = self.sb3.policy
        activation = _ACTIVATIONS.get(getattr(policy, "activation_fn", nn.Module))
        is_card_policy = type(policy) is CardPolicy
        is_mlp = type(policy) is self.algorithm.policy_aliases[MLP_POLICY]
        is_flat = policy.features_extractor_class is FlattenExtractor
        if not (activation and is_flat and (is_card_policy or is_mlp)):
            return None
        return LayerDetails(
            inputs="moves" if is_card_policy else "observation",
            activation=activation,
            q_values=self.algorithm is DQN,
            direct_moves=self._direct_moves,
        )

    def _dense_layers(self) -> nn.Sequential:
        policy = self.sb3.policy
        stack = policy.actor if type(policy) is CardPolicy else self._mlp_layers()
        return nn.Sequential(*(layer for layer in stack if isinstance(layer, nn.Linear)))

    def _mlp_layers(self) -> list[nn.Module]:
        return [*self.sb3.policy.mlp_extractor.policy_net, self.sb3.policy.action_net]

    def _follow_schedules(self, progress: float) -> None:
        """SB3's own schedules would run from start to end within each round."""
        for key in self._schedules:
            value = self._now(key, progress)
            name = "lr_schedule" if key == "learning_rate" else key
            setattr(
                self.sb3, name, _constant(value) if callable(getattr(self.sb3, name)) else value
            )

    def _now(self, key: str, progress: float) -> float:
        return float(np.interp(progress, (0, 1), self._schedules[key]))

    def _chosen_policy(self, name: str | None, critic: str) -> Any:
        has_masks = self.algorithm is MaskablePPO
        known = {MLP_POLICY: self.algorithm.policy_aliases[MLP_POLICY], CARD_POLICY: CardPolicy}
        if name is None:
            is_plain = "features_extractor_class" not in self._policy_kwargs
            name = CARD_POLICY if has_masks and is_plain else MLP_POLICY
        if name not in known and ":" not in name:
            raise InputError(f"{unknown('policy', name, known)} It may also be module:MyPolicy.")
        self._policy_name = None if name in known else name
        policy_class = known.get(name) or import_class(name)
        if isinstance(policy_class, type) and issubclass(policy_class, CardPolicy):
            if not has_masks:
                raise InputError("CardPolicy needs masks: use it with the learner maskable_ppo.")
        elif critic == "state":
            raise InputError("`critic: state` needs CardPolicy, which keeps it from the actor.")
        return policy_class


class MaskablePpoLearner(Sb3Learner):
    algorithm: ClassVar[Any] = MaskablePPO
    defaults: ClassVar = {"n_steps": 32, "batch_size": 1024, "n_epochs": 2}


class PpoLearner(MaskablePpoLearner):
    algorithm = PPO


class A2cLearner(Sb3Learner):
    algorithm = A2C
    defaults: ClassVar = {}


class DqnLearner(Sb3Learner):
    algorithm = DQN
    # A checkpoint holds the replay buffer, so it is far smaller than SB3's.
    defaults: ClassVar = {"buffer_size": 20_000, "batch_size": 256, "train_freq": 1, "gamma": 0.99}
    released_defaults: ClassVar = {}
    _kept = (*Sb3Learner._kept, "_n_calls", "replay_buffer", "exploration_rate")

    def __init__(self, task: Task, **options: Any) -> None:
        super().__init__(task, **options)
        exploration = self.sb3.exploration_schedule
        self.sb3.exploration_schedule = lambda _: exploration(1 - self.steps / task.steps)

    def start_from(self, model: Model) -> None:
        super().start_from(model)
        self.sb3.q_net_target.load_state_dict(self.sb3.q_net.state_dict())

    def _mlp_layers(self) -> list[nn.Module]:
        return list(self.sb3.policy.q_net.q_net)


class _Preferences(Settings):
    preferences: dict[str, Annotated[float, Field(allow_inf_nan=False)]]


class PreferenceLearner(MaskablePpoLearner):
    """MaskablePPO with extra rewards for its own moves, so that partners differ.

    `preferences` maps a count of behaviour, or a gift such as `give 7`, to its reward.
    """

    def __init__(
        self, task: Task, preferences: dict[str, float] | None = None, **options: Any
    ) -> None:
        if preferences and task.spec.game != "partners":
            raise InputError("Preferences are for Partners.")
        weights = _tally_rewards(_Preferences.parse({"preferences": preferences or {}}).preferences)
        super().__init__(task, **options)
        self.options["preferences"] = preferences or {}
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


def _tally_rewards(preferences: dict[str, float]) -> Array:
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


class _FinishedGames(BaseCallback):
    def __init__(self) -> None:
        super().__init__()
        self._games: list[tuple[float, float, float]] = []

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]).tolist():
            info = self.locals["infos"][row]
            self._games.append((info["is_success"], info["episode"]["r"], info["episode"]["l"]))
        return True

    def means(self) -> dict[str, float]:
        names = ("train/win_rate", "train/return", "train/length")
        return (
            dict(zip(names, np.mean(self._games, 0).tolist(), strict=True)) if self._games else {}
        )


def _constant(value: float) -> Callable[[float], float]:
    return lambda _: value
