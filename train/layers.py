"""The layers of the policies in PyTorch, for inputs that are mostly 0.

About a tenth of a move's features are set. On a CPU, a layer that reads only those is several times
as fast as a dense one, and a rollout that keeps only those is a quarter of the size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.envs.jit.intrinsics import lowest_bit, stack_array
from kortspil.envs.jit.kernel import kernel

__all__ = ["SparseLinear", "SparseRows", "dense_layers", "ranges", "run_gru", "side_by_side"]

_BLOCK = 64  # The numbers that a kernel treats at once.
_VECTOR = ir.VectorType(ir.FloatType(), _BLOCK)
# Unsigned, which spares the kernels a check for negative indices.
_ENTRY = np.dtype([("column", np.uint32), ("value", np.float32)])


def dense_layers(sizes: Sequence[int], last_gain: float) -> list[nn.Linear]:
    """Linear layers between these sizes, with orthogonal weights. The first skips zeros."""
    first, *others = pairwise(sizes)
    layers = [SparseLinear(*first), *(nn.Linear(*pair) for pair in others)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else 2**0.5)
        nn.init.zeros_(layer.bias)
    return layers


def run_gru(
    gru: nn.GRU, inputs: "Tensor | SparseRows", memories: Tensor, begins: Tensor | None = None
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


@dataclass(frozen=True)
class SparseRows:
    """A matrix as the entries of each row that are not 0. `dense_layers` read it like a tensor."""

    spans: Array  # Where each row's entries start and stop.
    entries: Array
    width: int

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """From a contiguous matrix of at least 64 columns."""
        if matrix.shape[1] < _BLOCK:
            raise ValueError(f"A sparse row has at least {_BLOCK} columns.")
        # The system gives memory only to the part that is written.
        spans, entries = np.empty((len(matrix), 2), np.uint64), np.empty(matrix.size, _ENTRY)
        _pack(matrix, spans, entries)
        return cls(spans, entries, matrix.shape[1])

    def index_select(self, _axis: Literal[0], indices: Tensor) -> Self:
        """Some of the rows, as a tensor gives them."""
        return replace(self, spans=self.spans.take(indices.numpy(), 0))

    def __len__(self) -> int:
        return len(self.spans)


def side_by_side(left: Tensor | SparseRows, right: Tensor) -> Tensor | SparseRows:
    """The columns of two matrices with equally many rows."""
    if isinstance(left, Tensor):
        return torch.cat([left.float(), right.float()], 1)
    width = left.width + right.shape[1]
    spans, entries = np.empty_like(left.spans), np.empty(len(left) * width, _ENTRY)
    _extend_rows(left.spans, left.entries, left.width, right.numpy(), spans, entries)
    return SparseRows(spans, entries, width)


class SparseBuffer:
    """Sparse rows in arrays that are reused."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._spans, self._entries = np.empty((0, 2), np.uint64), np.empty(0, _ENTRY)

    def write(self, start: int, rows: SparseRows) -> None:
        """Puts rows after the first `start`. They may be its own, taken in rising order."""
        first = int(self._spans[start - 1, 1]) if start else 0
        needed = first + int((rows.spans[:, 1] - rows.spans[:, 0]).sum())
        self._spans = with_room_for(self._spans, start + len(rows))
        self._entries = with_room_for(self._entries, needed)
        _copy_rows(rows.spans, rows.entries, self._spans[start:], self._entries, first)

    def take(self, indices: Ints) -> SparseRows:
        return SparseRows(self._spans.take(indices, 0), self._entries, self._width)


def with_room_for(values: Array, size: int) -> Array:
    """The array itself, or a longer one that begins like it."""
    if size <= len(values):
        return values
    longer = np.empty((size + size // 2, *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    return longer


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
        if not (fits and inputs.is_cpu) or inputs.requires_grad or weight.shape[1] < _BLOCK:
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
        outputs, floor = (
            _aligned((len(rows), *starts.shape[1:])),
            np.float32(0 if rectify else -np.inf),
        )
        _multiply(rows.spans, owners, outputs, rows.entries, weights, starts, floor)
        context.kept = rows, owners, outputs, floor, weights.shape, starts.shape
        return _from_blocks(outputs, len(weight))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, owners, outputs, floor, *shapes = context.kept
        weights, biases = (gradients.new_zeros(shape).numpy() for shape in shapes)
        blocks, width = _in_blocks(gradients.contiguous().numpy()), gradients.shape[1]
        _add_gradients(rows.spans, owners, outputs, blocks, rows.entries, weights, biases, floor)
        return (
            None,
            _from_blocks(weights.swapaxes(0, 1), width).T,
            _from_blocks(biases, width),
            None,
            None,
        )


# These reshape with NumPy, since each operation of PyTorch's would let another thread cut in.


def _in_blocks(matrix: Floats) -> Floats:
    """Splits the columns, after padding them."""
    if missing := -matrix.shape[1] % _BLOCK:
        matrix = np.pad(matrix, ((0, 0), (0, missing)))
    return matrix.reshape(len(matrix), matrix.shape[1] // _BLOCK, _BLOCK)


def _from_blocks(blocks: Floats, width: int) -> Tensor:
    matrix = blocks.reshape(len(blocks), blocks.shape[1] * _BLOCK)
    return torch.from_numpy(np.ascontiguousarray(matrix[:, :width]))


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Unlike NumPy's, PyTorch's arrays begin at a cache line."""
    return torch.empty(shape, dtype=torch.float32).numpy()


@kernel
def _multiply(
    spans: Array,
    owners: Array,
    outputs: Floats,
    entries: Array,
    weights: Floats,
    biases: Floats,
    floor: np.float32,
) -> None:
    sums = stack_array(_BLOCK, np.float32)
    for block in range(len(weights)):
        for row, owner in enumerate(owners):
            for unit in range(_BLOCK):
                sums[unit] = biases[owner, block, unit]
            for index in range(spans[row, 0], spans[row, 1]):
                _add_scaled(sums, entries[index].value, weights[block, entries[index].column])
            for unit in range(_BLOCK):
                outputs[row, block, unit] = floor if sums[unit] < floor else sums[unit]


@kernel
def _add_gradients(
    spans: Array,
    owners: Array,
    outputs: Floats,
    gradients: Floats,
    entries: Array,
    of_weights: Floats,
    of_biases: Floats,
    floor: np.float32,
) -> None:
    gradient, zero, one = stack_array(_BLOCK, np.float32), np.float32(0), np.float32(1)
    for block in range(len(of_weights)):
        for row, owner in enumerate(owners):
            for unit in range(_BLOCK):
                given = gradients[row, block, unit]
                gradient[unit] = given if outputs[row, block, unit] > floor else zero
            _add_scaled(of_biases[owner, block], one, gradient)
            for index in range(spans[row, 0], spans[row, 1]):
                entry = entries[index]
                _add_scaled(of_weights[block, entry.column], entry.value, gradient)


@kernel
def _copy_rows(spans: Array, entries: Array, new_spans: Array, copies: Array, count: int) -> None:
    for row in range(len(spans)):
        new_spans[row, 0] = count
        for index in range(spans[row, 0], spans[row, 1]):
            copies[np.uint64(count)] = entries[index]
            count += 1
        new_spans[row, 1] = count


@kernel
def _extend_rows(
    spans: Array, entries: Array, width: int, more: Array, new_spans: Array, copies: Array
) -> None:
    count = 0
    for row, values in enumerate(more):
        new_spans[row, 0] = count
        for index in range(spans[row, 0], spans[row, 1]):
            copies[np.uint64(count)] = entries[index]
            count += 1
        for column, value in enumerate(values):
            entry = copies[np.uint64(count)]
            entry.column, entry.value = width + column, value
            count += value != 0
        new_spans[row, 1] = count


@kernel
def _pack(matrix: Floats, spans: Array, entries: Array) -> None:
    count = 0
    for row, values in enumerate(matrix):
        spans[row, 0] = count
        for block in range(0, len(values), _BLOCK):
            start = min(block, len(values) - _BLOCK)  # The last block overlaps the one before it.
            found = _nonzero_bits(values[start:]) >> (block - start) << (block - start)
            while found:
                column, entry = np.uint32(start + lowest_bit(found)), entries[np.uint64(count)]
                entry.column, entry.value = column, values[column]
                found &= found - 1
                count += 1
        spans[row, 1] = count


def _block_at(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _compare_block(_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        block = builder.load(_block_at(context, builder, values, arguments[0]), align=1)
        flags = builder.fcmp_unordered("!=", block, _VECTOR(None))
        return builder.bitcast(flags, ir.IntType(_BLOCK))

    return types.int64(values), generate


def _add_scaled_block(_context: Any, target: Any, scale: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        sums = _block_at(context, builder, target, arguments[0])
        row = builder.load(_block_at(context, builder, source, arguments[2]), align=1)
        one = builder.insert_element(_VECTOR(None), arguments[1], ir.IntType(32)(0))
        scales = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _BLOCK)(None))
        scaled = builder.fmul(scales, row, flags=["contract"])
        total = builder.fadd(builder.load(sums, align=1), scaled, flags=["contract"])
        builder.store(total, sums, align=1)

    return types.void(target, types.float32, source), generate


_nonzero_bits = cast(Callable[[Floats], int], intrinsic(_compare_block))
"""`_nonzero_bits(values)`: which of a block's values are not 0, as a bit set."""

_add_scaled = cast(Callable[[Floats, Any, Floats], None], intrinsic(_add_scaled_block))
"""`target += scale * source` for a block. Unlike `add_scaled_row`, it is quick without FMA too."""
