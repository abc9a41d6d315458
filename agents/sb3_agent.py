"""SB3's policies as agents. Unlike SB3's own evaluation, these always apply the mask."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy

from kortspil.agents.model import Model
from kortspil.agents.policy import RatingAgent
from kortspil.agents.policy_features import features_for
from kortspil.agents.sb3_policy import Sb3Policy, read_sb3, with_classes
from kortspil.envs.arrays import Bytes, Floats
from kortspil.envs.spec import Spec
from kortspil.errors import InputError

__all__ = ["Sb3Agent", "with_classes"]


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
        super().__init__(spec, seed, deterministic, self._source.spec)
        _require_fit(self._source, self.spec)
        self._features = features_for(self.rated_spec) if self._source.is_card_policy else None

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
