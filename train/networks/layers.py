"""The layers of the policies in PyTorch. On a CPU, the first reads only the inputs that are set."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.train.networks.sparse import BLOCK, SparseRows, add_gradients, multiply

__all__ = ["SparseLinear", "dense_layers", "ranges", "run_gru", "side_by_side"]


def dense_layers(sizes: Sequence[int], last_gain: float) -> list[nn.Linear]:
    """Linear layers between these sizes, with orthogonal weights. The first skips zeros."""
    first, *others = pairwise(sizes)
    layers = [SparseLinear(*first), *(nn.Linear(*pair) for pair in others)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 2**0.5)
        nn.init.zeros_(layer.bias)
    return layers


def run_gru(
    gru: nn.GRU, inputs: Tensor | SparseRows, memories: Tensor, begins: Tensor | None = None
) -> Tensor:
    """The state of a GRU of one layer after each input. It computes nothing for padding.

    Args:
        gru: Holds the weights.
        inputs: Sequences of any lengths, one after the other.
        memories: The state before each input. Only that of a sequence's first one is read.
        begins: Marks the first input of each sequence. By default each input is a sequence.
    """
    weight, bias = cast(tuple[Tensor, Tensor], (gru.weight_ih_l0, gru.bias_ih_l0))
    if begins is None:
        return _gru_step(gru, _product(inputs, weight, bias[None], None, rectify=False), memories)
    order, widths = _by_time(begins.cpu().numpy())
    indices = torch.as_tensor(order, device=memories.device)
    state, states = memories[indices[: widths[0]]], []
    by_time = _product(inputs.index_select(0, indices), weight, bias[None], None, rectify=False)
    for projected in by_time.split_with_sizes(widths):
        state = _gru_step(gru, projected, state[: len(projected)])
        states.append(state)
    return torch.cat(states).index_select(0, indices.argsort())


def _gru_step(gru: nn.GRU, projected: Tensor, state: Tensor) -> Tensor:
    weight, bias = cast(tuple[Tensor, Tensor], (gru.weight_hh_l0, gru.bias_hh_l0))
    parts = 2 * gru.hidden_size, gru.hidden_size
    gates_seen, new_seen = projected.float().split_with_sizes(parts, 1)
    kept = nn.functional.linear(state, weight, bias)
    gates_kept, new_kept = kept.float().split_with_sizes(parts, 1)
    reset, update = (gates_seen + gates_kept).sigmoid_().chunk(2, 1)
    return torch.addcmul(new_seen, reset, new_kept).tanh_().lerp(state, update)


def _by_time(begins: Array) -> tuple[Ints, list[int]]:
    """The inputs in order of time, longest sequence first, and how many there are at each time."""
    firsts, sequences = np.flatnonzero(begins), begins.cumsum() - 1
    lengths = np.diff(firsts, append=len(begins))
    times = np.arange(len(begins)) - firsts[sequences]
    return np.lexsort((-lengths[sequences], times)), np.bincount(times).tolist()


def ranges(firsts: Ints, counts: Ints) -> Ints:
    """`range(first, first + count)` for each pair, one after the other."""
    indices: Ints = np.arange(counts.sum()) + np.repeat(firsts + counts - counts.cumsum(), counts)
    return indices


def side_by_side(left: Tensor | SparseRows, right: Tensor) -> Tensor | SparseRows:
    """The columns of two matrices with equally many rows."""
    if isinstance(left, Tensor):
        return torch.cat([left.float(), right.float()], 1)
    return left.beside(right.numpy())


class SparseLinear(nn.Linear):
    """A linear layer that skips the inputs that are 0."""

    def forward(self, inputs: Tensor | SparseRows) -> Tensor:
        return self.shifted(inputs, None, None, rectify=False)

    def shifted(
        self,
        inputs: Tensor | SparseRows,
        shifts: Tensor | None,
        repeats: Tensor | None,
        rectify: bool,
    ) -> Tensor:
        """Adds `shifts.repeat_interleave(repeats)` and applies ReLU, in the same pass."""
        if shifts is None:
            return _product(inputs, self.weight, self.bias[None], None, rectify)
        return _product(inputs, self.weight, self.bias + shifts, repeats, rectify)


def _product(
    inputs: Tensor | SparseRows,
    weight: Tensor,
    biases: Tensor,
    repeats: Tensor | None,
    rectify: bool,
) -> Tensor:
    """There is one bias for all inputs, one for each, or one for each `repeats[i]` of them."""
    if isinstance(inputs, Tensor):
        fits = inputs.shape[1:] == weight.shape[1:] and weight.dtype is torch.float32
        if not (fits and inputs.is_cpu) or inputs.requires_grad or weight.shape[1] < BLOCK:
            if repeats is not None:
                biases = biases.repeat_interleave(repeats, 0, output_size=len(inputs))
            outputs = nn.functional.linear(inputs.float(), weight).add_(biases.squeeze(0))
            return outputs.relu_() if rectify else outputs
        inputs = SparseRows.of(inputs.float().contiguous().numpy())
    if inputs.width != weight.shape[1]:
        raise ValueError(f"This layer reads {weight.shape[1]} inputs, not {inputs.width}.")
    counts = len(inputs) // max(len(biases), 1) if repeats is None else repeats.numpy()
    owners = np.arange(len(biases), dtype=np.uint32).repeat(counts)
    if len(owners) != len(inputs):
        raise ValueError(f"{len(inputs)} inputs need as many shifts, not {len(owners)}.")
    arguments = inputs, weight, biases.float(), owners, rectify
    return cast(Tensor, _SparseProduct.apply(*arguments))  # type: ignore[no-untyped-call]


class _SparseProduct(torch.autograd.Function):
    """Row i's outputs begin at `biases[owners[i]]`. They are computed in blocks."""

    @staticmethod
    def forward(
        context: Any, rows: SparseRows, weight: Tensor, biases: Tensor, owners: Array, rectify: bool
    ) -> Tensor:
        by_block = _in_blocks(weight.numpy(force=True).T).swapaxes(0, 1)
        weights, starts = _aligned(by_block.shape), _in_blocks(biases.numpy(force=True))
        weights[:] = by_block
        outputs = _aligned((len(rows), len(weights), BLOCK))
        floor = np.float32(0 if rectify else -np.inf)
        multiply(rows.spans, rows.entries, owners, weights, starts, floor, outputs)
        context.kept = rows, owners, outputs, floor, weights.shape, starts.shape
        return _from_blocks(outputs, len(weight))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, owners, outputs, floor, *shapes = context.kept
        weights, biases = (gradients.new_zeros(shape).numpy() for shape in shapes)
        blocks, width = _in_blocks(gradients.contiguous().numpy()), gradients.shape[1]
        add_gradients(rows.spans, rows.entries, owners, weights, biases, floor, outputs, blocks)
        of_weight = _from_blocks(weights.swapaxes(0, 1), width).T
        return None, of_weight, _from_blocks(biases, width), None, None


# These reshape with NumPy, since each operation of PyTorch's would let another thread cut in.


def _in_blocks(matrix: Floats) -> Floats:
    """Splits the columns, after padding them."""
    if missing := -matrix.shape[1] % BLOCK:
        matrix = np.pad(matrix, ((0, 0), (0, missing)))
    return matrix.reshape(len(matrix), matrix.shape[1] // BLOCK, BLOCK)


def _from_blocks(blocks: Floats, width: int) -> Tensor:
    matrix = blocks.reshape(len(blocks), blocks.shape[1] * BLOCK)
    return torch.from_numpy(np.ascontiguousarray(matrix[:, :width]))


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Unlike NumPy's, PyTorch's arrays begin at a cache line."""
    return torch.empty(shape, dtype=torch.float32).numpy()
