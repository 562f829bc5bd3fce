"""The function through which a compiled kernel is entered.

Python hands it one tuple. It takes that apart by the C API, which is quicker than ctypes could, checks each array's
type and layout, and releases the GIL while the kernel runs.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

INT, LONG, POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t
LONGS = LONG.as_pointer()
# The fields of a Py_buffer, and the flags that ask for one.
BUFFER = {"buf": POINTER, "obj": POINTER, "len": LONG, "itemsize": LONG, "readonly": INT, "ndim": INT}
BUFFER |= {"format": POINTER, "shape": LONGS, "strides": LONGS, "suboffsets": LONGS, "internal": POINTER}
FORMAT, STRIDES, C_CONTIGUOUS = 0x4, 0x18, 0x38
FORMATS = {"b": "?", "i": "bhilq", "u": "BHILQ", "f": "fd"}  # The letters of the `struct` module, by NumPy's kind.
TICKETS = types.int64[::1]  # The next task, the number of tasks, and how many a thread may do before it returns.


def entry_module(compiled: Any, symbol: str, kind: str) -> str:
    """Return LLVM source that defines `symbol`, and declares the function that Numba has `compiled`."""
    module = compiled.target_context.create_module(symbol)
    if kind == "c":
        parameters = map(compiled.target_context.get_value_type, compiled.signature.args)
        entry = _Entry(compiled, ir.Function(module, ir.FunctionType(LONG, [*parameters]), symbol))
        entry.builder.ret(entry.call_kernel(entry.builder.function.args))
    else:
        entry = _Entry(compiled, ir.Function(module, ir.FunctionType(LONG, [POINTER]), symbol))
        entry.from_python(parallel=kind == "parallel")
    return str(module)


class _Entry:
    def __init__(self, compiled: Any, function: Any) -> None:
        self.compiled, self.context = compiled, compiled.target_context
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.buffer = self.builder.alloca(ir.LiteralStructType(BUFFER.values()))

    def from_python(self, parallel: bool) -> None:
        """A parallel kernel gets the tickets in place of its task's number."""
        builder, parameters = self.builder, self.compiled.signature.args
        arguments = self.items(builder.function.args[0], [TICKETS, *parameters[1:]] if parallel else parameters)
        self.require(cgutils.is_null(builder, self.api("PyErr_Occurred", POINTER)))
        thread = self.api("PyEval_SaveThread", POINTER)
        result = self.do_tasks(*arguments) if parallel else self.call_kernel(arguments)
        self.api("PyEval_RestoreThread", ir.VoidType(), thread)
        self.require(builder.icmp_signed(">=", result, LONG(0)), sets_error=True)
        builder.ret(result)

    def call_kernel(self, arguments: Any) -> Any:
        """Return the kernel's result, 0 if it has none, or -1 if it raised an exception."""
        signature, builder = self.compiled.signature, self.builder
        function = self.context.declare_function(builder.module, self.compiled.fndesc)
        call = self.context.call_conv.call_function
        status, result = call(builder, function, signature.return_type, signature.args, arguments, ("noinline",))
        return builder.select(status.is_error, LONG(-1), LONG(0) if signature.return_type == types.none else result)

    def do_tasks(self, tickets: Any, *arguments: Any) -> Any:
        """Take numbers from the counter that all threads share, and call the kernel with each."""
        builder, counter = self.builder, self.context.make_array(TICKETS)(self.context, self.builder, tickets).data
        count, turn = (builder.load(builder.gep(counter, [LONG(i)])) for i in (1, 2))
        results = cgutils.alloca_once_value(builder, LONG(0))
        with cgutils.for_range(builder, turn) as loop:
            task = builder.atomic_rmw("add", counter, LONG(1), "monotonic")
            with builder.if_then(builder.icmp_signed(">=", task, count)):
                loop.do_break()
            builder.store(builder.or_(builder.load(results), self.call_kernel([task, *arguments])), results)
        return builder.load(results)

    def items(self, values: Any, kinds: Any) -> list[Any]:
        found = []
        for i, kind in enumerate(kinds):
            item = self.api("PyTuple_GetItem", POINTER, values, LONG(i))
            self.require(cgutils.is_not_null(self.builder, item))
            found.append(self.convert(item, kind))
        return found

    def convert(self, value: Any, kind: Any) -> Any:
        """Return a Python object as a value of a Numba type."""
        if isinstance(kind, types.BaseTuple):
            return self.context.make_tuple(self.builder, kind, self.items(value, kind))
        if isinstance(kind, types.Array):
            return self.array(value, kind)
        if kind == types.boolean:
            return cgutils.as_bool_bit(self.builder, self.api("PyObject_IsTrue", INT, value))
        if kind == types.float64:
            return self.api("PyFloat_AsDouble", ir.DoubleType(), value)
        return self.api("PyLong_AsLongLong", LONG, value)

    def array(self, value: Any, kind: Any) -> Any:
        """The buffer is released at once: the tuple keeps the array alive."""
        builder, flags = self.builder, STRIDES if kind.layout == "A" else C_CONTIGUOUS | FORMAT
        self.require(cgutils.is_null(builder, self.api("PyObject_GetBuffer", INT, value, self.buffer, INT(flags))))
        view = {name: builder.load(cgutils.gep_inbounds(builder, self.buffer, 0, i)) for i, name in enumerate(BUFFER)}
        fits = builder.icmp_signed("==", view["ndim"], INT(kind.ndim))
        if kind.layout != "A":
            fits = builder.and_(fits, self.has_type(view, np.dtype(kind.dtype.name)))
        with builder.if_then(builder.not_(fits), likely=False):
            self.api("PyBuffer_Release", ir.VoidType(), self.buffer)
        self.require(fits, sets_error=True)
        shape, strides = (
            [builder.load(builder.gep(view[name], [LONG(axis)])) for axis in range(kind.ndim)]
            for name in ("shape", "strides")
        )
        self.api("PyBuffer_Release", ir.VoidType(), self.buffer)
        array = self.context.make_array(kind)(self.context, builder)
        data = builder.bitcast(view["buf"], array.data.type)
        populate_array(array, data, shape, strides, view["itemsize"], meminfo=None)
        return array._getvalue()

    def has_type(self, view: dict[str, Any], dtype: np.dtype[Any]) -> Any:
        builder, same = self.builder, cgutils.false_bit
        first = builder.load(view["format"])
        # A mark of the byte order may come before the letter. Every target is little-endian.
        marked = builder.or_(*(builder.icmp_unsigned("==", first, first.type(ord(mark))) for mark in "=<"))
        letter = builder.load(builder.gep(view["format"], [builder.zext(marked, LONG)]))
        for allowed in FORMATS[dtype.kind]:
            same = builder.or_(same, builder.icmp_unsigned("==", letter, letter.type(ord(allowed))))
        return builder.and_(same, builder.icmp_signed("==", view["itemsize"], LONG(dtype.itemsize)))

    def require(self, condition: Any, sets_error: bool = False) -> None:
        """Return to Python unless the condition holds. ctypes then raises the error that has been set."""
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            if sets_error:
                self.api("PyErr_BadArgument", INT)
            self.builder.ret(LONG(-1))

    def api(self, name: str, returns: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)
