"""The networks of `learner: mappo`. Subclass one of them for your own: see docs/mappo.md."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from kortspil.agents import Spec
from kortspil.agents.features import Description, features_for, legal_moves, unseen_cards
from kortspil.agents.mappo import Architecture
from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.errors import InputError
from kortspil.train.logits import IMPOSSIBLE, checked_logits
from kortspil.train.networks.layers import SparseLinear, dense_layers, ranges, run_gru, side_by_side

__all__ = ["ActorCritic", "CardNetwork", "Inputs", "Mlp", "RawNetwork"]


class Inputs(NamedTuple):
    """What a network reads of a batch: arrays from `read`, and tensors everywhere else.

    Attributes:
        positions: The features of each decision.
        counts: The number of legal moves of each decision.
        actions: The action of each legal move, decision by decision.
        moves: The features of each legal move, if the network has any.
    """

    positions: Any
    counts: Any
    actions: Any
    moves: Any

    @classmethod
    def of(cls, positions: Array, masks: Bytes) -> Self:
        """For a network whose moves have no features."""
        lines, actions = legal_moves(masks)
        no_features = np.zeros((len(lines), 0), np.float32)
        positions = np.ascontiguousarray(positions)
        return cls.described(Description(positions, lines, actions, no_features))

    @classmethod
    def described(cls, description: Description) -> Self:
        """For a network that reads the hand-crafted features."""
        positions, lines, actions, moves = description
        return cls(positions, np.bincount(lines, minlength=len(positions)), actions, moves)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Several batches of arrays as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def lines(self) -> Tensor:
        """For each legal move, the index of its decision."""
        return torch.repeat_interleave(self.counts, output_size=len(self.actions))

    @property
    def firsts(self) -> Any:
        """For each decision, the index of its first legal move."""
        return self.counts.cumsum(0) - self.counts

    def take(self, lines: Ints) -> Self:
        """Some of the decisions, from arrays."""
        counts = self.counts[lines]
        moves = ranges(self.firsts[lines], counts)
        return type(self)(self.positions[lines], counts, self.actions[moves], self.moves[moves])

    def to(self, device: torch.device) -> Self:
        """As tensors."""
        return type(self)(*(torch.as_tensor(part, device=device) for part in self))


class ActorCritic(nn.Module):
    """A critic and an optional memory, which read the positions. A subclass adds the actor.

    It is built as `MyNetwork(spec, architecture, **options.network)`, and writes `read` and
    `logits`. For an auxiliary loss it may also have these two, which are never called in play:

    - `labels(states)` picks an array of labels, one for each decision, from Partners' `state()`.
    - `auxiliary_loss(inputs, memories, labels)` returns a number that is added to PPO's loss.
    """

    def __init__(self, spec: Spec, architecture: Architecture, position_size: int) -> None:
        super().__init__()
        self.spec, self.architecture, memory = spec, architecture, architecture.memory
        self.gru = nn.GRU(position_size, memory) if memory else None
        self.series_memory: nn.Module | None = None
        unseen = unseen_cards(spec).shape[1] if architecture.critic == "state" else 0
        self.critic = Mlp([position_size + unseen, *architecture.critic_layers, 1], memory, 0.1)

    def replace_gru(self, memory: nn.Module) -> None:
        """Uses a memory that reads all of a seat's positions since its series began.

        Args:
            memory: Maps `(series, time, position_size)` to `(series, time, options.memory)`. An
                output may not depend on later inputs, among which is the padding.
        """
        if not self.architecture.memory:
            raise InputError("Set options.memory to the number of outputs of the network's memory.")
        self.gru, self.series_memory = None, memory

    def read(self, observations: Bytes, masks: Bytes) -> Inputs:
        """Computes the inputs, with NumPy. They are computed once, and kept for all epochs."""
        raise NotImplementedError(f"{type(self).__name__} needs the method read.")

    def logits(self, inputs: Inputs, memories: Tensor) -> Tensor:
        """One logit for each legal move."""
        raise NotImplementedError(f"{type(self).__name__} needs the method logits.")

    def values(self, inputs: Inputs, memories: Tensor, unseen: Tensor) -> Tensor:
        """The critic's estimates. `unseen` holds the hands and gifts, if it reads `state()`."""
        both = side_by_side(inputs.positions, unseen)
        values: Tensor = self.critic(both, memories)[:, 0]
        return values

    def remember(self, inputs: Inputs, memories: Tensor, begins: Tensor | None = None) -> Tensor:
        """The memory after each decision.

        Args:
            inputs: Sequences of decisions, one after the other.
            memories: The memory before each decision.
            begins: Marks the first decision of each sequence. By default each is one.
        """
        if self.gru is not None:
            return run_gru(self.gru, inputs.positions, memories, begins)
        if self.series_memory is None:
            return memories
        if begins is None:
            raise InputError("A memory that replaces the GRU must be given whole series.")
        firsts = begins.nonzero()[1:, 0].cpu()
        series = inputs.positions.float().tensor_split(firsts)
        outputs = self.series_memory(nn.utils.rnn.pad_sequence(list(series), batch_first=True))
        return torch.cat([out[: len(each)] for out, each in zip(outputs, series, strict=True)])

    def log_probabilities(self, inputs: Inputs, memories: Tensor) -> Tensor:
        """A row for each decision, in which its legal moves come first and padding follows."""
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
        threads = torch.get_num_threads()
        return Inputs.described(self.features.describe_unchecked(observations, masks, threads))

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
        places = inputs.lines * self.spec.action_count + inputs.actions
        logits: Tensor = self.actor(inputs.positions, memories).flatten().index_select(0, places)
        return logits


class Mlp(nn.Module):
    """Dense layers with ReLU between them. The first also reads the memory, if there is one."""

    def __init__(self, sizes: Sequence[int], memory: int, last_gain: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(dense_layers(sizes, last_gain))
        self.recall = nn.Linear(memory, sizes[1], bias=False) if memory else None
        if self.recall:  # So that an actor from `init` plays as it did, until it learns better.
            nn.init.zeros_(self.recall.weight)

    def forward(self, inputs: Tensor, memories: Tensor, repeats: Tensor | None = None) -> Tensor:
        """`memories[i]` serves `repeats[i]` of the inputs, by default one."""
        first, *others = self.layers
        recalled = self.recall(memories) if self.recall else None
        values = cast(SparseLinear, first).shifted(inputs, recalled, repeats, rectify=bool(others))
        for layer in others:
            values = layer(values) if layer is others[-1] else layer(values).relu_()
        return values
