"""RLlib's PPO on Partners: self-play with one masked policy in all four seats, on a Ray cluster."""

from typing import Annotated, Any

import ray
import torch
import typer
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env
from torch import Tensor, nn

import kortspil
from kortspil.envs import partners_v0
from kortspil.envs.arrays import Array

RULES: dict[str, Any] = {"head_start": True, "reward": "progress", "on_illegal": "raise"}


class MaskedModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """RLlib's own masking example wants the key `observations`. This reads PettingZoo's keys."""

    def setup(self) -> None:
        size = self.observation_space["observation"].shape[0]
        self.body = nn.Sequential(nn.Linear(size, 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, self.action_space.n), nn.Linear(128, 1)

    def logits(self, observations: Tensor, masks: Tensor) -> Tensor:
        logits: Tensor = self.actor(self.body(observations.float()))
        return logits.masked_fill(masks == 0, -1e8)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Tensor]:
        seen = batch[Columns.OBS]
        return {Columns.ACTION_DIST_INPUTS: self.logits(seen["observation"], seen["action_mask"])}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.critic(self.body(batch[Columns.OBS]["observation"].float())).squeeze(-1)


class Trained:
    """The module as an agent for `kortspil.evaluate`."""

    def __init__(self, module: MaskedModule) -> None:
        self.module = module

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array, rows: Array, starts: Array) -> Array:
        return self.module.logits(torch.tensor(observations), torch.tensor(masks)).argmax(1).numpy()


def main(
    address: Annotated[str, typer.Argument(help="The cluster's HOST:PORT, or auto.")],
    steps: int = 20_000,
    runners: int = 1,
    games: int = 400,
) -> None:
    ray.init(address)
    register_env("partners", lambda _: PettingZooEnv(partners_v0.env(**RULES)))
    algorithm = (
        PPOConfig()
        .environment("partners", disable_env_checking=True)  # Its check plays an unmasked action.
        .env_runners(num_env_runners=runners, sample_timeout_s=600)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(lr=1e-3, lambda_=0.9, train_batch_size_per_learner=2048)
        .training(minibatch_size=256, num_epochs=2)
        # By default RLlib would restart a runner whose environment raised, and carry on.
        .fault_tolerance(restart_failed_env_runners=False)
        .debugging(seed=0)
        .build_algo()
    )
    done = 0
    while done < steps:
        sampled = algorithm.train()["env_runners"]
        done = int(sampled["num_env_steps_sampled_lifetime"])
        print(f"{done:,} steps, {sampled.get('num_episodes_lifetime', 0):.0f} games")

    agent = Trained(algorithm.get_module("shared"))
    result = kortspil.evaluate("partners", agent, opponent="random", games=games, settings=RULES)
    print(f"against random: {result.estimate}")
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    typer.run(main)
