"""Fitting the value network: plain descent, and Adam, which gets more out of sparse features."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.agents.networks.value import (
    MIDDLE,
    WIDTH,
    Features,
    Head,
    Network,
    forward,
    move_towards,
    zero_network,
)
from kortspil.envs.arrays import Flags, Floats, Ints
from kortspil.envs.jit.float_simd import add_row, add_scaled_row
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.settings import Count, Settings, Share
from kortspil.train.value.targets import Samples, gather_samples

_ZERO, _ONE = np.float32(0), np.float32(1)
_MEAN_DECAY, _SQUARE_DECAY = np.float32(0.9), np.float32(0.999)
# Added to the root of the mean square, so that a rare feature is not thrown about by its noise.
_DAMPING = np.float32(0.01)
_TINY = np.float32(1e-20)  # Keeps the means clear of subnormal numbers, which are slow.
# The head sees every sample, so it takes smaller steps than the features' rows.
_ADAM_HEAD_RATE, _SGD_HEAD_RATE = 0.5, np.float32(0.1)


class Optimizer(ABC):
    """Changes one network in place."""

    def __init__(self, network: Network, seed: int) -> None:
        self.network, self._rng = network, np.random.default_rng(seed)

    @abstractmethod
    def update(self, samples: Samples, rate: float, met: Flags) -> float:
        """Learns from a round, marks its features `met`, and gives the mean squared error."""

    def restart(self) -> None:  # noqa: B027
        """Takes note that the network has been given other weights."""

    def state(self) -> Sequence[Any]:
        return ()

    def restore(self, state: Sequence[Any]) -> None:  # noqa: B027
        """Comes after the network's own weights have been restored."""


class Sgd(Optimizer):
    """Takes one step for each sample, in a shuffled order."""

    def update(self, samples: Samples, rate: float, met: Flags) -> float:
        order = self._rng.permutation(len(samples.counts))
        return _descend(self.network, samples, order, rate, met) / max(len(order), 1)


class AdamOptions(Settings):
    weight_decay: Share = 0.0
    batch_size: Count = 2048
    memory: Annotated[int, Field(ge=1, le=1000)] = 8  # Over so many rounds a sample is learnt,
    reuse: Annotated[float, Field(gt=0, le=100)] = 1.0  # so many times.
    averaging: Annotated[int, Field(ge=1, le=10_000)] = 1  # Of the weights, in rounds.
    comparison_weight: Annotated[float, Field(ge=0, le=1000)] = 6.0  # A position's is 1.


class ReplayAdam(Optimizer):
    """Mixes the samples of the last rounds, since those of one game are much alike.

    Adam fits a copy of the network, which itself follows as a moving average, with less noise. The
    state holds no samples, so a resumed run gathers them anew.
    """

    def __init__(self, network: Network, seed: int, options: AdamOptions) -> None:
        super().__init__(network, seed)
        self._options = options
        fitted = zero_network(len(network.embedding))
        self.adam = Adam(
            fitted, options.batch_size, options.weight_decay, options.comparison_weight
        )
        self._replay: deque[tuple[Samples, list[Ints]]] = deque(maxlen=options.memory)
        self.restart()

    def update(self, samples: Samples, rate: float, met: Flags) -> float:
        self._replay.append((samples, self._portions(len(samples.counts))))
        due = gather_samples([(each, portions.pop()) for each, portions in self._replay])
        error = self.adam.fit(due, self._rng.permutation(len(due.counts)), rate, met)
        move_towards(self.network, self.adam.network, 1 / self._options.averaging)
        return error

    def restart(self) -> None:
        self.adam.network.embedding[:], self.adam.network.head[:] = self.network

    def state(self) -> Sequence[Any]:
        return self.adam.state(), *self.adam.network

    def restore(self, state: Sequence[Any]) -> None:
        moments, *fitted = state
        # A checkpoint from before `averaging` holds one network.
        self.adam.network.embedding[:], self.adam.network.head[:] = fitted or self.network
        self.adam.restore(moments)

    def _portions(self, count: int) -> list[Ints]:
        """Which of a round's samples are learnt in each of the rounds to come."""
        indices = np.resize(self._rng.permutation(count), round(count * self._options.reuse))
        return np.array_split(indices, self._options.memory)


class _Moments(NamedTuple):
    """Each has the shape of the network."""

    gradient: Network  # Summed over the minibatch, and downhill.
    mean: Network
    square: Network


class Adam:
    """Changes a network in place. A feature's row moves only in the minibatches that have it."""

    def __init__(
        self,
        network: Network,
        batch_size: int = 2048,
        weight_decay: float = 0.0,
        comparison_weight: float = 1.0,
    ) -> None:
        """Each step shrinks the features' rows by `weight_decay` times the rate."""
        self.network, self.batch_size, self.weight_decay = network, batch_size, weight_decay
        self.comparison_weight = float(comparison_weight)
        count = len(network.embedding)
        self._moments = _Moments(*(zero_network(count) for _ in _Moments._fields))
        self._updates = np.zeros(count + 1, np.int64)  # Of each row, and then of the head.

    def fit(self, samples: Samples, order: Ints, rate: float, met: Flags) -> float:
        """Learns from the samples in `order`, marks features `met`, and gives the squared error."""
        network, moments, squares = self.network, self._moments, 0.0
        for start in range(0, len(order), self.batch_size):
            batch, used = order[start : start + self.batch_size], np.zeros_like(met)
            squares += _add_gradients(
                network, moments.gradient, samples, self.comparison_weight, batch, used
            )
            rows = np.flatnonzero(used)
            _step_rows(network, moments, rows, self._updates, rate, self.weight_decay)
            self._updates[-1] += 1
            head, gradient, mean, square = (
                each.head.view(np.float32) for each in (network, *moments)
            )
            _step(head, gradient, mean, square, self._updates[-1], rate * _ADAM_HEAD_RATE)
            met |= used
        return squares / max(len(order), 1)

    def state(self) -> Any:
        return self._updates, tuple(self._moments.mean), tuple(self._moments.square)

    def restore(self, state: Any) -> None:
        self._updates[:], *stored = state
        for moment, parts in zip(self._moments[1:], stored, strict=True):
            moment.embedding[:], moment.head[:] = parts


@kernel
def _descend(network: Network, samples: Samples, order: Ints, rate: float, met: Flags) -> float:
    """Returns the sum of the squared errors, each from before its own step."""
    first, second = stack_array(WIDTH, np.float32), stack_array(MIDDLE, np.float32)
    squares = 0.0
    for sample in order:
        active = samples.features[sample, : samples.counts[sample]]
        for feature in active:
            met[feature] = True
        error = samples.targets[sample] - forward(network, active, first, second)
        step = np.float32(rate * error)
        _add_gradient(network, network, active, first, second, step, _SGD_HEAD_RATE)
        squares += error * error
    return squares


@kernel
def _add_gradients(
    network: Network,
    gradient: Network,
    samples: Samples,
    comparison_weight: float,
    batch: Ints,
    used: Flags,
) -> float:
    first, other_first = stack_array(WIDTH, np.float32), stack_array(WIDTH, np.float32)
    second, other_second = stack_array(MIDDLE, np.float32), stack_array(MIDDLE, np.float32)
    squares = 0.0
    for sample in batch:
        count = samples.counts[sample]
        both = samples.features[sample, : count + samples.alternative_counts[sample]]
        for feature in both:
            used[feature] = True
        active, other = both[:count], both[count:]
        error = samples.targets[sample] - forward(network, active, first, second)
        weighted = np.float32(error)
        if len(other):
            error += forward(network, other, other_first, other_second)
            weighted = np.float32(comparison_weight * error)
            _add_gradient(network, gradient, other, other_first, other_second, -weighted, _ONE)
        _add_gradient(network, gradient, active, first, second, weighted, _ONE)
        squares += error * error
    return squares


@kernel
def _add_gradient(
    network: Network,
    target: Network,
    features: Features,
    first: Floats,
    second: Floats,
    error: np.float32,
    head_share: np.float32,
) -> None:
    """Backpropagates the cross-entropy's error through the activations that `forward` left.

    It adds the result to `target`, which may be the network itself.
    """
    head: Head = network.head[0]
    target_head: Head = target.head[0]
    pull = stack_array(WIDTH, np.float32)  # The gradient for the first layer's sums.
    for unit in range(WIDTH):
        pull[unit] = error * head.direct[unit]
    for unit in range(MIDDLE):
        if second[unit] > 0:
            unit_error = error * head.output[unit]
            add_scaled_row(WIDTH, pull, unit_error, head.middle[unit])
            add_scaled_row(WIDTH, target_head.middle[unit], head_share * unit_error, first)
            target_head.middle_bias[unit] += head_share * unit_error
            target_head.output[unit] += head_share * error * second[unit]
    add_scaled_row(WIDTH, target_head.direct, head_share * error, first)
    target_head.output_bias[0] += head_share * error
    for unit in range(WIDTH):
        pull[unit] = pull[unit] if first[unit] > _ZERO else _ZERO
    add_scaled_row(WIDTH, target_head.bias, head_share, pull)
    for feature in features:
        add_row(WIDTH, target.embedding[np.uint32(feature)], pull)


@kernel
def _step_rows(
    network: Network, moments: _Moments, rows: Ints, updates: Ints, rate: float, decay: float
) -> None:
    for row in rows:
        add_scaled_row(WIDTH, network.embedding[row], -rate * decay, network.embedding[row])
        updates[row] += 1
        gradient, mean = moments.gradient.embedding[row], moments.mean.embedding[row]
        square = moments.square.embedding[row]
        _step(network.embedding[row], gradient, mean, square, updates[row], rate)


@kernel
def _step(
    weights: Floats, gradient: Floats, mean: Floats, square: Floats, updates: int, rate: float
) -> None:
    """Uses up the gradient. The mean is not corrected for its start at 0, which is a warm-up."""
    step, correction = np.float32(rate), np.float32(1 / (1 - float(_SQUARE_DECAY) ** updates))
    for index in range(len(weights)):
        new = gradient[index]
        mean[index] += (_ONE - _MEAN_DECAY) * (new + _TINY - mean[index])
        square[index] += (_ONE - _SQUARE_DECAY) * (new * new + _TINY - square[index])
        weights[index] += step * mean[index] / (np.sqrt(square[index] * correction) + _DAMPING)
        gradient[index] = _ZERO
