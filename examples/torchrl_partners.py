"""TorchRL's PPO on Partners: self-play with one masked policy in all four seats."""

from typing import Any

import torch
import typer
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.envs import MarlGroupMapType, PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import kortspil
from kortspil.envs import partners_v0
from kortspil.envs.arrays import Array

RULES: dict[str, Any] = {"head_start": True, "reward": "progress", "on_illegal": "raise"}
OBSERVATION = ("observation", "observation")
ROLLOUT, EPOCHS, MINIBATCH = 1024, 2, 256


class Network(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, outputs))

    def forward(self, observations: Tensor) -> Any:
        return super().forward(observations.float())  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def act_batch(self, observations: Array, masks: Array, rows: Array, starts: Array) -> Array:
        """This is all that `kortspil.evaluate` needs."""
        logits: Tensor = self(torch.tensor(observations))
        return logits.masked_fill(torch.tensor(masks) == 0, -torch.inf).argmax(1).numpy()


def own_decisions(rollout: TensorDictBase, gae: GAE) -> TensorDictBase:
    """Each seat has a trajectory of the whole game, and learns from the steps at which it moved."""
    seats = rollout["agents"]
    seats["next"] = rollout["next", "agents"]
    by_seat = gae(seats.transpose(0, 1).contiguous(), time_dim=1)
    return by_seat[by_seat["mask"]]


def main(steps: int = 10_000, games: int = 400) -> None:
    torch.manual_seed(0)
    game = partners_v0.env(**RULES)
    spec = game.game_spec
    env = PettingZooWrapper(
        game, group_map=MarlGroupMapType.ALL_IN_ONE_GROUP, use_mask=True, seed=0
    )
    network = Network(spec.layout.size, spec.action_count)
    actor = ProbabilisticActor(
        TensorDictModule(network, [OBSERVATION], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(Network(spec.layout.size, 1), [OBSERVATION], ["state_value"])
    gae = GAE(gamma=0.997, lmbda=0.95, value_network=critic)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.005, normalize_advantage=True)
    optimizer = torch.optim.Adam(ppo.parameters(), 1e-3)

    def policy(tensordict: TensorDictBase) -> TensorDictBase:
        actor(tensordict["agents"])  # Each seat gets an action, and the mover's is played.
        return tensordict

    for done in range(ROLLOUT, steps + ROLLOUT, ROLLOUT):
        with torch.no_grad():
            rollout = env.rollout(ROLLOUT, policy, break_when_any_done=False)
            decisions = own_decisions(rollout, gae)
        for _ in range(EPOCHS):
            for lines in torch.split(torch.randperm(len(decisions)), MINIBATCH):
                losses = ppo(decisions[lines])
                optimizer.zero_grad()
                loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                loss.backward()
                optimizer.step()
        print(f"{done:,} steps, {rollout['next', 'done'].sum()} more games")

    result = kortspil.evaluate("partners", network, opponent="random", games=games, settings=RULES)
    print(f"against random: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
