"""Moving ``SLICE_WIDTH`` neighbouring values of every lane at once, by shuffles in registers.

On one side is an array read as flat, where lane l's slice starts at
``starts[row, l] * stride + offset``. On the other are the rows from ``top`` of an array of the
same dtype. That array and ``starts`` are read as ``(rows, LANES)``.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._simd import LANES

SLICE_WIDTH = 4


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(a, b, mask)


def _mover(emit: Callable[[Any, list[Any], Any, Any], None]) -> Any:
    """Make an intrinsic from ``emit(builder, slice pointers, pointer to rows, element type)``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def data(position: int) -> Any:
            kind = signature.args[position]
            assert kind.layout == "C"
            return context.make_array(kind)(context, builder, args[position]).data

        def integer(position: int) -> Any:
            return context.cast(builder, args[position], signature.args[position], types.int64)

        element = context.get_data_type(signature.args[0].dtype)
        starts_type = context.get_data_type(signature.args[1].dtype)
        wide = ir.IntType(64)
        first_start = builder.mul(integer(2), wide(LANES))
        slices = []
        for lane in range(LANES):
            address = builder.gep(data(1), [builder.add(first_start, wide(lane))])
            start = builder.sext(builder.load(address, typ=starts_type), wide)
            pointer = builder.gep(
                data(0), [builder.add(builder.mul(start, integer(3)), integer(4))]
            )
            slices.append(
                builder.bitcast(pointer, ir.VectorType(element, SLICE_WIDTH).as_pointer())
            )
        rows = builder.gep(data(5), [builder.mul(integer(6), wide(LANES))])
        rows = builder.bitcast(rows, ir.VectorType(element, SLICE_WIDTH * LANES).as_pointer())
        emit(builder, slices, rows, element)
        return context.get_dummy_value()

    def typing(
        _: Any, flat: Any, starts: Any, row: Any, stride: Any, offset: Any, lanes: Any, top: Any
    ) -> Any:
        signature = types.void(flat, starts, row, stride, offset, lanes, top)
        return (signature, lower) if flat.dtype == lanes.dtype else None

    return intrinsic(typing)


def _read(builder: Any, slices: list[Any], rows: Any, element: Any) -> None:
    parts = [
        builder.load(pointer, align=1, typ=ir.VectorType(element, SLICE_WIDTH))
        for pointer in slices
    ]
    while len(parts) > 1:
        both = list(range(2 * parts[0].type.count))
        parts = [
            _shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    by_row = [lane * SLICE_WIDTH + row for row in range(SLICE_WIDTH) for lane in range(LANES)]
    builder.store(_shuffle(builder, parts[0], parts[0], by_row), rows, align=1)


def _write(builder: Any, slices: list[Any], rows: Any, element: Any, adding: bool = False) -> None:
    block = builder.load(rows, align=1, typ=ir.VectorType(element, SLICE_WIDTH * LANES))
    by_lane = [row * LANES + lane for lane in range(LANES) for row in range(SLICE_WIDTH)]
    block = _shuffle(builder, block, block, by_lane)
    for lane, pointer in enumerate(slices):
        values = _shuffle(
            builder, block, block, list(range(lane * SLICE_WIDTH, (lane + 1) * SLICE_WIDTH))
        )
        if adding:
            values = builder.fadd(values, builder.load(pointer, align=1, typ=values.type))
        builder.store(values, pointer, align=1)


read_slices = _mover(_read)
write_slices = _mover(_write)
add_to_slices = _mover(lambda *args: _write(*args, adding=True))  # type: ignore[call-arg, misc]
