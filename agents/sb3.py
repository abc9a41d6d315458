"""SB3's policies as agents. Unlike SB3's own evaluation, these always apply the mask."""

import copy
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy

from kortspil.agents.features import PolicyFeatures
from kortspil.agents.klondike.direct_play import features_of
from kortspil.agents.model import Model, require_finite
from kortspil.agents.naming import import_class
from kortspil.agents.policy import RatingAgent
from kortspil.envs.arrays import Array, Bytes, Floats
from kortspil.envs.catalog import observation_space_for, spec_behind
from kortspil.envs.core.spec import Spec
from kortspil.errors import InputError, quoted

_KNOWN_POLICIES = (MaskableActorCriticPolicy, ActorCriticPolicy, DQNPolicy)
# What a model and its zip file keep of the last step. A new environment drops the first.
_LAST_STEP = ("_last_obs", "_last_episode_starts", "_last_original_obs")
_CLASS_ARGUMENTS = ("activation_fn", "features_extractor_class", "optimizer_class")


@dataclass(frozen=True)
class Scaling:
    """The statistics of a `VecNormalize`, without its environments."""

    running: Any  # Its `obs_rms`, which it updates in place.
    epsilon: float
    clip: float

    def __call__(self, observations: Array) -> Array:
        scaled = (observations - self.running.mean) / np.sqrt(self.running.var + self.epsilon)
        return np.asarray(scaled.clip(-self.clip, self.clip), np.float32)


@dataclass(frozen=True)
class Sb3Policy:
    """Agents only read it, so all their copies share one."""

    policy: Any
    scaling: Scaling | None = None
    last_trained_on: Spec | None = None  # After fine-tuning, of which SB3 tells a policy nothing.

    def __post_init__(self) -> None:
        if not isinstance(self.policy, _KNOWN_POLICIES) or hasattr(self.policy, "lstm_actor"):
            name = type(self.policy).__name__
            raise InputError(f"Cannot play a {name}: only those of MaskablePPO, PPO, A2C and DQN.")
        require_finite(self.weights())

    def __deepcopy__(self, _memo: dict[int, Any]) -> Self:
        return self

    @property
    def is_card_policy(self) -> bool:
        return isinstance(getattr(self.policy, "features", None), PolicyFeatures)

    @property
    def spec(self) -> Spec | None:
        """The rules that it was trained under, unless a wrapper replaced its space."""
        if self.is_card_policy:
            spec: Spec = self.policy.features.spec
            return spec
        return self.last_trained_on or spec_behind(self.policy.observation_space)

    def weights(self) -> dict[str, Array]:
        tensors = self.policy.state_dict().items()
        weights = {name: tensor.cpu().double().numpy() for name, tensor in tensors}
        if self.scaling:
            weights |= {"mean": self.scaling.running.mean, "var": self.scaling.running.var}
        return weights


def read_sb3(source: Any, vec_normalize: Any = None, live: bool = True) -> Sb3Policy:
    """From a model in memory, its zip file, or a `Model` that names its policy's class."""
    if isinstance(source, Sb3Policy):
        return source
    if isinstance(source, Model):
        return source.prepared(_from_model)
    if isinstance(source, Path):
        policy, members = _from_zip(source)
    else:
        policy, members = source.policy if live else _snapshot(source.policy), vars(source)
    if vec_normalize is None:
        vec_normalize = members.get("_vec_normalize_env")
    # SB3 keeps a model's last observation, and behind `VecNormalize` the unscaled one too. It
    # drops the first when the model is given another environment.
    seen, original = members.get("_last_obs"), members.get("_last_original_obs")
    scaling = _scaling_of(vec_normalize, policy)
    _require_reproducible(seen, original, scaling)
    # DQN keeps the unscaled one in any case.
    is_detached = seen is None and original is not None and not isinstance(policy, DQNPolicy)
    if is_detached and vec_normalize is None:
        raise InputError(
            "This model was trained behind VecNormalize, but now has an environment without it. "
            "Load it with that VecNormalize as its environment, or name the file of its "
            "statistics, as in model.zip,vec_normalize=vecnormalize.pkl."
        )
    return Sb3Policy(policy, scaling if live else copy.deepcopy(scaling), _last_rules(members))


def _last_rules(members: dict[str, Any]) -> Spec | None:
    if members.get("_last_obs") is not None and members.get("env") is not None:
        return spec_behind(members["env"].observation_space)
    arrays = [each for each in map(members.get, _LAST_STEP) if isinstance(each, np.ndarray)]
    return next(filter(None, (spec_behind(each.dtype) for each in arrays)), None)


def with_classes(policy_kwargs: dict[str, Any]) -> dict[str, Any]:
    """A policy's arguments, with the classes that they name as `module:Class` imported."""
    return {
        key: import_class(str(value)) if key in _CLASS_ARGUMENTS else value
        for key, value in policy_kwargs.items()
    }


def _snapshot(policy: Any) -> Any:
    # Playing needs no optimizer, and the last distribution holds a graph that cannot be copied.
    last = getattr(getattr(policy, "action_dist", None), "distribution", None)
    left_out = {id(each): None for each in (getattr(policy, "optimizer", None), last)}
    try:
        return copy.deepcopy(policy, left_out)
    except (RuntimeError, TypeError):  # A user's own layers may hold such graphs too.
        return policy


def _require_reproducible(seen: Any, original: Any, scaling: Scaling | None) -> None:
    """Our observations are whole numbers, so fractions show that something changed them."""
    if _has_fractions(seen if original is None else original):
        raise InputError(
            "This model learnt on observations that a wrapper had normalised or rescaled. Give it "
            "as an agent of your own, whose act(observation, mask) does the same first."
        )
    if _has_fractions(seen) and not scaling:
        raise InputError(
            "This model was trained behind VecNormalize, whose statistics SB3 does not save with "
            "it. Name their file, as in model.zip,vec_normalize=vecnormalize.pkl."
        )


def _has_fractions(observations: Any) -> bool:
    return isinstance(observations, np.ndarray) and bool(np.any(np.mod(observations, 1)))


def _scaling_of(source: Any, policy: Any) -> Scaling | None:
    if source is None:
        return None
    wrapper = source
    if isinstance(source, str | os.PathLike):
        try:
            wrapper = pickle.loads(Path(source).read_bytes())
        except Exception as error:
            raise InputError(f"Cannot load {source} as a VecNormalize: {error}") from error
    if not isinstance(wrapper, VecNormalize):
        raise InputError(f"vec_normalize takes a VecNormalize or its file, not {quoted(source)}.")
    if wrapper.observation_space.shape != policy.observation_space.shape:
        raise InputError("These statistics of VecNormalize are of another environment.")
    return Scaling(wrapper.obs_rms, wrapper.epsilon, wrapper.clip_obs) if wrapper.norm_obs else None


def _from_zip(path: Path) -> tuple[BasePolicy, dict[str, Any]]:
    try:
        data: Any
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        spaces = data["observation_space"], data["action_space"]
        policy = _built(data["policy_class"], spaces, data["policy_kwargs"], parameters["policy"])
    except Exception as error:
        raise InputError(f"Cannot load {path} as an SB3 model: {error}") from error
    return policy, data


def _from_model(model: Model) -> Sb3Policy:
    details, spec = model.manifest.details, model.spec
    weights = {name: torch.tensor(values) for name, values in model.weights.items()}
    try:
        policy_class = import_class(details["policy"])
        spaces = observation_space_for(spec), spec.action_space
        policy = _built(policy_class, spaces, with_classes(details["policy_kwargs"]), weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"This model's weights do not fit the policy it names: {error}") from error
    return Sb3Policy(policy)


def _built(policy_class: Any, spaces: Any, arguments: dict[str, Any], weights: Any) -> BasePolicy:
    with torch.random.fork_rng([]):  # Loading an agent must not shift a learner's chance.
        policy: BasePolicy = policy_class(*spaces, lambda _: 0.0, **arguments)
    policy.load_state_dict(weights)
    return policy


class Sb3Agent(RatingAgent):
    """Plays an SB3 model in memory, its zip file, or a `Model` that names its policy's class."""

    def __init__(
        self, spec: Spec, seed: int | None = None, *, model: Any, deterministic: bool | None = None
    ) -> None:
        if isinstance(model, Model):
            model.require_fit(spec)
        self._source = read_sb3(model)
        self.q_values = isinstance(self._source.policy, DQNPolicy)
        # Where its rules are lost, only the number of its actions tells whether it knows signs.
        self.knows_signs = self._source.policy.action_space == spec.action_space
        direct_moves = isinstance(model, Model) and model.manifest.details.get(
            "direct_moves", False
        )
        super().__init__(spec, seed, deterministic, self._source.spec, direct_moves)
        _require_fit(self._source, self.spec)
        features = features_of(self.rated_spec, direct_moves)
        self._features = features if self._source.is_card_policy else None

    @property
    def policy(self) -> Any:
        """The same weights under the rules that it now plays, with a distribution of its own."""
        policy = copy.copy(self._source.policy)
        if self._features:
            policy.features = self._features
        if not self.q_values:
            policy.action_dist = copy.copy(policy.action_dist)
        return policy

    @torch.no_grad()
    def rate(self, observations: Bytes, masks: Bytes) -> Floats:
        policy, scaling = self.policy, self._source.scaling
        batch = torch.tensor(
            scaling(observations) if scaling else observations, device=policy.device
        )
        with _evaluating(policy):
            if self.q_values:
                ratings = policy.q_net(batch)
            else:
                masking = [masks] if isinstance(policy, MaskableActorCriticPolicy) else []
                ratings = policy.get_distribution(batch, *masking).distribution.logits
        return np.ascontiguousarray(ratings.cpu().numpy(), np.float32)


@contextmanager
def _evaluating(policy: torch.nn.Module) -> Iterator[None]:
    """Turns dropout and the like off for a while, since the model may be in training."""
    in_training = [module for module in policy.modules() if module.training]
    for module in in_training:
        module.training = False
    try:
        yield
    finally:
        for module in in_training:
            module.training = True


def _require_fit(source: Sb3Policy, spec: Spec) -> None:
    # CardPolicy's own space may also hold what its critic reads.
    own = source.policy.features.spec if source.is_card_policy else source.policy
    trained, wanted = ((each.observation_space.shape, each.action_space) for each in (own, spec))
    if trained != wanted:
        raise InputError(
            "This model was trained on another environment. Its observations and actions are "
            f"{trained}, but those of this {spec.game} environment are {wanted}."
        )
