"""Small learners for the tests of mappo."""

import numpy as np
import torch

from kortspil.envs.catalog import resolve_id, spec_for
from kortspil.train import Task
from kortspil.train.mappo import Mappo
from kortspil.train.self_play import Players

SHORT, SIGNS = "PartnersShortSeat-v0", "PartnersSignsSeat-v0"
FOR_TOYS = {"policy": "MlpPolicy", "actor_layers": [16], "critic_layers": [16], "batch_size": 256}


def new_learner(
    env=SHORT, rules=(), seats=("self", "self"), seed=0, repeats=1, threads=1, n_envs=8, **options
):
    spec = spec_for(env, **dict(rules))
    players = Players(spec, [seats[0]], [seats[1]])
    task = Task(resolve_id(env), spec, 10_000, n_envs, seed, players, repeats, threads)
    return Mappo(task, **{"n_steps": 16, "batch_size": 64} | options)


def shaken(learner):
    """A young policy is nearly uniform and ignores its memory, which would hide a mistake."""
    noise = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weights in learner.modules.parameters():
            weights += 0.1 * torch.randn(weights.shape, generator=noise)
    return learner


def changed(before, after):
    return {name for name, old in before.weights.items() if (after.weights[name] != old).any()}


def scores(agent, observations, masks):
    return np.array([agent.scores(*line) for line in zip(observations, masks, strict=True)])
