"""TorchRL's MAPPO through `partners_v0.parallel_env`: a shared actor, and a critic of all seats."""

from typing import Any

import torch
import typer
from pettingzoo.utils import BaseParallelWrapper
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.envs import MarlGroupMapType, PettingZooWrapper
from torchrl.modules import MaskedCategorical, MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import MAPPOLoss

import kortspil
from kortspil.envs import partners_v0
from kortspil.envs.arrays import Array

RULES: dict[str, Any] = {"head_start": True, "reward": "progress", "on_illegal": "raise"}
OBSERVATION, VALUE = ("agents", "observation", "observation"), ("agents", "state_value")
SEATS, ROLLOUT, EPOCHS, MINIBATCH = 4, 1024, 2, 256


class OneMask(BaseParallelWrapper):  # type: ignore[misc]
    """TorchRL fails on a mask that is in the info as well as in the observation."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        return without_masks(*super().reset(seed, options))

    def step(self, actions: dict[str, int]) -> tuple[Any, ...]:
        return without_masks(*super().step(actions))


def without_masks(*results: Any) -> tuple[Any, ...]:
    for info in results[-1].values():
        del info["action_mask"]
    return results


class ToFloat(nn.Module):
    def forward(self, observations: Tensor) -> Tensor:
        return observations.float()


class Actor(nn.Sequential):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__(ToFloat(), nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, actions))

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array, rows: Array, starts: Array) -> Array:
        """This is all that `kortspil.evaluate` needs. Its masks have no `wait`, the last action."""
        logits: Tensor = self(torch.tensor(observations))[:, :-1]
        return logits.masked_fill(torch.tensor(masks) == 0, -torch.inf).argmax(1).numpy()


def main(steps: int = 10_000, games: int = 400) -> None:
    torch.manual_seed(0)
    game = partners_v0.parallel_env(**RULES)
    size = game.game_spec.layout.size
    env = PettingZooWrapper(OneMask(game), group_map=MarlGroupMapType.ALL_IN_ONE_GROUP, seed=0)
    network = Actor(size, int(game.action_space("player_0").n))
    # A seat that is not to move can only wait, with probability 1, which adds no gradient.
    actor = ProbabilisticActor(
        TensorDictModule(network, [OBSERVATION], [("agents", "logits")]),
        in_keys={"logits": ("agents", "logits"), "mask": ("agents", "action_mask")},
        out_keys=[env.action_key],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    # The teams' rewards are opposite, so each seat needs a value of its own.
    values = MultiAgentMLP(size, 1, SEATS, centralized=True, share_params=False, num_cells=[32])
    critic = TensorDictModule(nn.Sequential(ToFloat(), values), [OBSERVATION], [VALUE])
    mappo = MAPPOLoss(actor, critic, entropy_coeff=0.005)
    endings = {key: ("agents", key) for key in ("done", "terminated")}
    mappo.set_keys(action=env.action_key, reward=env.reward_key, value=VALUE, **endings)
    mappo.make_value_estimator(gamma=0.997, lmbda=0.95)
    optimizer = torch.optim.Adam(mappo.parameters(), 1e-3)

    for done in range(ROLLOUT, steps + ROLLOUT, ROLLOUT):
        with torch.no_grad():
            rollout = env.rollout(ROLLOUT, actor, break_when_any_done=False)
            mappo.value_estimator(rollout)
        for _ in range(EPOCHS):
            for lines in torch.split(torch.randperm(ROLLOUT), MINIBATCH):
                losses = mappo(rollout[lines])
                optimizer.zero_grad()
                loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                loss.backward()
                optimizer.step()
        illegal = rollout["next", "agents", "info", "illegal_action"].sum()
        print(f"{done:,} steps, {rollout['next', 'done'].sum()} more games, {illegal:.0f} illegal")

    result = kortspil.evaluate("partners", network, opponent="random", games=games, settings=RULES)
    print(f"against random: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
