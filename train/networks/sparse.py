"""Matrices that are mostly 0, and the kernels that multiply by them.

About a tenth of a move's features are set. On a CPU, a layer that reads only those is several times
as fast as a dense one, and a rollout that keeps only those is a quarter of the size.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.envs.jit.intrinsics import lowest_bit, stack_array
from kortspil.envs.jit.kernel import kernel

__all__ = ["SparseRows"]

BLOCK = 64  # The numbers that a kernel treats at once.
_VECTOR = ir.VectorType(ir.FloatType(), BLOCK)
# Unsigned, which spares the kernels a check for negative indices.
_ENTRY = np.dtype([("column", np.uint32), ("value", np.float32)])
_SPAN = np.dtype([("start", np.uint64), ("stop", np.uint64)])  # Of a row's entries.


@dataclass(frozen=True)
class SparseRows:
    """A matrix as the entries of each row that are not 0. `dense_layers` read it like a tensor."""

    spans: Array
    entries: Array
    width: int

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """From a contiguous matrix of at least 64 columns."""
        if matrix.shape[1] < BLOCK:
            raise ValueError(f"A sparse row has at least {BLOCK} columns.")
        packed = cls._with_room(*matrix.shape)
        _pack(matrix, packed.spans, packed.entries)
        return packed

    @classmethod
    def _with_room(cls, rows: int, width: int) -> Self:
        # The system gives memory only to the part that is written.
        return cls(np.empty(rows, _SPAN), np.empty(rows * width, _ENTRY), width)

    def beside(self, more: Array) -> Self:
        """With the columns of a matrix after its own."""
        wider = self._with_room(len(self), self.width + more.shape[1])
        _extend_rows(self.spans, self.entries, self.width, more, wider.spans, wider.entries)
        return wider

    def index_select(self, _axis: Literal[0], indices: Tensor) -> Self:
        """Some of the rows, as a tensor gives them."""
        return replace(self, spans=self.spans.take(indices.numpy()))

    def __len__(self) -> int:
        return len(self.spans)


class SparseBuffer:
    """Sparse rows in arrays that are reused."""

    def __init__(self, width: int) -> None:
        self._spans, self._entries, self._width = np.empty(0, _SPAN), np.empty(0, _ENTRY), width

    def write(self, start: int, rows: SparseRows) -> None:
        """Puts rows after the first `start`. They may be its own, taken in rising order."""
        first = int(self._spans["stop"][start - 1]) if start else 0
        needed = first + int((rows.spans["stop"] - rows.spans["start"]).sum())
        self._spans = with_room_for(self._spans, start + len(rows))
        self._entries = with_room_for(self._entries, needed)
        _copy_rows(rows.spans, rows.entries, self._spans[start:], self._entries, first)

    def take(self, indices: Ints) -> SparseRows:
        return SparseRows(self._spans.take(indices), self._entries, self._width)


def with_room_for(values: Array, size: int) -> Array:
    """The array itself, or a longer one that begins like it."""
    if size <= len(values):
        return values
    longer = np.empty(size + size // 2, values.dtype)
    longer[: len(values)] = values
    return longer


# Products, in blocks of outputs. Row i's begin at `biases[owners[i]]`, and are at least `floor`.


@kernel
def multiply(
    spans: Array,
    entries: Array,
    owners: Array,
    weights: Floats,
    biases: Floats,
    floor: np.float32,
    outputs: Floats,
) -> None:
    sums = stack_array(BLOCK, np.float32)
    for block in range(len(weights)):
        for row, span in enumerate(spans):
            for unit in range(BLOCK):
                sums[unit] = biases[owners[row], block, unit]
            for index in range(span.start, span.stop):
                _add_scaled(sums, entries[index].value, weights[block, entries[index].column])
            for unit in range(BLOCK):
                outputs[row, block, unit] = floor if sums[unit] < floor else sums[unit]


@kernel
def add_gradients(
    spans: Array,
    entries: Array,
    owners: Array,
    of_weights: Floats,
    of_biases: Floats,
    floor: np.float32,
    outputs: Floats,
    gradients: Floats,
) -> None:
    gradient, zero, one = stack_array(BLOCK, np.float32), np.float32(0), np.float32(1)
    for block in range(len(of_weights)):
        for row, span in enumerate(spans):
            for unit in range(BLOCK):
                given = gradients[row, block, unit]
                gradient[unit] = given if outputs[row, block, unit] > floor else zero
            _add_scaled(of_biases[owners[row], block], one, gradient)
            for index in range(span.start, span.stop):
                entry = entries[index]
                _add_scaled(of_weights[block, entry.column], entry.value, gradient)


# Packing and copying. `count` is the number of entries that have been written.


@kernel
def _pack(matrix: Floats, spans: Array, entries: Array) -> None:
    count = 0
    for row, values in enumerate(matrix):
        spans[row].start = count
        for block in range(0, len(values), BLOCK):
            start = min(block, len(values) - BLOCK)  # The last block overlaps the one before it.
            found = _nonzero_bits(values[start:]) >> (block - start) << (block - start)
            while found:
                column, entry = np.uint32(start + lowest_bit(found)), entries[np.uint64(count)]
                entry.column, entry.value = column, values[column]
                found &= found - 1
                count += 1
        spans[row].stop = count


@kernel
def _copy_rows(spans: Array, entries: Array, new_spans: Array, copies: Array, count: int) -> None:
    for row, span in enumerate(spans):
        new_spans[row].start = count
        new_spans[row].stop = count = _copy_row(span, entries, copies, count)


@kernel
def _extend_rows(
    spans: Array, entries: Array, width: int, more: Array, new_spans: Array, copies: Array
) -> None:
    count = 0
    for row, span in enumerate(spans):
        new_spans[row].start = count
        count = _copy_row(span, entries, copies, count)
        for column, value in enumerate(more[row]):
            entry = copies[np.uint64(count)]
            entry.column, entry.value = width + column, value
            count += value != 0
        new_spans[row].stop = count


@kernel(inline=True)
def _copy_row(span: Any, entries: Array, copies: Array, count: int) -> int:
    for index in range(span.start, span.stop):
        copies[np.uint64(count)] = entries[index]
        count += 1
    return count


def _block_at(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _compare_block(_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        block = builder.load(_block_at(context, builder, values, arguments[0]), align=1)
        flags = builder.fcmp_unordered("!=", block, _VECTOR(None))
        return builder.bitcast(flags, ir.IntType(BLOCK))

    return types.int64(values), generate


def _add_scaled_block(_context: Any, target: Any, scale: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        sums = _block_at(context, builder, target, arguments[0])
        row = builder.load(_block_at(context, builder, source, arguments[2]), align=1)
        one = builder.insert_element(_VECTOR(None), arguments[1], ir.IntType(32)(0))
        scales = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), BLOCK)(None))
        scaled = builder.fmul(scales, row, flags=["contract"])
        total = builder.fadd(builder.load(sums, align=1), scaled, flags=["contract"])
        builder.store(total, sums, align=1)

    return types.void(target, types.float32, source), generate


_nonzero_bits = cast(Callable[[Floats], int], intrinsic(_compare_block))
"""`_nonzero_bits(values)`: which of a block's values are not 0, as a bit set."""

_add_scaled = cast(Callable[[Floats, Any, Floats], None], intrinsic(_add_scaled_block))
"""`target += scale * source` for a block. Unlike `add_scaled_row`, it is quick without FMA too."""
