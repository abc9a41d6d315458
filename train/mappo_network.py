"""The networks of `learner: mappo`. Subclass one of them for your own: see docs/mappo.md."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from kortspil.agents import Spec
from kortspil.agents.features import Description, features_for, legal_moves, unseen_cards
from kortspil.agents.mappo import Architecture
from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.train.logits import IMPOSSIBLE, checked_logits

__all__ = ["ActorCritic", "CardNetwork", "Inputs", "Mlp", "RawNetwork"]


class Inputs(NamedTuple):
    """What a network reads of some decisions: arrays when stored, and tensors when in use."""

    positions: Any  # One line for each decision,
    counts: Any  # and the number of its legal moves.
    actions: Any  # One line for each legal move, decision by decision,
    moves: Any  # and its features, if it has any.

    @classmethod
    def of(cls, positions: Array, masks: Bytes) -> Self:
        """For a network whose moves have no features."""
        lines, actions = legal_moves(masks)
        no_features = np.zeros((len(lines), 0), np.float32)
        return cls.described(Description(np.array(positions), lines, actions, no_features))

    @classmethod
    def described(cls, description: Description) -> Self:
        positions, lines, actions, moves = description
        return cls(positions, np.bincount(lines, minlength=len(positions)), actions, moves)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def lines(self) -> Tensor:
        """For each legal move, the line of its decision."""
        return torch.repeat_interleave(self.counts)

    def take(self, lines: Ints) -> Self:
        counts, ends = self.counts[lines], self.counts.cumsum()[lines]
        moves = np.arange(counts.sum()) + np.repeat(ends - counts.cumsum(), counts)
        return type(self)(self.positions[lines], counts, self.actions[moves], self.moves[moves])

    def to(self, device: torch.device) -> Self:
        return type(self)(*(torch.as_tensor(part, device=device) for part in self))


class ActorCritic(nn.Module):
    """An optional GRU and a critic, which read the positions. A subclass adds the actor."""

    def __init__(self, spec: Spec, architecture: Architecture, position_size: int) -> None:
        super().__init__()
        self.spec, self.architecture, memory = spec, architecture, architecture.memory
        self.gru = nn.GRU(position_size, memory) if memory else None
        unseen = unseen_cards(spec).shape[1] if architecture.critic == "state" else 0
        self.critic = Mlp([position_size + unseen, *architecture.critic_layers, 1], memory, 0.1)

    def read(self, observations: Bytes, masks: Bytes) -> Inputs:
        """Is called once for each step. What it gives is stored for all epochs."""
        raise NotImplementedError(f"{type(self).__name__} needs the method read.")

    def logits(self, inputs: Inputs, memories: Tensor) -> Tensor:
        """One logit for each legal move."""
        raise NotImplementedError(f"{type(self).__name__} needs the method logits.")

    def values(self, inputs: Inputs, memories: Tensor, unseen: Tensor) -> Tensor:
        values: Tensor = self.critic(torch.cat([inputs.positions, unseen], 1), memories)[:, 0]
        return values

    def remember(self, inputs: Inputs, memories: Tensor, begins: Tensor | None = None) -> Tensor:
        """The memory after each decision.

        A line that `begins` a sequence starts from its line of `memories`, and any other line goes
        on from the one above it. By default each line begins one.
        """
        if self.gru is None:
            return memories
        positions = inputs.positions.float()
        if begins is None:
            return cast(Tensor, self.gru(positions[None], memories[None])[0][0])
        sequences, firsts = begins.cumsum(0) - 1, begins.nonzero()[:, 0]
        times = torch.arange(len(begins), device=begins.device) - firsts[sequences]
        padded = positions.new_zeros(int(times.max()) + 1, len(firsts), positions.shape[1])
        padded[times, sequences] = positions
        return cast(Tensor, self.gru(padded, memories[firsts][None])[0][times, sequences])

    def log_probabilities(self, inputs: Inputs, memories: Tensor) -> Tensor:
        """A line for each decision, in which its legal moves come first and padding follows.

        A softmax over these few costs far less than one over all actions.
        """
        counts = inputs.counts
        is_legal = torch.arange(int(counts.max()), device=counts.device) < counts[:, None]
        table = torch.full(is_legal.shape, IMPOSSIBLE, device=counts.device)
        logits = checked_logits(self.logits(inputs, memories))
        return table.masked_scatter(is_legal, logits).log_softmax(1)


class CardNetwork(ActorCritic):
    """Reads `CardPolicy`'s features: one small network gives each legal move its logit."""

    def __init__(self, spec: Spec, architecture: Architecture) -> None:
        features = features_for(spec)
        super().__init__(spec, architecture, features.position_size)
        self.features = features
        sizes = [features.move_size, *architecture.actor_layers, 1]
        self.actor = Mlp(sizes, architecture.memory, 0.01)

    def read(self, observations: Bytes, masks: Bytes) -> Inputs:
        return Inputs.described(self.features.describe(observations, masks))

    def logits(self, inputs: Inputs, memories: Tensor) -> Tensor:
        logits: Tensor = self.actor(inputs.moves, memories, inputs.counts)[:, 0]
        return logits


class RawNetwork(ActorCritic):
    """Reads the observation as it is, and has one output for each action."""

    def __init__(self, spec: Spec, architecture: Architecture) -> None:
        super().__init__(spec, architecture, spec.layout.size)
        sizes = [spec.layout.size, *architecture.actor_layers, spec.action_count]
        self.actor = Mlp(sizes, architecture.memory, 0.01)

    def read(self, observations: Bytes, masks: Bytes) -> Inputs:
        return Inputs.of(observations, masks)

    def logits(self, inputs: Inputs, memories: Tensor) -> Tensor:
        logits: Tensor = self.actor(inputs.positions, memories)[inputs.lines, inputs.actions]
        return logits


class Mlp(nn.Module):
    """Dense layers with ReLU between them. The first also reads the memory, if there is one."""

    def __init__(self, sizes: Sequence[int], memory: int, last_gain: float) -> None:
        super().__init__()
        layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
        for layer in layers:
            nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)
        self.layers = nn.ModuleList(layers)
        self.recall = nn.Linear(memory, sizes[1], bias=False) if memory else None
        if self.recall:  # So that an actor from `init` plays as it did, until it learns better.
            nn.init.zeros_(self.recall.weight)

    def forward(self, inputs: Tensor, memories: Tensor, repeats: Tensor | None = None) -> Tensor:
        """Line i of `memories` serves `repeats[i]` lines of `inputs`, by default one."""
        first, *others = self.layers
        values: Tensor = first(inputs.float())
        if self.recall:
            recalled = self.recall(memories)
            values += recalled if repeats is None else recalled.repeat_interleave(repeats, 0)
        for layer in others:
            values = layer(values.relu_())
        return values
