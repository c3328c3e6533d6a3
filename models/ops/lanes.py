"""A processor's vector of float32 values as a Numba type, and how kernels are compiled.

Numba vectorises only long loops. A node's code is one or two vectors, so kernels spell them out.
Nothing here checks a bound.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

# A register each, so that a kernel's eight running sums never spill. Numba caches by processor.
LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

# Untyped, since a kernel calls an intrinsic without its first argument, the typing context.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic


def kernel(function: Any, **options: Any) -> Any:
    """Compiled at its first call, and kept on disk for later processes."""
    compiled = numba.njit(error_model="numpy", nogil=True, **options)(function)
    with suppress(RuntimeError):  # with nowhere to write, each process compiles it again
        compiled.enable_caching()
    return compiled


def polynomial_for(function: Any, degree: int, low: float, high: float) -> Any:
    """Float32 coefficients that follow a function over a range. The highest power comes first."""
    fitted = Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial)
    return fitted.coef[::-1].astype("float32")


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes("lanes")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of `matrix[row, column]`, from a call's first three arguments."""
    kind, places = signature.args[0], zip(arguments[1:3], signature.args[1:3], strict=True)
    indices = [context.cast(builder, index, of, types.intp) for index, of in places]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, matrix, indices)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    shape = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **options)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = builder.bitcast(_address(context, builder, *call), _VECTOR.as_pointer())
        return builder.load(address, align=4)

    return _LANES(matrix, row, column), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.none(matrix, row, column, lanes), emit


@intrinsic
def entry(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column]`, without Numba's test for a negative index."""
    return matrix.dtype(matrix, row, column), lambda *call: call[1].load(_address(*call))


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _LANES(types.float32), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(
            builder, "vector.reduce.fadd", zero.type, zero, *arguments, fastmath=["reassoc"]
        )

    return types.float32(lanes), emit


@intrinsic
def rounded_down(_: Any, lanes: Any) -> Any:
    return _LANES(lanes), lambda _, builder, __, given: _call(builder, "floor", _VECTOR, *given)


@intrinsic
def two_to_the(_: Any, whole: Any) -> Any:
    """For whole numbers from −126 to 127, which are written as IEEE 754's exponent."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _INTEGERS), _INTEGERS([127] * LANES))
        return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _VECTOR)

    return _LANES(whole), emit


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Lets a function of two numbers take two vectors."""

    @intrinsic
    def lanewise(_: Any, a: Any, b: Any) -> Any:
        return _LANES(a, b), lambda _, builder, __, given: emit(builder, *given)

    overload(function)(lambda a, b: (lambda a, b: lanewise(a, b)) if a == b == _LANES else None)


# "contract" lets a product and a sum become one instruction. `min` and `max` pass on a first NaN.
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
