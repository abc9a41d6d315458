"""PPO on every seat that the learner holds: MAPPO if the critic reads `state()`, and else IPPO.

It reads from top to bottom, and a copy of this file runs as `learner: my_copy:Mappo`.
A row is one seat of one game, and has a trajectory of its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from kortspil.agents import Model
from kortspil.agents.features import unseen_cards
from kortspil.agents.mappo import Architecture
from kortspil.envs.arrays import Array, Bytes, Flags, Floats, Ints
from kortspil.envs.core.threads import equal_parts, in_threads
from kortspil.errors import AgentError, InputError, is_out_of_memory
from kortspil.settings import Amount, Count, Schedule, Share
from kortspil.train import Task
from kortspil.train.logits import draw_moves, legal_log_softmax
from kortspil.train.mappo_models import build_network, load_model, model_kind
from kortspil.train.mappo_network import ActorCritic, CardNetwork, Inputs, RawNetwork
from kortspil.train.mappo_rollout import Decisions, Rollout, SeriesSoFar, begins_of, split
from kortspil.train.networks.device import (
    array,
    arrays_of,
    autocast,
    checked_device,
    free_memory,
    on_device,
    tensors,
)
from kortspil.train.networks.sparse import SparseRows

__all__ = ["Mappo", "Options"]

# With less discount, self-play in Partners drifts into games that never end.
GAME_DEFAULTS = {"partners": {"critic": "state", "gamma": 0.98, "gae_lambda": 0.8}}
BATCH_SHARE = 0.7  # The learner waits until it is to move in this share of the games.
LEAST_FOR_A_THREAD = 128  # Decisions. With fewer, the threads would queue for Python.
MOST_THREADS_ON_A_GPU = 4  # Each launches the whole network, for which they queue as well.
SHUFFLED_TOGETHER = 16  # Neighbours in a rollout are of different games, and quick to fetch.
EPSILON = 1e-8


class Options(Architecture):
    """The `options` of a config, which docs/mappo.md explains. They are named as in SB3's PPO."""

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
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


class Mappo:
    """The learner `mappo`. Its keyword arguments are those of `Options`."""

    released_defaults: ClassVar = {"gamma": 0.995, "gae_lambda": 0.85}

    def __init__(self, task: Task, **options: Any) -> None:
        self.task = task
        self.options = Options.parse(GAME_DEFAULTS.get(task.spec.game, {}) | options)
        self.steps = 0
        self.device = checked_device(self.options.device)
        self.rng = np.random.default_rng(task.seed)
        torch.manual_seed(task.seed)  # For dropout and the like.

        policy_of_seat = [0] * task.spec.seats if self.options.share_policy else own_policies(task)
        seeds = self.rng.integers(1 << 31, size=max(policy_of_seat) + 1).tolist()
        self.networks = [build_network(task.spec, self.options, seed) for seed in seeds]
        self.modules = nn.ModuleList(self.networks).to(self.device)
        self.optimizer = torch.optim.Adam(self.modules.parameters(), eps=1e-5, fused=True)
        self.reads_series = getattr(self.networks[0], "series_memory", None) is not None
        # Threads gain more from a part of each batch than from a part of each small operation, and
        # one prepares its part while another waits for a GPU. But a user's network need not be safe
        # to run in several at once.
        is_ours = type(self.networks[0]) in (CardNetwork, RawNetwork)
        threads = task.threads if self.on_cpu else min(task.threads, MOST_THREADS_ON_A_GPU)
        self.threads = threads if is_ours else 1
        self.table = task.table(self)

        rows = task.n_envs * task.spec.seats
        capacity = task.n_envs * self.options.n_steps + rows
        self.require_room_for(capacity)
        self.rollouts = [Rollout(rows, capacity // len(seeds)) for _ in seeds]
        # By row.
        self.policies = np.tile(policy_of_seat, task.n_envs)
        self.episodes = np.arange(rows)
        self.rewards = np.zeros(rows, np.float32)  # Since its last decision.
        self.memories = torch.zeros(rows, self.options.memory, device=self.device)
        self.series = SeriesSoFar()

    def learn(self) -> dict[str, float]:
        """Plays `n_steps` rounds of all games, and then updates each policy."""
        metrics: dict[str, list[float]] = defaultdict(list)
        progress, torch_threads = self.steps / self.task.steps, torch.get_num_threads()
        try:
            torch.set_num_threads(self.task.threads // self.threads)
            self.modules.eval()
            for _ in range(self.options.n_steps):
                metrics["win_rate"] += self.play_round().tolist()
            self.modules.train()
            for network, rollout in zip(self.networks, self.rollouts, strict=True):
                for name, value in self.update(network, rollout, progress).items():
                    metrics[name].append(value)
        except (MemoryError, RuntimeError, AgentError) as error:
            if is_out_of_memory(error) or is_out_of_memory(error.__cause__):
                raise self.too_large("A batch does not fit") from error
            raise
        finally:
            torch.set_num_threads(torch_threads)
        return {f"train/{name}": float(np.mean(each)) for name, each in metrics.items() if each}

    # Playing.

    def play_round(self) -> Flags:
        """Returns, for each of the learner's seats whose game has ended, whether it won."""
        waits = len(self.table.rows_to_decide) < BATCH_SHARE * self.task.n_envs
        rows, won, truncated = self.table.play_round(learner_waits=waits)  # It calls `act_batch`.
        self.rewards += self.table.rewards.ravel()
        if len(rows):
            self.end_games(rows, truncated)
        return won

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        """The table calls this for every seat that is ours."""
        actions = np.empty_like(rows)
        for policy, own in self.by_policy(rows):
            actions[own] = self.act(policy, observations[own], masks[own], rows[own])
        self.steps += len(rows)
        return actions

    def act(self, policy: int, observations: Bytes, masks: Bytes, rows: Ints) -> Ints:
        network, rollout = self.networks[policy], self.rollouts[policy]
        batch: tuple[Array, ...] = observations, masks, rows, self.rng.random(len(rows))
        parts = equal_parts(len(rows), self.threads, LEAST_FOR_A_THREAD)
        decided = in_threads(lambda part: self.decide(network, *(x[part] for x in batch)), parts)
        for part, (decisions, counts, _) in zip(parts, decided, strict=True):
            own = rows[part]
            rollout.add(decisions, counts, own, self.episodes[own], self.rewards[own])
        self.rewards[rows] = 0
        return np.concatenate([actions for *_, actions in decided])

    @torch.no_grad()
    def decide(
        self, network: ActorCritic, observations: Bytes, masks: Bytes, rows: Ints, uniform: Array
    ) -> tuple[Decisions, Ints, Ints]:
        """Also returns the number of legal moves of each decision, and its action."""
        reads_state = self.options.critic == "state" or hasattr(network, "labels")
        states = self.table.state(rows) if reads_state else observations[:, :0]
        arrays = network.read(observations, masks)
        inputs, unseen = self.inputs(network, arrays), self.unseen(states, len(rows))
        with autocast(self.device, self.options.precision):
            before, after = self.remember(network, inputs, rows, keep=True)
            logits, values = network.logits(inputs, after), network.values(inputs, after, unseen)
        # This is the only time in a step that the games wait for the device.
        choices, played = draw_moves(array(logits.float()), arrays.counts, uniform)

        pick_labels = getattr(network, "labels", None)
        labels = self.tensor(np.array(pick_labels(states))) if pick_labels else unseen[:, :0]
        drawn = self.tensor(choices), self.tensor(played)
        decisions = Decisions(inputs, unseen, labels, before, *drawn, values.float())
        return decisions, arrays.counts, arrays.actions[arrays.firsts + choices]

    def inputs(self, network: ActorCritic, arrays: Inputs) -> Inputs:
        inputs = Inputs._make(map(self.tensor, arrays))
        # A subclass may do anything with the features, so it is given them as tensors.
        if type(network) is CardNetwork and self.on_cpu:
            positions, moves = SparseRows.of(arrays.positions), SparseRows.of(arrays.moves)
            return inputs._replace(positions=positions, moves=moves)
        return inputs

    def remember(
        self, network: ActorCritic, inputs: Inputs, rows: Ints, keep: bool
    ) -> tuple[Tensor, Tensor]:
        """These rows' memories before and after they read one more position."""
        if not self.options.memory:
            return self.memories[: len(rows)], self.memories[: len(rows)]
        indices = self.tensor(rows)
        before = self.memories.index_select(0, indices)
        if self.reads_series:
            return before, self.series.remember(network, inputs, rows, keep)
        after = network.remember(inputs, before).float()
        if keep:
            self.memories.index_copy_(0, indices, after)
        return before, after

    def end_games(self, rows: Ints, truncated: Flags) -> None:
        """An episode is a series of games, by default of one. Returns also end at a truncation."""
        if truncated.any():
            self.rewards[rows[truncated]] += self.options.gamma * self.last_values(rows[truncated])
        is_over = self.table.series_starts[rows]
        ended, over = rows[is_over | truncated], rows[is_over]
        for policy, own in self.by_policy(ended):
            self.rollouts[policy].end(ended[own], self.rewards[ended[own]])
        self.rewards[ended] = 0
        self.episodes[over] += len(self.episodes)
        self.memories.index_fill_(0, self.tensor(over), 0)
        self.series.forget(over)

    @torch.no_grad()
    def last_values(self, rows: Ints) -> Floats:
        """What these rows still had to gain when their games were truncated."""
        _, observations, states = self.table.last_views
        masks = np.zeros((len(rows), self.task.spec.action_count), np.int8)
        values = np.empty(len(rows), np.float32)
        for policy, own in self.by_policy(rows):
            network = self.networks[policy]
            inputs = self.inputs(network, network.read(observations[own], masks[own]))
            _, after = self.remember(network, inputs, rows[own], keep=False)
            unseen = self.unseen(None if states is None else states[own], len(after))
            values[own] = array(network.values(inputs, after, unseen))
        return values

    def by_policy(self, rows: Ints) -> list[tuple[int, Ints | slice]]:
        """Each policy that plays some of these rows, and which of them."""
        if len(self.networks) == 1:
            return [(0, slice(None))]
        policies = self.policies[rows]
        return [(each, np.flatnonzero(policies == each)) for each in np.unique(policies).tolist()]

    def unseen(self, states: Bytes | None, count: int) -> Tensor:
        if states is None or self.options.critic != "state":
            return torch.zeros(count, 0, device=self.device)
        return self.tensor(unseen_cards(self.task.spec, states))

    # Learning.

    def update(self, network: ActorCritic, rollout: Rollout, progress: float) -> dict[str, float]:
        """Learns from a rollout. The decisions that are not ready stay in it for the next time."""
        options, episodes = self.options, rollout.episodes
        is_ready = ~np.isin(episodes, self.episodes) if self.reads_series else rollout.has_return
        if not is_ready.any():
            return {}
        advantages = rollout.advantages(options.gamma, options.gae_lambda)
        rate, clip_range, ent_coef = (
            float(np.interp(progress, (0, 1), np.broadcast_to(schedule, 2)))
            for schedule in (options.learning_rate, options.clip_range, options.ent_coef)
        )
        self.optimizer.param_groups[0]["lr"] = rate
        parameters = [each for each in network.parameters() if each.requires_grad]
        # A memory needs each episode's decisions together and in order.
        sequences = episodes if options.memory else np.arange(len(episodes))

        def gradients(minibatch: Ints, part: Ints) -> tuple[dict[str, Tensor], Sequence[Tensor]]:
            """A part's shares of its minibatch's losses and gradients."""
            spread, mean = torch.std_mean(self.tensor(advantages[minibatch]), correction=0)
            batch, own = rollout.take(part), self.tensor(advantages[part])
            gains, begins = (own - mean) / (spread + EPSILON), begins_of(sequences[part])
            terms = self.losses(network, batch, own, gains, torch.as_tensor(begins), clip_range)
            terms = {name: each * (len(part) / len(minibatch)) for name, each in terms.items()}
            loss = terms["policy_loss"] + options.vf_coef * terms["value_loss"]
            loss = loss - ent_coef * terms["entropy"] + terms.get("auxiliary_loss", 0)
            shares = torch.autograd.grad(loss, parameters, materialize_grads=True)
            return {name: each.detach() for name, each in terms.items()}, shares

        history, threads = [], self.threads if self.on_cpu else 1
        for _ in range(options.n_epochs):
            for minibatch in self.minibatches(sequences, np.flatnonzero(is_ready)):
                parts = split(minibatch, sequences, threads, LEAST_FOR_A_THREAD)
                terms, shares = zip(*in_threads(partial(gradients, minibatch), parts), strict=True)
                for weights, *own in zip(parameters, *shares, strict=True):
                    weights.grad = sum(own, torch.zeros_like(weights))
                nn.utils.clip_grad_norm_(parameters, options.max_grad_norm, foreach=True)
                self.optimizer.step()
                history.append(torch.stack([torch.stack([*t.values()]) for t in terms]).sum(0))
        self.optimizer.zero_grad()  # Or another policy's update would move these weights too.
        rollout.keep(np.flatnonzero(~is_ready))
        means = array(torch.stack(history).mean(0))  # Read once, so that a GPU is never idle.
        if not np.isfinite(means).all():
            raise FloatingPointError("The loss is not finite.")
        return dict(zip(terms[0], means.tolist(), strict=True)) | {"learning_rate": rate}

    def minibatches(self, sequences: Ints, indices: Ints) -> list[Ints]:
        """Shuffles whole sequences, or without a memory short runs of decisions."""
        keys = sequences[indices] // (1 if self.options.memory else SHUFFLED_TOGETHER)
        distinct, groups = np.unique(keys, return_inverse=True)
        order = self.rng.permutation(len(distinct))[groups].argsort(kind="stable")
        return split(indices[order], sequences, round(len(indices) / self.options.batch_size))

    def losses(
        self,
        network: ActorCritic,
        batch: Decisions,
        advantages: Tensor,
        gains: Tensor,
        begins: Tensor,
        clip_range: float,
    ) -> dict[str, Tensor]:
        """`gains` are the advantages, normalised over the minibatch."""
        inputs, terms = batch.inputs, {}
        with autocast(self.device, self.options.precision):
            memories = network.remember(inputs, batch.memories, begins)
            logits = network.logits(inputs, memories)
            values = network.values(inputs, memories, batch.unseen).float()
            if auxiliary_loss := getattr(network, "auxiliary_loss", None):
                terms["auxiliary_loss"] = auxiliary_loss(inputs, memories, batch.labels).float()

        log_probabilities = legal_log_softmax(logits, inputs.lines, len(values))
        played = log_probabilities.index_select(0, inputs.firsts + batch.choices)
        log_ratios = played - batch.log_probabilities
        ratios = log_ratios.exp()
        clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
        return terms | {
            "policy_loss": -torch.min(ratios * gains, clipped * gains).mean(),
            "value_loss": nn.functional.mse_loss(values, batch.values + advantages),
            "entropy": -log_probabilities.exp().dot(log_probabilities) / len(values),
            "approx_kl": (ratios - 1 - log_ratios).mean(),
        }

    # The device.

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def tensor(self, values: Array) -> Tensor:
        return on_device(values, self.device)

    def require_room_for(self, decisions: int) -> None:
        """Asks beforehand, since the system kills a process that uses up the memory."""
        games = self.table.games
        sample = self.networks[0].read(*games.observe(games.rows[:64]))
        size = sum(part.nbytes for part in sample) / len(sample.counts)
        needed = decisions * (size + self.options.memory * torch.float32.itemsize)
        if needed > free_memory(self.device):
            raise self.too_large(f"A rollout needs {needed / 1e9:,.0f} GB, which does not fit")

    def too_large(self, problem: str) -> InputError:
        return InputError(
            f"{problem} in the memory of {self.device}. Lower n_envs, which is "
            f"{self.task.n_envs:,}; options.n_steps, which is {self.options.n_steps:,}; or "
            f"options.batch_size, which is {self.options.batch_size:,}."
        )

    # What the run asks for.

    def start_from(self, model: Model) -> None:
        for policy, network in enumerate(self.networks):
            load_model(network, model, seat=self.policies.tolist().index(policy))

    def model(self) -> Model:
        return self.task.model(
            model_kind(self.options),
            arrays_of(self.modules.state_dict()),
            policy_of_seat=self.policies[: self.task.spec.seats].tolist(),
            learnt_on_series=self.task.repeats > 1,
            **self.options.model_dump(include=set(Architecture.model_fields)),
        )

    def state(self) -> Any:
        # As arrays, so that a run can go on where its device is missing.
        states = self.optimizer.state_dict()["state"]
        moments = {index: arrays_of(state) for index, state in states.items()}
        return self.steps, self.model().weights, moments

    def restore(self, state: Any) -> None:
        self.steps, weights, moments = state
        self.modules.load_state_dict(tensors(weights))
        moments = {index: tensors(state) for index, state in moments.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def own_policies(task: Task) -> list[int]:
    """For each seat, its own policy if the learner can hold it, and else one that is trained."""
    owners, players = task.spec.owners, task.players
    policy_of_seat = [0]
    for seat in range(1, task.spec.seats):
        is_opponent = seat % 2
        if owners[seat] == 0 or "self" in (players.opponents if is_opponent else players.partner):
            policy_of_seat.append(max(policy_of_seat) + 1)
        else:
            policy_of_seat.append(policy_of_seat[seat - 1 if is_opponent else 0])
    return policy_of_seat
