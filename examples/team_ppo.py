"""Self-play PPO on `partners_v0.vector_env`: one policy learns from all four seats."""

import torch
import typer
from torch import Tensor, nn
from torch.distributions import Categorical

import kortspil
from kortspil.agents import Spec, features
from kortspil.envs.arrays import Array
from kortspil.envs.partners_v0 import AllSeatsEnv, Step, vector_env

GAMES, ROLLOUT, MINIBATCH = 128, 32, 512
GAMMA, LAMBDA, CLIP, LEARNING_RATE = 0.99, 0.8, 0.2, 2e-3
SIGN_OF_TEAM = torch.tensor([1.0, -1.0, 1.0, -1.0])  # By seat.


def mlp(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))


class Team(nn.Module):
    """Gives each legal move a logit from its hand-crafted features, and the position a value."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.features = features.features_for(spec)
        self.actor, self.critic = mlp(self.features.move_size), mlp(self.features.position_size)

    def forward(self, observations: Array, masks: Array) -> tuple[Categorical, Tensor]:
        described = self.features.describe(observations, masks)
        positions, lines, actions, moves = map(torch.as_tensor, described)
        logits = torch.full(masks.shape, -1e8).index_put((lines, actions), self.actor(moves)[:, 0])
        return Categorical(logits=logits, validate_args=False), self.critic(positions)[:, 0]

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array, rows: Array, starts: Array) -> Array:
        """This is all that `kortspil.evaluate` needs."""
        return self.forward(observations, masks)[0].mode.numpy()


@torch.no_grad()
def collect(team: Team, games: AllSeatsEnv, step: Step) -> tuple[list[Tensor], Step]:
    """Plays `ROLLOUT` moves in each game. It is zero-sum, so seat 0's return gives everyone's."""
    decisions, outcomes = [], []
    for _ in range(ROLLOUT):
        policy, values = team(step.observation, step.action_mask)
        actions, signs = policy.sample(), SIGN_OF_TEAM[step.seat]
        seen = map(torch.as_tensor, (step.observation, step.action_mask))
        decisions.append([*seen, actions, policy.log_prob(actions)])
        step = games.step(actions.numpy())
        rewards = torch.tensor(step.rewards[:, 0]).float()
        if step.truncated.any():  # Those games were cut short, so seat 0 had more to gain.
            last = team(games.final_observation(0), 0 * step.action_mask[step.truncated])[1]
            rewards[torch.tensor(step.truncated)] += GAMMA * last
        ended = torch.tensor(step.terminated | step.truncated)
        outcomes.append([signs, signs * values, rewards, ended])

    later = SIGN_OF_TEAM[step.seat] * team(step.observation, step.action_mask)[1]
    for t in reversed(range(ROLLOUT)):
        signs, values, rewards, ended = outcomes[t]
        returns = rewards + GAMMA * later * ~ended
        decisions[t] += [signs * (returns - values), signs * returns]  # As the mover sees them.
        later = values + LAMBDA * (returns - values)
    return [torch.cat(each) for each in zip(*decisions, strict=True)], step


def update(team: Team, optimizer: torch.optim.Optimizer, batch: list[Tensor]) -> None:
    observations, masks, actions, log_probs, advantages, returns = batch
    policy, values = team(observations.numpy(), masks.numpy())
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratios = (policy.log_prob(actions) - log_probs).exp()
    gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
    optimizer.zero_grad()
    (0.5 * (values - returns) ** 2 - gains).mean().backward()
    nn.utils.clip_grad_norm_(team.parameters(), 0.5)
    optimizer.step()


def main(steps: int = 300_000, games: int = 1000) -> None:
    torch.manual_seed(0)
    envs = vector_env(GAMES, head_start=True, reward="progress", on_illegal="raise")
    team, step = Team(envs.game_spec), envs.reset(seed=0)
    optimizer = torch.optim.Adam(team.parameters(), LEARNING_RATE, eps=1e-5)
    for _ in range(0, steps, GAMES * ROLLOUT):
        batch, step = collect(team, envs, step)
        for lines in torch.split(torch.randperm(GAMES * ROLLOUT), MINIBATCH):
            update(team, optimizer, [each[lines] for each in batch])
    rules = envs.game_spec.arguments
    result = kortspil.evaluate("partners", team, opponent="greedy", games=games, settings=rules)
    print(f"against greedy: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
