"""Sixteen float32 numbers as one value, for compiled code only.

Left to itself, the compiler vectorises short rows poorly, and a sum only if it may reorder the terms, which
makes results depend on how the code was linked. These are LLVM's portable vectors: one register with AVX-512,
and several on any other processor.

Rows are float32, or bfloat16 held as uint16. An index is a number or a tuple, and is never negative.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
intrinsic: Any = numba.extending.intrinsic  # callers leave out its first argument, which mypy cannot know
I8, I16, I32, I64, FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
FLOATS, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(I32, LANES)


class _LanesType(numba.types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def repeated(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, LANES)(None)
    return builder.shuffle_vector(builder.insert_element(blank, value, I32(0)), blank, INTEGERS(None))


def _as_lanes(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        value if kind == _lanes else repeated(builder, context.cast(builder, value, kind, numba.float32))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _on_lanes(result: Any, emit: Callable[..., Any]) -> Any:
    """The signature and code of a function whose arguments are lanes, or numbers that fill them."""

    def typed(*kinds: Any) -> Any:
        return result(*kinds), lambda context, builder, _, values: emit(
            builder, *_as_lanes(context, builder, kinds, values)
        )

    return typed


def _define_operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda left, right: _lanes if _lanes in (left, right) else None)
    for pair in ((_lanes, _lanes), (_lanes, numba.types.Number), (numba.types.Number, _lanes)):
        lower_builtin(function, *pair)(
            lambda context, builder, signature, values: getattr(builder, instruction)(
                *_as_lanes(context, builder, signature.args, values)
            )
        )


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _multiply_add(builder: Any, *values: Any) -> Any:
    return call(builder, "fmuladd.v16f32", FLOATS, *values)


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", right, left), right, left)


def _folded(builder: Any, values: Any, join: Callable[[Any, Any], Any]) -> Any:
    for step in (8, 4, 2, 1):
        partners = INTEGERS([lane ^ step for lane in range(LANES)])
        values = join(values, builder.shuffle_vector(values, values, partners))
    return builder.extract_element(values, I32(0))


def _exp(builder: Any, x: Any) -> Any:
    x = larger(builder, x, FLOATS(-80.0))
    x = builder.select(builder.fcmp_ordered(">", x, FLOATS(80.0)), FLOATS(80.0), x)
    # Adding this rounds to a whole number, and leaves a float's exponent in the last bits.
    rounder = FLOATS(1.5 * 2**23 + 127)
    shifted = _multiply_add(builder, x, FLOATS(1 / math.log(2)), rounder)
    rest, series = _multiply_add(builder, builder.fsub(shifted, rounder), FLOATS(-math.log(2)), x), None
    for power in range(6, -1, -1):
        term = FLOATS(1 / math.factorial(power))
        series = term if series is None else _multiply_add(builder, series, rest, term)
    return builder.fmul(
        series, builder.bitcast(builder.shl(builder.bitcast(shifted, INTEGERS), INTEGERS(23)), FLOATS)
    )


@intrinsic
def filled(_: Any, number: Any) -> Any:
    return _on_lanes(_lanes, lambda _, values: values)(number)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    return _on_lanes(_lanes, _multiply_add)(left, right, addend)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """`left` where either is NaN."""
    return _on_lanes(_lanes, larger)(left, right)


@intrinsic
def root(_: Any, values: Any) -> Any:
    return _on_lanes(_lanes, lambda builder, x: call(builder, "sqrt.v16f32", FLOATS, x))(values)


@intrinsic
def exp(_: Any, powers: Any) -> Any:
    """e^x to six digits for x in [-80, 80], clamped outside."""
    return _on_lanes(_lanes, _exp)(powers)


@intrinsic
def total(_: Any, values: Any) -> Any:
    return _on_lanes(numba.float32, lambda builder, x: _folded(builder, x, builder.fadd))(values)


@intrinsic
def four_totals(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """The `total` of each, in little more time than one takes."""

    def emit(builder: Any, *parts: Any) -> Any:
        def halved(left: Any, right: Any, size: int) -> Any:
            lower = [lane for lane in range(2 * LANES) if not lane & size]
            halves = (INTEGERS([lane + shift for lane in lower]) for shift in (0, size))
            return builder.fadd(*(builder.shuffle_vector(left, right, half) for half in halves))

        sums = halved(halved(parts[0], parts[1], 8), halved(parts[2], parts[3], 8), 4)
        for size in (2, 1):
            sums = halved(sums, sums, size)
        return cgutils.pack_array(builder, [builder.extract_element(sums, I32(lane)) for lane in range(4)])

    return _on_lanes(numba.types.UniTuple(numba.float32, 4), emit)(first, second, third, fourth)


@intrinsic
def highest(_: Any, values: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        return _folded(builder, x, lambda left, right: larger(builder, left, right))

    return _on_lanes(numba.float32, emit)(values)


@intrinsic
def above(_: Any, values: Any, floor: Any) -> Any:
    """A number whose bit n is set if lane n is above the floor."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", left, right), I16), I64)

    return _on_lanes(numba.int64, emit)(values, floor)


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return numba.int64(numba.int64), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return numba.int64(numba.int64), lambda _, builder, __, values: builder.cttz(*values, cgutils.false_bit)


def _place(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any, Any]:
    """The address that an array and an index give, the vector stored there, and how long the row goes on."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    is_tuple = isinstance(kinds[1], numba.types.BaseTuple)
    parts = (kinds[1], cgutils.unpack_tuple(builder, values[1])) if is_tuple else ([kinds[1]], [values[1]])
    index = [context.cast(builder, part, kind, numba.intp) for kind, part in zip(*parts, strict=True)]
    if kinds[0].layout != "C" or len(index) != kinds[0].ndim:
        raise numba.TypingError("lanes need a contiguous array, and an index for each of its axes")
    vector = ir.VectorType(I16, LANES) if kinds[0].dtype == numba.uint16 else FLOATS
    address = builder.bitcast(
        cgutils.get_item_pointer(context, builder, kinds[0], array, index), vector.as_pointer()
    )
    return address, vector, builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])


def _within(builder: Any, room: Any) -> Any:
    return builder.icmp_signed("<", INTEGERS(list(range(LANES))), repeated(builder, builder.trunc(room, I32)))


def _widened(builder: Any, values: Any) -> Any:
    if values.type == FLOATS:
        return values
    return builder.bitcast(builder.shl(builder.zext(values, INTEGERS), INTEGERS(16)), FLOATS)


@intrinsic
def load_whole(_: Any, array: Any, index: Any) -> Any:
    """As `load`, where the row is known to go on that far."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector, _ = _place(context, builder, signature.args, values)
        return _widened(builder, builder.load(address, align=1, typ=vector))

    return _lanes(array, index), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The numbers from `index` on, with zeros past the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector, room = _place(context, builder, signature.args, values)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", room, I64(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1, typ=vector), result)
            with part:
                name = f"masked.load.v16{vector.element.intrinsic_name}.p0"
                builder.store(
                    call(builder, name, vector, address, _within(builder, room), vector(None)), result
                )
        return _widened(builder, builder.load(result))

    return _lanes(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Put the lanes from `index` on, as far as the row goes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (address, vector, room), numbers = _place(context, builder, signature.args, values), values[2]
        if vector != FLOATS:
            rounded = builder.add(builder.bitcast(numbers, INTEGERS), INTEGERS(0x8000))
            numbers = builder.trunc(builder.lshr(rounded, INTEGERS(16)), vector)
        with builder.if_else(builder.icmp_signed(">=", room, I64(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(numbers, address, align=1)
            with part:
                name = f"masked.store.v16{vector.element.intrinsic_name}.p0"
                call(builder, name, ir.VoidType(), numbers, address, _within(builder, room))

    return numba.void(array, index, _lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the numbers at `index` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _place(context, builder, signature.args, values)[0]
        call(builder, "prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return numba.void(array, index), emit
