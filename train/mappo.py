"""PPO on every seat that the learner holds: MAPPO if the critic reads `state()`, and else IPPO.

It reads from top to bottom, and a copy of this file runs as `learner: my_copy:Mappo`.
A row is one seat of one game, and has a trajectory of its own.
"""

from collections import defaultdict
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from kortspil.agents import Model
from kortspil.agents.features import unseen_cards
from kortspil.agents.mappo import Architecture
from kortspil.envs.arrays import Array, Bytes, Flags, Floats, Ints
from kortspil.errors import InputError, quoted
from kortspil.train import Task
from kortspil.train.mappo_models import build_network, load_model, model_kind
from kortspil.train.mappo_network import ActorCritic, Inputs

__all__ = ["Mappo", "Options"]

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# A pair goes in a straight line from the first to the last, over the whole run.
Schedule = Amount | Annotated[list[Amount], Field(min_length=2, max_length=2)]

EPSILON = 1e-8


class Options(Architecture):
    """See docs/mappo.md. Those that SB3's PPO has too are named as there."""

    key_noun = "option of mappo"

    share_policy: bool = True
    n_steps: Count = 64
    batch_size: Count = 1024
    n_epochs: Count = 1
    learning_rate: Schedule = Field(default_factory=lambda: [2e-3, 0.0])
    clip_range: Schedule = 0.2
    ent_coef: Schedule = 0.0
    vf_coef: Amount = 0.5
    gamma: Share = 0.995
    gae_lambda: Share = 0.85
    max_grad_norm: Annotated[Amount, Field(gt=0)] = 0.5
    device: str = "cpu"


class Decisions(NamedTuple):
    """One line for each decision."""

    inputs: Inputs
    unseen: Bytes  # What only the critic reads.
    rows: Ints
    episodes: Ints  # A number for each row's each episode.
    memories: Floats  # From before the decision.
    choices: Ints  # Which of its legal moves was played.
    log_probabilities: Floats
    rewards_before: Floats  # All that the row was paid since its last decision.

    def take(self, lines: Ints) -> Self:
        arrays: list[Any] = [part[lines] for part in self[1:]]
        return type(self)(self.inputs.take(lines), *arrays)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        inputs, *arrays = zip(*parts, strict=True)
        return cls(Inputs.join(inputs), *map(np.concatenate, arrays))


class Ends(NamedTuple):
    """Trajectories that are over, with the return of each one's last decision."""

    rows: Ints
    returns: Floats


class Mappo:
    def __init__(self, task: Task, **options: Any) -> None:
        critic = "state" if hasattr(task.spec, "state_layout") else "observation"
        self.task = task
        self.options = Options.parse({"critic": critic} | options)
        self.steps = 0
        self.device = checked_device(self.options.device)
        self.rng = np.random.default_rng(task.seed)

        policy_of_seat = [0] * task.spec.seats if self.options.share_policy else own_policies(task)
        seeds = self.rng.integers(1 << 31, size=max(policy_of_seat) + 1).tolist()
        self.networks = [build_network(task.spec, self.options, seed) for seed in seeds]
        self.modules = nn.ModuleList(self.networks).to(self.device)
        self.optimizer = torch.optim.Adam(self.modules.parameters(), eps=1e-5, fused=True)
        # For each policy: what has happened, in order, and has not been learnt from.
        self.rollouts: list[list[Decisions | Ends]] = [[] for _ in self.networks]

        # By row.
        self.policies = np.tile(policy_of_seat, task.n_envs)
        self.episodes = np.arange(len(self.policies))
        self.memories = np.zeros((len(self.policies), self.options.memory), np.float32)
        self.rewards = np.zeros(len(self.policies), np.float32)
        self.table = task.table(self)

    def learn(self) -> dict[str, float]:
        """Plays `n_steps` moves in every game, and then updates each policy."""
        figures: dict[str, list[float]] = defaultdict(list)
        progress = self.steps / self.task.steps
        self.modules.eval()
        for _ in range(self.options.n_steps):
            rows, won, truncated = self.table.play_round()  # It calls `act_batch`.
            self.rewards += self.table.rewards.ravel()
            if len(rows):
                self.end_games(rows, truncated)
                figures["win_rate"] += won.tolist()
        self.modules.train()
        for network, rollout in zip(self.networks, self.rollouts, strict=True):
            for name, value in self.update(network, rollout, progress):
                figures[name].append(value)
        return {f"train/{name}": float(np.mean(values)) for name, values in figures.items()}

    # Playing.

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        """The table calls this for every seat that is ours."""
        states = self.table.state(rows) if self.options.critic == "state" else None
        actions = np.empty_like(rows)
        for policy, lines in self.by_policy(rows):
            actions[lines] = self.act(
                policy, observations[lines], masks[lines], rows[lines], self.unseen(states, lines)
            )
        self.steps += len(rows)
        return actions

    @torch.inference_mode()
    def act(
        self, policy: int, observations: Bytes, masks: Bytes, rows: Ints, unseen: Bytes
    ) -> Ints:
        network = self.networks[policy]
        inputs, memories = network.read(observations, masks), self.memories[rows]
        tensors = inputs.to(self.device)
        after = network.remember(tensors, self.tensor(memories))
        table = array(network.log_probabilities(tensors, after))
        below = np.exp(table).cumsum(1) <= self.rng.random((len(rows), 1))
        choices = np.minimum(below.sum(1), inputs.counts - 1)
        played = choices, table[np.arange(len(rows)), choices], self.rewards[rows]
        self.rollouts[policy].append(
            Decisions(inputs, unseen, rows, self.episodes[rows], memories, *played)
        )
        self.memories[rows], self.rewards[rows] = array(after), 0
        actions: Ints = inputs.actions[inputs.counts.cumsum() - inputs.counts + choices]
        return actions

    def end_games(self, rows: Ints, truncated: Flags) -> None:
        """An episode is a series of games, by default of one. Returns also end at a truncation."""
        if truncated.any():
            self.rewards[rows[truncated]] += self.options.gamma * self.last_values(rows[truncated])
        is_over = self.table.series_starts[rows]
        ended = rows[is_over | truncated]
        for policy, lines in self.by_policy(ended):
            self.rollouts[policy].append(Ends(ended[lines], self.rewards[ended[lines]]))
        self.rewards[ended] = 0
        self.memories[rows[is_over]] = 0
        self.episodes[rows[is_over]] += len(self.episodes)

    def last_values(self, rows: Ints) -> Floats:
        """What these rows still had to gain when their games were truncated."""
        _, observations, states = self.table.last_views
        states = states if self.options.critic == "state" else None
        masks = np.zeros((len(rows), self.task.spec.action_count), np.int8)
        values = np.empty(len(rows), np.float32)
        for policy, lines in self.by_policy(rows):
            network = self.networks[policy]
            inputs = network.read(observations[lines], masks[lines])
            memories, unseen = self.memories[rows[lines]], self.unseen(states, lines)
            values[lines] = self.values(network, inputs, memories, unseen)
        return values

    @torch.inference_mode()
    def values(
        self, network: ActorCritic, inputs: Inputs, memories: Floats, unseen: Bytes
    ) -> Floats:
        inputs = inputs.to(self.device)
        after = network.remember(inputs, self.tensor(memories))
        return array(network.values(inputs, after, self.tensor(unseen)))

    def by_policy(self, rows: Ints) -> list[tuple[int, Ints]]:
        policies = self.policies[rows]
        return [(each, np.flatnonzero(policies == each)) for each in np.unique(policies).tolist()]

    def unseen(self, states: Bytes | None, lines: Ints) -> Bytes:
        if states is None:
            return np.zeros((len(lines), 0), np.int8)
        return unseen_cards(self.task.spec, states)[lines]

    # Learning.

    def update(
        self, network: ActorCritic, rollout: list[Decisions | Ends], progress: float
    ) -> list[tuple[str, float]]:
        """Learns from a rollout. Each row's last decision stays in it, for want of a sequel."""
        if not (parts := [each for each in rollout if isinstance(each, Decisions)]):
            rollout.clear()
            return []
        decisions = Decisions.join(parts)
        values = self.values(network, decisions.inputs, decisions.memories, decisions.unseen)
        advantages, is_known = self.advantages(rollout, values)
        returns = values + advantages
        rollout[:] = [decisions.take(np.flatnonzero(~is_known))]

        options = self.options
        rate, clip_range, ent_coef = (
            float(np.interp(progress, (0, 1), np.broadcast_to(schedule, 2)))
            for schedule in (options.learning_rate, options.clip_range, options.ent_coef)
        )
        self.optimizer.param_groups[0]["lr"] = rate
        figures = [("learning_rate", rate)]
        for _ in range(options.n_epochs):
            for lines in self.minibatches(decisions.episodes, np.flatnonzero(is_known)):
                batch = decisions.take(lines)
                terms = self.losses(network, batch, advantages[lines], returns[lines], clip_range)
                loss = terms["policy_loss"] + options.vf_coef * terms["value_loss"]
                if not loss.isfinite():
                    raise FloatingPointError("The loss is not finite.")
                self.optimizer.zero_grad()
                torch.autograd.backward(loss - ent_coef * terms["entropy"])
                nn.utils.clip_grad_norm_(network.parameters(), options.max_grad_norm, foreach=True)
                self.optimizer.step()
                figures += [(name, term.item()) for name, term in terms.items()]
        return figures

    def advantages(self, rollout: list[Decisions | Ends], values: Floats) -> tuple[Floats, Flags]:
        """Each decision's advantage by GAE along its row, and whether that is known yet."""
        gamma, decay = self.options.gamma, self.options.gae_lambda
        advantages, is_known = np.zeros_like(values), np.zeros(len(values), bool)
        # By row, walking back in time: the return of the decision that we shall meet next.
        later, has_later = np.zeros_like(self.rewards), np.zeros(len(self.rewards), bool)
        end = len(values)
        for event in reversed(rollout):
            rows = event.rows
            if isinstance(event, Ends):
                later[rows] = event.returns
            else:
                lines, end = slice(end - len(rows), end), end - len(rows)
                is_known[lines] = has_later[rows]
                advantages[lines] = has_later[rows] * (later[rows] - values[lines])
                estimates = values[lines] + decay * advantages[lines]
                later[rows] = event.rewards_before + gamma * estimates
            has_later[rows] = True
        return advantages, is_known

    def minibatches(self, episodes: Ints, lines: Ints) -> list[Ints]:
        """Shuffles the lines, but for a memory keeps each episode's together and in order."""
        groups = episodes[lines] if self.options.memory else lines
        distinct, group_of_line = np.unique(groups, return_inverse=True)
        order = np.argsort(self.rng.permutation(len(distinct))[group_of_line], kind="stable")
        count = max(1, round(len(lines) / self.options.batch_size))
        return np.array_split(lines[order], count) if len(lines) else []

    def losses(
        self,
        network: ActorCritic,
        batch: Decisions,
        advantages: Floats,
        returns: Floats,
        clip: float,
    ) -> dict[str, Tensor]:
        inputs = batch.inputs.to(self.device)
        begins = np.diff(batch.episodes, prepend=-1) != 0
        memories = network.remember(inputs, self.tensor(batch.memories), self.tensor(begins))
        table = network.log_probabilities(inputs, memories)
        values = network.values(inputs, memories, self.tensor(batch.unseen))

        gains = self.tensor((advantages - advantages.mean()) / (advantages.std() + EPSILON))
        played = table.gather(1, self.tensor(batch.choices)[:, None])[:, 0]
        log_ratios = played - self.tensor(batch.log_probabilities)
        ratios = log_ratios.exp()
        clipped = ratios.clamp(1 - clip, 1 + clip)
        return {
            "policy_loss": -torch.min(ratios * gains, clipped * gains).mean(),
            "value_loss": nn.functional.mse_loss(values, self.tensor(returns)),
            "entropy": -(table.softmax(1) * table).sum(1).mean(),
            "approx_kl": (ratios - 1 - log_ratios).mean(),
        }

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    # What the run asks for.

    def start_from(self, model: Model) -> None:
        for policy, network in enumerate(self.networks):
            load_model(network, model, seat=self.policies.tolist().index(policy))

    def model(self) -> Model:
        weights = {name: array(each).copy() for name, each in self.modules.state_dict().items()}
        return self.task.model(
            model_kind(self.options),
            weights,
            policy_of_seat=self.policies[: self.task.spec.seats].tolist(),
            learnt_on_series=self.task.repeats > 1,
            **self.options.model_dump(include=set(Architecture.model_fields)),
        )

    def state(self) -> Any:
        # As arrays, so that a run can go on where its device is missing.
        moments = {
            index: {name: array(each).copy() for name, each in state.items()}
            for index, state in self.optimizer.state_dict()["state"].items()
        }
        return self.steps, self.model().weights, moments

    def restore(self, state: Any) -> None:
        self.steps, weights, moments = state
        self.modules.load_state_dict(tensors(weights))
        moments = {index: tensors(state) for index, state in moments.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def own_policies(task: Task) -> list[int]:
    """For each seat, its own policy if the learner can hold it, and else one that is trained."""
    owners, lineup = task.spec.owners, task.lineup
    policy_of_seat = [0]
    for seat in range(1, task.spec.seats):
        is_opponent = seat % 2
        if owners[seat] == 0 or "self" in (lineup.opponents if is_opponent else lineup.partner):
            policy_of_seat.append(max(policy_of_seat) + 1)
        else:
            policy_of_seat.append(policy_of_seat[seat - 1 if is_opponent else 0])
    return policy_of_seat


def checked_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).tolist()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"options.device: PyTorch cannot use {quoted(name)}: {reason}") from None
    return torch.device(name)


def array(values: Tensor) -> Array:
    return values.detach().cpu().numpy()


def tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(values) for name, values in arrays.items()}
