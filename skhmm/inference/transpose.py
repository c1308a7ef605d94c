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
    """Make an intrinsic from ``emit(builder, slice pointers, row pointers, element type)``."""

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
        top = builder.gep(data(5), [builder.mul(integer(6), wide(LANES))])
        top = builder.bitcast(top, ir.VectorType(element, LANES).as_pointer())
        rows = [builder.gep(top, [wide(row)]) for row in range(SLICE_WIDTH)]
        emit(builder, slices, rows, element)
        return context.get_dummy_value()

    def typing(
        _: Any, flat: Any, starts: Any, row: Any, stride: Any, offset: Any, lanes: Any, top: Any
    ) -> Any:
        signature = types.void(flat, starts, row, stride, offset, lanes, top)
        return (signature, lower) if flat.dtype == lanes.dtype else None

    return intrinsic(typing)


def _transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose the 4 x 4 blocks that four vectors make side by side.

    Given one general shuffle instead of these two rounds, LLVM took twice as long with AVX2.
    """

    def mix(a: Any, b: Any, picks: tuple[int, ...]) -> Any:
        return _shuffle(builder, a, b, [n + pick for n in range(0, LANES, 4) for pick in picks])

    evens, odds = (0, LANES, 2, LANES + 2), (1, LANES + 1, 3, LANES + 3)
    lows, highs = (0, 1, LANES, LANES + 1), (2, 3, LANES + 2, LANES + 3)
    a, b, c, d = vectors
    pairs = [(mix(a, b, picks), mix(c, d, picks)) for picks in (evens, odds)]
    return [mix(ab, cd, picks) for picks in (lows, highs) for ab, cd in pairs]


def _join(builder: Any, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    a, b = _join(builder, parts[: len(parts) // 2]), _join(builder, parts[len(parts) // 2 :])
    return _shuffle(builder, a, b, list(range(2 * a.type.count)))


def _read(builder: Any, slices: list[Any], rows: list[Any], element: Any) -> None:
    kind = ir.VectorType(element, SLICE_WIDTH)
    parts = [builder.load(pointer, align=1, typ=kind) for pointer in slices]
    vectors = [_join(builder, parts[n::SLICE_WIDTH]) for n in range(SLICE_WIDTH)]
    for vector, row in zip(_transpose(builder, vectors), rows, strict=True):
        builder.store(vector, row, align=1)


def _write(
    builder: Any, slices: list[Any], rows: list[Any], element: Any, adding: bool = False
) -> None:
    kind = ir.VectorType(element, LANES)
    vectors = _transpose(builder, [builder.load(row, align=1, typ=kind) for row in rows])
    for lane, pointer in enumerate(slices):
        vector, first = vectors[lane % SLICE_WIDTH], lane - lane % SLICE_WIDTH
        values = _shuffle(builder, vector, vector, list(range(first, first + SLICE_WIDTH)))
        if adding:
            values = builder.fadd(values, builder.load(pointer, align=1, typ=values.type))
        builder.store(values, pointer, align=1)


read_slices = _mover(_read)
write_slices = _mover(_write)
add_to_slices = _mover(lambda *args: _write(*args, adding=True))  # type: ignore[call-arg, misc]
