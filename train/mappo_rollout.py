"""What `mappo` keeps between playing a decision and learning from it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kortspil.envs.arrays import Array, Flags, Floats, Ints
from kortspil.envs.core.threads import equal_parts
from kortspil.envs.jit.kernel import kernel
from kortspil.train.mappo_network import ActorCritic, Inputs
from kortspil.train.networks.device import array, on_device
from kortspil.train.networks.layers import ranges
from kortspil.train.networks.sparse import SparseBuffer, SparseRows, with_room_for

__all__ = ["Decisions", "Rollout", "SeriesSoFar", "begins_of", "split"]

# In place of an index: a decision whose seat has not decided again yet, and one that was its last.
_PENDING, _LAST = -1, -2
_STEP = np.dtype(
    [
        ("episode", np.int64),
        ("first_move", np.int64),
        ("count", np.int64),
        ("successor", np.int64),  # The same seat's next decision.
        ("reward", np.float64),  # All that the seat was paid until then.
    ]
)


class Decisions(NamedTuple):
    """A batch of decisions, as tensors on the learner's device."""

    inputs: Inputs
    unseen: Tensor  # What only the critic reads.
    labels: Tensor  # What only the auxiliary loss reads.
    memories: Tensor  # From before the decision.
    choices: Tensor  # Which of its legal moves was played.
    log_probabilities: Tensor
    values: Tensor


class Rollout:
    """One policy's decisions in the order of play, in buffers that are made once and then reused.

    The networks' inputs and outputs stay on the device. Rewards and episodes stay on the host.

    Args:
        rows: The number of seats in all games.
        capacity: The number of decisions to make room for. More make the buffers grow.
    """

    def __init__(self, rows: int, capacity: int) -> None:
        self._capacity = capacity
        self._pending = np.full(rows, _PENDING)  # By row, the decision that has no successor yet.
        self._steps = np.zeros(capacity, _STEP)
        self._buffers: list[Any] = []  # One for each of the tensors in `Decisions`.
        self._size = self._move_count = 0

    @property
    def episodes(self) -> Ints:
        """For each decision, the number of its seat's episode."""
        return self._steps["episode"][: self._size]

    @property
    def has_return(self) -> Flags:
        """For each decision, whether its seat has decided again or its game has ended."""
        known: Flags = self._steps["successor"][: self._size] != _PENDING
        return known

    def add(
        self, decisions: Decisions, counts: Ints, rows: Ints, episodes: Ints, rewards: Floats
    ) -> None:
        """Adds one decision for each row. `rewards` is what the rows were paid since their last."""
        indices = self._size + np.arange(len(rows))
        self._link(rows, rewards, indices)
        self._pending[rows] = indices
        steps = np.zeros(len(rows), _STEP)
        steps["episode"], steps["count"], steps["successor"] = episodes, counts, _PENDING
        self._append(decisions, steps)

    def end(self, rows: Ints, returns: Floats) -> None:
        """Ends these rows' trajectories, with the returns of their last decisions."""
        self._link(rows, returns, np.full(len(rows), _LAST))
        self._pending[rows] = _PENDING

    def advantages(self, gamma: float, gae_lambda: float) -> Floats:
        """By GAE, along each seat's own decisions. A decision without a return gets 0."""
        advantages = np.zeros(self._size, np.float32)
        values = array(self._buffers[-1].values[: self._size])
        _estimate(self._steps, values, float(gamma), float(gae_lambda), advantages)
        return advantages

    def take(self, indices: Ints) -> Decisions:
        """Some of the decisions."""
        moves = ranges(self._steps["first_move"][indices], self._steps["count"][indices])
        selections = _for_each_buffer(indices, moves)
        taken = [each.take(own) for each, own in zip(self._buffers, selections, strict=True)]
        return Decisions(Inputs(*taken[: len(Inputs._fields)]), *taken[len(Inputs._fields) :])

    def keep(self, indices: Ints) -> None:
        """Drops all other decisions. Those that are kept must include their successors."""
        decisions, steps = self.take(indices), self._steps[indices]
        for links in (steps["successor"], self._pending):
            links[links >= 0] = indices.searchsorted(links[links >= 0])
        self._size = self._move_count = 0
        self._append(decisions, steps)

    def _link(self, rows: Ints, rewards: Floats, successors: Ints) -> None:
        pending = self._pending[rows]
        exists = pending != _PENDING
        self._steps["reward"][pending[exists]] = rewards[exists]
        self._steps["successor"][pending[exists]] = successors[exists]

    def _append(self, decisions: Decisions, steps: Array) -> None:
        tensors = [*decisions.inputs, *decisions[1:]]
        if not self._buffers:
            self._buffers = [
                SparseBuffer(each.width)
                if isinstance(each, SparseRows)
                else _Buffer(each, self._capacity)
                for each in tensors
            ]
        starts = _for_each_buffer(self._size, self._move_count)
        for buffer, start, new in zip(self._buffers, starts, tensors, strict=True):
            buffer.write(start, new)
        self._steps = with_room_for(self._steps, end := self._size + len(steps))
        steps["first_move"] = self._move_count + steps["count"].cumsum() - steps["count"]
        self._steps[self._size : end] = steps
        self._size, self._move_count = end, self._move_count + len(decisions.inputs.actions)


class _Buffer:
    """Rows like those of `example`, on its device."""

    def __init__(self, example: Tensor, capacity: int) -> None:
        self.values = example.new_empty(capacity, *example.shape[1:])

    def write(self, start: int, rows: Tensor) -> None:
        if (end := start + rows.shape[0]) > self.values.shape[0]:
            old, self.values = self.values, rows.new_empty(end + end // 2, *rows.shape[1:])
            self.values[:start] = old[:start]
        self.values[start:end] = rows

    def take(self, indices: Ints) -> Tensor:
        return self.values.index_select(0, on_device(indices, self.values.device))


def _for_each_buffer(by_decision: Any, by_move: Any) -> list[Any]:
    of_inputs = Inputs(by_decision, by_decision, by_move, by_move)
    return [*of_inputs, *[by_decision] * (len(Decisions._fields) - 1)]


@kernel
def _estimate(steps: Array, values: Floats, gamma: float, decay: float, out: Floats) -> None:
    for index in range(len(values) - 1, -1, -1):
        later, reward = steps[index].successor, steps[index].reward
        if later == _LAST:
            out[index] = reward - values[index]
        elif later != _PENDING:
            out[index] = reward + gamma * (values[later] + decay * out[later]) - values[index]


def split(indices: Ints, sequences: Ints, count: int, least: int = 1) -> list[Ints]:
    """Into at most `count` parts of about equal size, without cutting a sequence."""
    if count <= 1:
        return [indices]
    firsts = np.flatnonzero(begins_of(sequences[indices]))
    wanted = [part.start for part in equal_parts(len(indices), count, least)]
    return np.split(indices, np.unique(firsts[firsts.searchsorted(wanted, "right") - 1])[1:])


def begins_of(sequences: Ints) -> Flags:
    """Marks the first decision of each sequence, given the number of each decision's."""
    begins: Flags = np.diff(sequences, prepend=-1) != 0
    return begins


class SeriesSoFar:
    """For a memory that replaces the GRU: the positions that each row has met in its series."""

    def __init__(self) -> None:
        self._positions: dict[int, Tensor] = {}

    def remember(self, network: ActorCritic, inputs: Inputs, rows: Ints, keep: bool) -> Tensor:
        """The memory after one more position in each row, which is added if `keep` says so."""
        assert network.series_memory is not None
        series = [
            torch.cat([self._positions.get(row, position[:0]), position])
            for row, position in zip(rows.tolist(), inputs.positions.split(1), strict=True)
        ]
        if keep:
            self._positions.update(zip(rows.tolist(), series, strict=True))
        padded = nn.utils.rnn.pad_sequence(series, batch_first=True).float()
        outputs: Tensor = network.series_memory(padded)
        return outputs[range(len(series)), [len(each) - 1 for each in series]].float()

    def forget(self, rows: Ints) -> None:
        """Begins a new series in these rows."""
        for row in rows.tolist():
            self._positions.pop(row, None)
