"""A vector of float64 lanes for numba kernels. LLVM splits it to suit the CPU.

Vectors take ``+ - * /`` and comparisons, with each other or with scalars. Comparisons give
masks, which take ``&`` and ``|``. Bounds are checked only under ``NUMBA_BOUNDSCHECK=1``.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ._jit import inlined

LANES = 16
"""Two AVX-512 registers, so that one chain of operations fills the other's latency."""
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
BLOCK = 4 if "+avx512f" in _FEATURES else 2
"""How many sums a kernel keeps in registers, so that they share each load of another vector.

AVX-512's registers hold sixteen vectors, but AVX2's only four.
"""
Vector: TypeAlias = Any
"""In annotations, a vector or a mask. They exist only in compiled code."""

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class _VectorType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_vector, _mask = _VectorType("skhmm.vector"), _MaskType("skhmm.mask")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Copy a scalar into every lane; pass vectors and masks through."""
    if kind in (_vector, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    single = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(
        single, single, _constant(ir.VectorType(ir.IntType(32), LANES), 0)
    )


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return emit(builder, *(_widen(context, builder, kind, value) for kind, value in pairs))

    return lower


def _define(function: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Teach numba a binary operator. Building the IR directly keeps compilation short."""

    @type_callable(function)
    def typing(context: Any) -> Any:
        return lambda a, b: result if operand in (a, b) else None

    kind = type(operand)
    for pair in ((kind, kind), (kind, types.Number), (types.Number, kind)):
        lower_builtin(function, *pair)(_lowering(emit))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _plain, _in_place, _emit in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _define(_plain, _vector, _vector, _emit)
    _define(_in_place, _vector, _vector, _emit)
for _function, _symbol in (
    (operator.lt, "<"),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
):
    _define(_function, _vector, _mask, _comparison(_symbol))
_define(operator.and_, _mask, _mask, ir.IRBuilder.and_)
_define(operator.or_, _mask, _mask, ir.IRBuilder.or_)


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, args, **options)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", _FLOATS, a, b, c)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One scalar in every lane."""
    return _vector(value), _lowering(lambda builder, value: value)


@intrinsic
def registers(typing: Any) -> Any:
    """Room for ``BLOCK`` vectors, which stay in registers if loops of fixed length index them."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, BLOCK))
        return builder.bitcast(room, _FLOATS.as_pointer())

    return types.CPointer(_vector)(), lower


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where the CPU has it."""
    return _vector(a, b, c), _lowering(_fma)


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _vector(x), _lowering(lambda builder, x: _call(builder, "sqrt", _FLOATS, x))


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _vector(mask, a, b), _lowering(ir.IRBuilder.select)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; ``b`` where either is NaN."""
    return _vector(a, b), _lowering(lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; ``b`` where either is NaN."""
    return _vector(a, b), _lowering(lambda ir, a, b: ir.select(ir.fcmp_ordered("<", a, b), a, b))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(builder: Any, mask: Any) -> Any:
        word = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(mask, word), word(0))

    return types.boolean(mask), _lowering(emit)


@intrinsic
def lane_max(typing: Any, vector: Any) -> Any:
    """The largest lane. None may be NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", ir.DoubleType(), vector, fastmath=("nnan",))

    return types.float64(vector), _lowering(emit)


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        zero = ir.DoubleType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, vector, fastmath=("reassoc",))

    return types.float64(vector), _lowering(emit)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """Point at ``array[index]`` in a C-order array, and name its vector type."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    if isinstance(index_kind, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True))
    else:
        pairs = [(args[1], index_kind)]
    assert kind.layout == "C" and kind.ndim - len(pairs) in (0, 1)
    shape = cgutils.unpack_tuple(builder, array.shape)
    offset = context.get_constant(types.intp, 0)
    for size, (index, source) in zip(shape, pairs, strict=False):
        index = context.cast(builder, index, source, types.intp)
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, index, size)
        offset = builder.add(builder.mul(offset, size), index)
    if len(pairs) < kind.ndim:
        offset = builder.mul(offset, offset.type(LANES))
    elif config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, builder.add(index, index.type(LANES - 1)), size)
    first = builder.gep(array.data, [offset])
    lanes = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(first, lanes.as_pointer()), lanes


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read ``array[index]``, whose last axis has ``LANES`` floats or signed integers.

    An index that names a single value reads the ``LANES`` values from that one on.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, lanes = _address(context, builder, signature, args)
        vector = builder.load(pointer, align=1, typ=lanes)
        return vector if lanes == _FLOATS else builder.sitofp(vector, _FLOATS)

    return _vector(array, index), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or one scalar in every lane, to ``array[index]``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, lanes = _address(context, builder, signature, args)
        vector = _widen(context, builder, signature.args[2], args[2])
        builder.store(
            vector if lanes == _FLOATS else builder.fptosi(vector, lanes), pointer, align=1
        )
        return context.get_dummy_value()

    return types.void(array, index, value), lower


def _horner(coefficients: list[float]) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        total = _constant(_FLOATS, coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = _fma(builder, total, x, _constant(_FLOATS, coefficient))
        return total

    return _lowering(emit)


@intrinsic
def _exp_series(typing: Any, x: Any) -> Any:
    """Taylor's series, good to the last digit or two for ``|x| <= log(2) / 2``."""
    return _vector(x), _horner([1 / math.factorial(n) for n in range(13)])


@intrinsic
def _atanh_series(typing: Any, square: Any) -> Any:
    """``2 atanh(s) / s`` from ``s * s``, good to the last digit for ``|s| < 0.172``."""
    return _vector(square), _horner([2 / (2 * n + 1) for n in range(10)])


def _on_bits(emit: Callable[..., Any]) -> Callable[..., Any]:
    def on_floats(builder: Any, *floats: Any) -> Any:
        bits = emit(builder, *(builder.bitcast(value, _INTEGERS) for value in floats))
        return builder.bitcast(bits, _FLOATS)

    return _lowering(on_floats)


_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_MANTISSA_BITS = _constant(_INTEGERS, 52)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n * high is exact


@intrinsic
def _times_power_of_two(typing: Any, x: Any, rounded: Any) -> Any:
    """``x * 2**n``, where ``rounded`` is ``n + _ROUNDER``."""
    return _vector(x, rounded), _on_bits(lambda ir, x, n: ir.add(x, ir.shl(n, _MANTISSA_BITS)))


@intrinsic
def _biased_exponent(typing: Any, x: Any, rounder: Any) -> Any:
    """``floor(log2(x)) + 1023 + rounder``, for a positive, normal ``x``."""
    return _vector(x, rounder), _on_bits(lambda ir, x, r: ir.or_(ir.lshr(x, _MANTISSA_BITS), r))


@inlined
def exp_in_range(x: Vector) -> Vector:
    """``e**x`` for ``-700 <= x < 700``."""
    rounded = fma(x, 1 / math.log(2.0), _ROUNDER)
    power = rounded - _ROUNDER
    rest = fma(power, -_LN2_LOW, fma(power, -_LN2_HIGH, x))
    return _times_power_of_two(_exp_series(rest), rounded)


@inlined
def exp(x: Vector) -> Vector:
    """``e**x`` for ``x < 700``. It is 0 for NaN and below -700, so it is never denormal."""
    return where(x > -700.0, exp_in_range(maximum(x, -700.0)), 0.0)


@inlined
def split_exponent(x: Vector) -> tuple[Vector, Vector]:
    """Return m and n with ``x = m * 2**n`` and m from 0.7 to 1.42, for a positive, normal x."""
    power = _biased_exponent(x * math.sqrt(2.0), _ROUNDER) - (_ROUNDER + 1023.0)
    return _times_power_of_two(x, _ROUNDER - power), power


@inlined
def log(x: Vector) -> Vector:
    """The natural logarithm for ``0 <= x < 1e290``, denormal numbers included."""
    mantissa, power = split_exponent(x * 2.0**54)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    result = fma(power - 54.0, math.log(2.0), s * _atanh_series(s * s))
    return where(x > 0.0, result, -np.inf)
