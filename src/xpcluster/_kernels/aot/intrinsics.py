"""The operations on vectors and addresses that Numba lacks. Kernels import them through `cpu/vectors.py`.

Each function under `@intrinsic` takes Numba types, and returns its signature and a function that emits the code.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

X86 = True  # The compiler sets this for its target.
INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


class Emitter:
    """One call site: LLVM's builder, the Numba types of the arguments, and the LLVM type of the result."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.types = context, builder, signature.args
        self.result = context.get_value_type(signature.return_type)

    def call(self, name: str, returns: Any, *args: Any, flags: Sequence[str] = ()) -> Any:
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(returns, [arg.type for arg in args]), name
        )
        return self.builder.call(function, args, fastmath=flags)

    def shuffle(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))

    def splat(self, scalar: Any, lanes: int) -> Any:
        one = self.builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
        return self.shuffle(one, one, [0] * lanes)

    def operand(self, value: Any, position: int, like: Vector) -> Any:
        """An argument as a vector of the type `like`."""
        if isinstance(self.types[position], Vector):
            return value
        return self.splat(self.context.cast(self.builder, value, self.types[position], like.dtype), like.lanes)

    def address(self, array: Any, offset: Any, pointee: Any) -> Any:
        """Where element `offset` of the first argument, a contiguous array, lies."""
        data = self.parts(self.types[0], array).data
        offset = self.context.cast(self.builder, offset, self.types[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [offset]), pointee.as_pointer())

    def addresses(self, array: Any, index: Any) -> list[Any]:
        """The same for each lane of the second argument."""
        data = self.parts(self.types[0], array).data
        lanes = [self.builder.extract_element(index, INT32(lane)) for lane in range(index.type.count)]
        return [self.builder.gep(data, [self.builder.zext(lane, cgutils.intp_t)]) for lane in lanes]

    def parts(self, kind: Any, array: Any) -> Any:
        """An array's fields: `data`, `shape`, `slices` and so on."""
        return self.context.make_array(kind)(self.context, self.builder, array)

    def array_at(self, address: Any, length: Any, dtype: Any) -> Any:
        """A contiguous array of one axis."""
        array, size = self.parts(dtype[::1], None), cgutils.intp_t(dtype.bitwidth // 8)
        data = self.builder.bitcast(address, array.data.type)
        populate_array(array, data, [length], [size], size, meminfo=None)
        return array._getvalue()

    def first_lanes(self, count: Any, position: int, lanes: int) -> Any:
        count = self.operand(count, position, Vector(types.int32, lanes))
        return self.builder.icmp_signed("<", count.type(list(range(lanes))), count)


def intrinsic(typer: Callable[..., Any]) -> Any:
    return _intrinsic(prefer_literal=True)(typer)


def type_of(name: str) -> Any:
    """Return Numba's type for one of the intrinsics below."""
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(globals()[name])


def emits(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, actual: Any, args: Any) -> Any:
        value = emit(Emitter(context, builder, actual), *args)
        return context.get_dummy_value() if actual.return_type == types.none else value

    return signature, generate


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if _is_float(vector) else 'i'}{vector.dtype.bitwidth}"


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _compare(e: Emitter, symbol: str, left: Any, right: Any) -> Any:
    if _is_float(e.types[0]):
        return e.builder.fcmp_ordered(symbol, left, right)
    return (e.builder.icmp_signed if e.types[0].dtype.signed else e.builder.icmp_unsigned)(symbol, left, right)


def _define(function: Any, emit: Callable[[Emitter, Any, Any], Any], compares: bool = False) -> None:
    """Teach Numba a built-in function of a vector and a second vector or a scalar."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, _: Any) -> Any:
            if (
                len(args) == 2
                and isinstance(args[0], Vector)
                and (args[1] == args[0] or isinstance(args[1], types.Number))
            ):
                return (Vector(types.boolean, args[0].lanes) if compares else args[0])(*args)
            return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        e = Emitter(context, builder, signature)
        return emit(e, args[0], e.operand(args[1], 1, signature.args[0]))

    for second in (Vector, types.Number):
        lower_builtin(function, Vector, second)(generate)


def _instruction(integer: str, real: str = "") -> Callable[[Emitter, Any, Any], Any]:
    return lambda e, left, right: getattr(e.builder, real if _is_float(e.types[0]) else integer)(left, right)


for _function in (operator.add, operator.iadd):
    _define(_function, _instruction("add", "fadd"))
_define(operator.sub, _instruction("sub", "fsub"))
_define(operator.mul, _instruction("mul", "fmul"))
_define(operator.truediv, _instruction("sdiv", "fdiv"))
_define(operator.and_, _instruction("and_"))
_define(operator.or_, _instruction("or_"))
_define(operator.lshift, _instruction("shl"))
_define(operator.rshift, _instruction("lshr"))
_define(operator.lt, lambda e, left, right: _compare(e, "<", left, right), compares=True)
_define(operator.le, lambda e, left, right: _compare(e, "<=", left, right), compares=True)
_define(operator.gt, lambda e, left, right: _compare(e, ">", left, right), compares=True)
_define(operator.ne, lambda e, left, right: _compare(e, "!=", left, right), compares=True)


def _select(comparison: str, left: Any, right: Any) -> Any:
    """Return the intrinsic that takes the left operand where the comparison holds, and else the right."""

    def emit(e: Emitter, a: Any, b: Any) -> Any:
        b = e.operand(b, 1, left)
        return e.builder.select(_compare(e, comparison, a, b), a, b)

    return emits(left(left, right), emit)


@intrinsic
def least(_: Any, left: Any, right: Any) -> Any:
    return _select("<", left, right)


@intrinsic
def greatest(_: Any, left: Any, right: Any) -> Any:
    return _select(">", left, right)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return emits(chosen(mask, chosen, otherwise), lambda e, m, a, b: e.builder.select(m, a, e.operand(b, 2, chosen)))


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def emit(e: Emitter, a: Any, b: Any, c: Any) -> Any:
        return e.call(f"llvm.fmuladd.{_suffix(left)}", e.result, a, e.operand(b, 1, left), c)

    return emits(left(left, right, total), emit)


@intrinsic
def root(_: Any, vector: Any) -> Any:
    return emits(vector(vector), lambda e, v: e.call(f"llvm.sqrt.{_suffix(vector)}", e.result, v))


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return emits(vector(vector), lambda e, v: e.call(f"llvm.fabs.{_suffix(vector)}", e.result, v))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another type, as C would cast it."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit(e: Emitter, v: Any, _: Any) -> Any:
        if result == vector:
            return v
        wider = result.dtype.bitwidth > vector.dtype.bitwidth
        if _is_float(vector):
            name = ("fpext" if wider else "fptrunc") if _is_float(result) else "fptosi"
        else:
            name = "sitofp" if _is_float(result) else ("sext" if vector.dtype.signed else "zext") if wider else "trunc"
        return getattr(e.builder, name)(v, e.result)

    return emits(result(vector, dtype), emit)


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return emits(result(vector, dtype), lambda e, v, _: e.builder.bitcast(v, e.result))


@intrinsic
def as_integers(_: Any, vector: Any) -> Any:
    """The same bits as integers of the same width."""
    result = Vector(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.lanes)
    return emits(result(vector), lambda e, v: e.builder.bitcast(v, e.result))


@intrinsic
def filled(_: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    result = Vector(dtype.dtype, lanes.literal_value)
    return emits(result(value, dtype, lanes), lambda e, v, *_: e.operand(v, 0, result))


@intrinsic
def lane_numbers(_: Any, lanes: Any) -> Any:
    count = lanes.literal_value
    return emits(Vector(types.int32, count)(lanes), lambda e, _: e.result(list(range(count))))


@intrinsic
def shuffle(_: Any, first: Any, second: Any, lanes: Any) -> Any:
    """The listed lanes of two vectors laid end to end. `lanes` is text, such as "0 2 4 6"."""
    picks = [int(lane) for lane in lanes.literal_value.split()]
    return emits(Vector(first.dtype, len(picks))(first, second, lanes), lambda e, a, b, _: e.shuffle(a, b, picks))


def _by_halving(vector: Vector, merge: Callable[[Emitter, Any, Any], Any]) -> Any:
    def emit(e: Emitter, v: Any) -> Any:
        while (count := v.type.count) > 1:
            v = merge(e, e.shuffle(v, v, range(count // 2)), e.shuffle(v, v, range(count // 2, count)))
        return e.builder.extract_element(v, INT32(0))

    return emits(vector.dtype(vector), emit)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _by_halving(vector, _instruction("add", "fadd"))


@intrinsic
def lowest(_: Any, vector: Any) -> Any:
    return _by_halving(vector, lambda e, a, b: e.builder.select(_compare(e, "<", a, b), a, b))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, lane 0 lowest."""
    return emits(types.int64(mask), lambda e, m: e.builder.zext(e.builder.bitcast(m, ir.IntType(mask.lanes)), e.result))


@intrinsic
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Consecutive elements of a contiguous array, counted as if it were flat."""
    result = Vector(array.dtype, lanes.literal_value)
    return emits(result(array, offset, lanes), lambda e, a, i, _: e.builder.load(e.address(a, i, e.result), align=1))


@intrinsic
def load_line(_: Any, array: Any, offset: Any) -> Any:
    """As many consecutive elements as fill 64 bytes, which is a cache line."""
    result = Vector(array.dtype, 512 // array.dtype.bitwidth)
    return emits(result(array, offset), lambda e, a, i: e.builder.load(e.address(a, i, e.result), align=1))


@intrinsic
def zeros_like(_: Any, vector: Any) -> Any:
    return emits(vector(vector), lambda e, _: e.result(None))


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """Like `load`, but only `count` elements are read and the other lanes are 0."""
    result = Vector(array.dtype, lanes.literal_value)

    def emit(e: Emitter, a: Any, i: Any, n: Any, _: Any) -> Any:
        mask = e.first_lanes(n, 2, result.lanes)
        name = f"llvm.masked.load.{_suffix(result)}.p0"
        return e.call(name, e.result, e.address(a, i, e.result), INT32(1), mask, e.result(None))

    return emits(result(array, offset, count, lanes), emit)


@intrinsic
def gather(_: Any, array: Any, index: Any) -> Any:
    """One element for each lane of `index`, by plain loads: gather instructions are slower on many chips."""

    def emit(e: Emitter, a: Any, lanes: Any) -> Any:
        result = e.result(ir.Undefined)
        for lane, address in enumerate(e.addresses(a, lanes)):
            result = e.builder.insert_element(result, e.builder.load(address), INT32(lane))
        return result

    return emits(Vector(array.dtype, index.lanes)(array, index), emit)


@intrinsic
def scatter(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store each lane, as the array's type, where `index` says."""

    def emit(e: Emitter, a: Any, lanes: Any, v: Any) -> None:
        for lane, address in enumerate(e.addresses(a, lanes)):
            value = e.builder.extract_element(v, INT32(lane))
            e.builder.store(e.context.cast(e.builder, value, vector.dtype, array.dtype), address)

    return emits(types.none(array, index, vector), emit)


@intrinsic
def lane(_: Any, vector: Any, number: Any) -> Any:
    return emits(vector.dtype(vector, number), lambda e, v, i: e.builder.extract_element(v, i))


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    if vector.dtype != array.dtype:
        return None
    return emits(
        types.none(array, offset, vector), lambda e, a, i, v: e.builder.store(v, e.address(a, i, v.type), align=1)
    )


@intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Like `store`, but only `count` lanes are written."""

    def emit(e: Emitter, a: Any, i: Any, n: Any, v: Any) -> None:
        mask = e.first_lanes(n, 2, vector.lanes)
        e.call(f"llvm.masked.store.{_suffix(vector)}.p0", ir.VoidType(), v, e.address(a, i, v.type), INT32(1), mask)

    return emits(types.none(array, offset, count, Vector(array.dtype, vector.lanes)), emit)


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring a byte into the cache. Any address is harmless."""

    def emit(e: Emitter, at: Any) -> Any:
        read, keep, data = INT32(0), INT32(3), INT32(1)
        return e.call("llvm.prefetch.p0", ir.VoidType(), e.builder.inttoptr(at, cgutils.voidptr_t), read, keep, data)

    return emits(types.none(types.intp), emit)


@intrinsic
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """Multiply lanes of int16 and add neighbours, into half as many lanes of int32."""

    def emit(e: Emitter, a: Any, b: Any) -> Any:
        even, odd = range(0, left.lanes, 2), range(1, left.lanes, 2)
        if X86:
            # The form that LLVM turns into pmaddwd: twice the products of a float32 multiply-add.
            wide = ir.VectorType(INT32, left.lanes)
            products = e.builder.mul(e.builder.sext(a, wide), e.builder.sext(b, wide))
            return e.builder.add(e.shuffle(products, products, even), e.shuffle(products, products, odd))
        # The form that becomes NEON's smlal.
        halves = [[e.builder.sext(e.shuffle(v, v, half), e.result) for v in (a, b)] for half in (even, odd)]
        return e.builder.add(e.builder.mul(*halves[0]), e.builder.mul(*halves[1]))

    return emits(Vector(types.int32, left.lanes // 2)(left, right), emit)


@intrinsic
def view(_: Any, memory: Any, offset: Any, length: Any) -> Any:
    """So many consecutive elements, from `offset` bytes past a pointer or past an array's first element."""

    def emit(e: Emitter, start: Any, at: Any, count: Any) -> Any:
        start = e.parts(memory, start).data if isinstance(memory, types.Array) else start
        return e.array_at(e.builder.gep(e.builder.bitcast(start, cgutils.voidptr_t), [at]), count, memory.dtype)

    return emits(memory.dtype[::1](memory, types.intp, types.intp), emit)


@intrinsic
def fetch(_: Any, source: Any, first: Any, listed: Any, entry: Any, count: Any, stage: Any) -> Any:
    """Row `first + listed[entry]` of a `HostRows`, or `first + entry` if `listed` is None.

    Rows that cannot be read in place are converted as many at a time as `stage` holds, so the `count` entries must be
    asked for in order. This is an intrinsic because, without reference counts, Numba lets no function return a view.
    """

    def emit(e: Emitter, fields: Any, base: Any, numbers: Any, at: Any, end: Any, room: Any) -> Any:
        builder, whole = e.builder, cgutils.intp_t
        data, recipe, stager = cgutils.unpack_tuple(builder, fields)
        data, recipe, out = e.parts(source[0], data), e.parts(source[1], recipe), e.parts(stage, room)
        (_, d), (pitch, stride), (batch, width) = (
            cgutils.unpack_tuple(builder, sizes) for sizes in (data.shape, data.strides, out.shape)
        )
        if listed == types.none:
            base, offsets, offset = builder.add(base, at), ir.IntType(16).as_pointer()(None), whole(0)
        else:
            offsets = builder.gep(e.parts(listed, numbers).data, [at])
            offset = builder.zext(builder.load(offsets), whole)
        start = builder.gep(data.data, [builder.mul(base, pitch)])
        row = cgutils.alloca_once_value(builder, builder.gep(start, [builder.mul(offset, pitch)]))
        with builder.if_then(cgutils.is_not_null(builder, stager), likely=False):
            slot, left = builder.and_(at, builder.sub(batch, whole(1))), builder.sub(end, at)
            with builder.if_then(cgutils.is_null(builder, slot), likely=False):
                n = builder.select(builder.icmp_signed("<", left, batch), left, batch)
                arguments = start, offsets, n, d, pitch, stride, recipe.data, out.data
                signature = ir.FunctionType(whole, [argument.type for argument in arguments])
                builder.call(builder.inttoptr(stager, signature.as_pointer()), arguments)
            builder.store(builder.bitcast(builder.gep(out.data, [builder.mul(slot, width)]), start.type), row)
        return e.array_at(builder.load(row), width, stage.dtype)

    return emits(stage.dtype[::1](source, types.intp, listed, types.intp, types.intp, stage), emit)


@intrinsic
def is_null(_: Any, pointer: Any) -> Any:
    return emits(types.boolean(pointer), lambda e, address: cgutils.is_null(e.builder, address))
