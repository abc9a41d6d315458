"""Rows of int8 as single machine vectors. All this can be called from kernels only.

Lanes behave like small NumPy arrays whose length is known when a kernel compiles: operators work
lane by lane, a number stands for itself in every lane, and a comparison gives 1 or 0. They let a
kernel treat all cards or pieces at once, without the branches on which a processor guesses wrong.
"""

import operator
from collections.abc import Callable, Iterable
from itertools import chain, islice, repeat
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from kortspil.envs.arrays import Array

Lanes: TypeAlias = Any

SET_SIZE = 64  # A bit set holds the numbers below this.
_REGISTER = 32  # In bytes, under AVX2.
_TABLE = 16
_BYTE, _INDEX, _SET = ir.IntType(8), ir.IntType(32), ir.IntType(SET_SIZE)
_ARITHMETIC = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.mod: "urem",  # For lanes from 0 up, as is the shift.
    operator.rshift: "lshr",
    operator.and_: "and_",
    operator.or_: "or_",
}
_COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        # LLVM takes a vector of any other length apart at every branch. The spare lanes hold junk.
        self.padded = 1 << (count - 1).bit_length()
        super().__init__(f"Lanes({count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(_BYTE, lanes.padded))


def lane_order(lanes: Iterable[int]) -> str:
    """Lane numbers for `pick`, as text, since Numba knows text while it compiles."""
    return "".join(map(chr, lanes))


def _shuffled(builder: Any, vector: Any, order: Iterable[int], used: int, length: int) -> Any:
    """`length` lanes in this order. Those that lie past the `used` ones, or the order, are 0."""
    lanes = islice(chain(order, repeat(used)), length)
    indices = [_INDEX(lane if lane < used else vector.type.count) for lane in lanes]
    return builder.shuffle_vector(
        vector, vector.type(None), ir.VectorType(_INDEX, len(indices))(indices)
    )


def _resized(builder: Any, vector: Any, used: int, length: int) -> Any:
    return _shuffled(builder, vector, range(used), used, length)


def _repeated(builder: Any, number: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INDEX(0))
    return _shuffled(builder, one, repeat(0), 1, count)


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each number made into lanes."""
    count = signature.return_type.padded
    return [
        value
        if isinstance(kind, _LanesType)
        else _repeated(builder, context.cast(builder, value, kind, types.int8), count)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _common_type(*kinds: Any) -> _LanesType | None:
    lanes = {kind for kind in kinds if not isinstance(kind, types.Integer | types.Boolean)}
    return found if len(lanes) == 1 and isinstance(found := lanes.pop(), _LanesType) else None


def _is_set(builder: Any, vector: Any) -> Any:
    return builder.icmp_signed("!=", vector, vector.type(None))


def _as_lanes(builder: Any, truths: Any) -> Any:
    return builder.zext(truths, ir.VectorType(_BYTE, truths.type.count))


def _single_bits(builder: Any, lanes: Any) -> Any:
    """`1 << lane` for each lane, in 64 bits. A lane counts modulo `SET_SIZE`."""
    wide = ir.VectorType(_SET, lanes.type.count)
    shifts = builder.and_(lanes, _repeated(builder, _BYTE(SET_SIZE - 1), wide.count))
    return builder.shl(_repeated(builder, _SET(1), wide.count), builder.zext(shifts, wide))


def _define(operation: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = _vectors(context, builder, signature, arguments)
        if operation in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[operation])(left, right)
        return _as_lanes(builder, builder.icmp_signed(_COMPARISONS[operation], left, right))

    type_callable(operation)(lambda _context: lambda left, right: _common_type(left, right))
    lower_builtin(operation, _LanesType, _LanesType)(generate)
    for number in (types.Integer, types.Boolean):
        lower_builtin(operation, _LanesType, number)(generate)
        lower_builtin(operation, number, _LanesType)(generate)


for _operation in _ARITHMETIC | _COMPARISONS:
    _define(_operation)


def _address(context: Any, builder: Any, kind: Any, value: Any, at: Any, count: int) -> Any:
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck:
        size = builder.mul(array.nitems, array.itemsize)
        for end in (at, builder.add(at, at.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, size)
    first = builder.gep(builder.bitcast(array.data, _BYTE.as_pointer()), [at])
    return builder.bitcast(first, ir.VectorType(_BYTE, count).as_pointer())


def _load(_context: Any, array: Any, at: Any, count: Any) -> Any:
    if not (array.is_c_contig and isinstance(count, types.IntegerLiteral)):
        return None

    result = _LanesType(count.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], result.count)
        return _resized(builder, builder.load(address, align=1), result.count, result.padded)

    return result(array, types.int64, count), generate


def _store(_context: Any, array: Any, at: Any, lanes: Any) -> Any:
    if not (array.is_c_contig and array.mutable):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        # In overlapping pieces of lengths that the processor has.
        length = min(1 << (lanes.count.bit_length() - 1), _REGISTER)
        for first in [*range(0, lanes.count - length, length), lanes.count - length]:
            start = builder.add(arguments[1], arguments[1].type(first))
            piece = _shuffled(builder, arguments[2], range(first, lanes.count), lanes.count, length)
            address = _address(context, builder, array, arguments[0], start, length)
            builder.store(piece, address, align=1)

    return types.void(array, types.int64, lanes), generate


def _pick(_context: Any, lanes: Any, order: Any) -> Any:
    if not isinstance(order, types.StringLiteral):
        return None
    result = _LanesType(len(order.literal_value))

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        numbers = map(ord, order.literal_value)
        return _shuffled(builder, arguments[0], numbers, lanes.count, result.padded)

    return result(lanes, order), generate


def _where(_context: Any, flags: Any, chosen: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        condition, *choices = _vectors(context, builder, signature, arguments)
        return builder.select(_is_set(builder, condition), *choices)

    result = _common_type(flags, chosen, other)
    return (result(flags, chosen, other), generate) if result else None


def _flags_of(_context: Any, members: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = _LanesType(count.literal_value)
    lanes, width = range(result.padded), _BYTE.width

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        octets = builder.bitcast(arguments[0], ir.VectorType(_BYTE, SET_SIZE // width))
        spread = _shuffled(builder, octets, (lane // width for lane in lanes), width, len(lanes))
        own_bits = spread.type([_BYTE(1 << lane % width) for lane in lanes])
        return _as_lanes(builder, _is_set(builder, builder.and_(spread, own_bits)))

    return result(types.int64, count), generate


def _flagged(_context: Any, flags: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        truths = builder.bitcast(_is_set(builder, arguments[0]), ir.IntType(flags.padded))
        used = _SET((1 << flags.count) - 1)
        return builder.and_(builder.zext(truths, _SET), used)

    return (types.int64(flags), generate) if flags.count <= SET_SIZE else None


def _among(_context: Any, lanes: Any, members: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values, width = arguments[0], _BYTE.width
        eights = _repeated(builder, _BYTE(width), lanes.padded)
        octets = builder.bitcast(arguments[1], ir.VectorType(_BYTE, SET_SIZE // width))
        bits = octets.type([_BYTE(1 << bit) for bit in range(width)])
        own_octets = _looked_up(builder, octets, builder.urem(builder.udiv(values, eights), eights))
        own_bits = _looked_up(builder, bits, builder.urem(values, eights))
        return _as_lanes(builder, _is_set(builder, builder.and_(own_octets, own_bits)))

    return lanes(lanes, types.int64), generate


def _looked_up(builder: Any, table: Any, indices: Any) -> Any:
    """`table[indices]`. LLVM knows this pattern, and makes one instruction of each 16 lanes."""
    count, whole = indices.type.count, indices.type(None)
    table = _resized(builder, table, table.type.count, _TABLE)
    for first in range(0, count, _TABLE):
        own, found = _shuffled(builder, indices, range(first, count), count, _TABLE), table
        for lane in map(_INDEX, range(_TABLE)):
            value = builder.extract_element(table, builder.extract_element(own, lane))
            found = builder.insert_element(found, value, lane)
        merge = [count + n - first if 0 <= n - first < _TABLE else n for n in range(count)]
        found = _resized(builder, found, _TABLE, count)
        whole = builder.shuffle_vector(whole, found, ir.VectorType(_INDEX, count)(merge))
    return whole


def _set_of(_context: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        used = _resized(builder, arguments[0], lanes.count, lanes.count)
        return _reduced(builder, "or", _single_bits(builder, used))

    return types.int64(lanes), generate


def _total(_context: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        used = _resized(builder, arguments[0], lanes.count, lanes.count)
        return _reduced(builder, "add", builder.sext(used, ir.VectorType(_INDEX, lanes.count)))

    return types.int32(lanes), generate


def _reduced(builder: Any, operation: str, vector: Any) -> Any:
    lane, count = vector.type.element, vector.type.count
    kind, name = (
        ir.FunctionType(lane, [vector.type]),
        f"llvm.vector.reduce.{operation}.v{count}{lane}",
    )
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


_intrinsic = intrinsic(prefer_literal=True)

load = cast(Callable[[Array, int, int], Lanes], _intrinsic(_load))
"""`load(array, at, COUNT)`: so many bytes of a contiguous array, from byte `at` on."""

store = cast(Callable[[Array, int, Lanes], None], _intrinsic(_store))
"""`store(array, at, lanes)`: the reverse of `load`."""

pick = cast(Callable[[Lanes, str], Lanes], _intrinsic(_pick))
"""`pick(lanes, ORDER)`: `lanes[order]`, for a constant of `lane_order`. Past the end lies 0."""

where = cast(Callable[[Lanes, Lanes, Lanes], Lanes], _intrinsic(_where))
"""`where(flags, chosen, other)`, as in NumPy."""

flags_of = cast(Callable[[int, int], Lanes], _intrinsic(_flags_of))
"""`flags_of(members, COUNT)`: 1 in the lanes whose numbers are in a bit set."""

flagged = cast(Callable[[Lanes], int], _intrinsic(_flagged))
"""The bit set of the lanes that are not 0."""

among = cast(Callable[[Lanes, int], Lanes], _intrinsic(_among))
"""`among(lanes, members)`: 1 in the lanes whose values are in a bit set."""

set_of = cast(Callable[[Lanes], int], _intrinsic(_set_of))
"""The bit set of the lanes' values."""

total = cast(Callable[[Lanes], int], _intrinsic(_total))
"""The sum of the lanes, which does not overflow."""
