"""A user's own parts for SB3 and for mappo."""

import numpy as np
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from kortspil.train.mappo_network import ActorCritic, Inputs


class Narrow(BaseFeaturesExtractor):
    def __init__(self, observation_space, width=5):
        super().__init__(observation_space, width)
        self.layer = nn.Linear(observation_space.shape[0], width)

    def forward(self, observations):
        return self.layer(observations)


class Shallow(MaskableActorCriticPolicy):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, net_arch=[3], **options)


class HandOnly(ActorCritic):
    """For mappo: a linear policy that reads the own hand."""

    def __init__(self, spec, architecture):
        cards = spec.fields(np.zeros(spec.layout.size))["hands"].shape[1]
        super().__init__(spec, architecture, position_size=cards)
        self.actor = nn.Linear(cards, spec.action_count)

    def read(self, observations, masks):
        return Inputs.of(self.spec.fields(observations)["hands"][:, 0], masks)

    def logits(self, inputs, memories):
        return self.actor(inputs.positions.float())[inputs.lines, inputs.actions]
