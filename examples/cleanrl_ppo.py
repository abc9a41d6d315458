"""PPO with masks in one file, in the manner of CleanRL, on the native vector environment."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.distributions import Categorical

import kortspil
from kortspil.agents import Spec, spec_of
from kortspil.envs.arrays import Array

ENV_ID = "PartnersShortSeat-v0"
RULES: dict[str, Any] = {"reward": "progress", "on_illegal": "raise"}
GAMES, ROLLOUT, EPOCHS, MINIBATCH = 256, 32, 2, 1024
GAMMA, LAMBDA, CLIP, ENTROPY, LEARNING_RATE = 0.99, 0.9, 0.2, 0.005, 1e-3


class Agent(nn.Module):
    scale: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / torch.tensor(spec.observation_space.high).float())
        self.body = nn.Sequential(nn.Linear(len(self.scale), 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, spec.action_count), nn.Linear(128, 1)

    def forward(self, observations: Array, masks: Array) -> tuple[Categorical, Tensor]:
        hidden = self.body(torch.as_tensor(observations) * self.scale)
        logits = self.actor(hidden).masked_fill(torch.as_tensor(masks) == 0, -1e8)
        return Categorical(logits=logits, validate_args=False), self.critic(hidden).squeeze(-1)

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array, rows: Array, starts: Array) -> Array:
        """This is all that `kortspil.evaluate` needs."""
        return self.forward(observations, masks)[0].mode.numpy()


@torch.no_grad()
def collect(
    agent: Agent, envs: gym.vector.VectorEnv[Any, Any, Any], observations: Array, masks: Array
) -> tuple[list[Tensor], Array, Array]:
    """Plays `ROLLOUT` steps in every game. Returns them, and where the games then stand."""
    steps = []
    for _ in range(ROLLOUT):
        policy, values = agent(observations, masks)
        actions = policy.sample()
        following, rewards, terminated, truncated, info = envs.step(actions.numpy())
        for row in np.flatnonzero(truncated & ~terminated):  # Cut short, so it had more to gain.
            rewards[row] += GAMMA * agent(info["final_obs"][row], masks[row])[1].item()
        done = terminated | truncated
        step = observations, masks, actions, policy.log_prob(actions), values, rewards, done
        steps.append([torch.as_tensor(each) for each in step])
        observations, masks = following, info["action_mask"]

    *decisions, values, rewards, dones = map(torch.stack, zip(*steps, strict=True))
    advantages = torch.zeros_like(values)
    advantage, next_value = 0.0, agent(observations, masks)[1]
    for t in reversed(range(ROLLOUT)):
        onward = GAMMA * ~dones[t] * (next_value + LAMBDA * advantage)
        advantage = advantages[t] = rewards[t] + onward - values[t]
        next_value = values[t]
    batch = [each.flatten(0, 1) for each in (*decisions, advantages, advantages + values)]
    return batch, observations, masks


def update(agent: Agent, optimizer: torch.optim.Optimizer, batch: list[Tensor]) -> None:
    observations, masks, actions, log_probs, advantages, returns = batch
    policy, values = agent(observations, masks)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratios = (policy.log_prob(actions) - log_probs).exp()
    gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
    loss = -gains + 0.5 * (values - returns) ** 2 - ENTROPY * policy.entropy()
    optimizer.zero_grad()
    loss.mean().backward()
    nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
    optimizer.step()


def report(label: str, agent: Agent, games: int) -> None:
    result = kortspil.evaluate(ENV_ID, agent, opponent="random", games=games, settings=RULES)
    print(f"{label}: {result.estimate}")


def main(steps: int = 200_000, games: int = 1000) -> None:
    torch.manual_seed(0)
    others: dict[str, Any] = {"partner": "random", "opponents": "random"}
    envs = gym.make_vec(ENV_ID, GAMES, autoreset_mode="SameStep", **others, **RULES)
    agent = Agent(spec_of(envs))
    optimizer = torch.optim.Adam(agent.parameters(), LEARNING_RATE, eps=1e-5)
    report("before", agent, games)

    observations, info = envs.reset(seed=0)
    masks = info["action_mask"]
    for _ in range(0, steps, GAMES * ROLLOUT):
        batch, observations, masks = collect(agent, envs, observations, masks)
        for _ in range(EPOCHS):
            for lines in torch.split(torch.randperm(GAMES * ROLLOUT), MINIBATCH):
                update(agent, optimizer, [each[lines] for each in batch])
    report("after", agent, games)


if __name__ == "__main__":
    typer.run(main)
