"""Single instructions for kernels, which Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import inlined


def _wide_product(_: Any, left: Any, right: Any) -> Any:
    """The high and the low word of a 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = [builder.trunc(half, word) for half in (builder.lshr(product, wide(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


def _likely(_: Any, condition: Any) -> Any:
    """Mark the usual branch, so that the rare one does not push values out of registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit = ir.IntType(1)
        kind = ir.FunctionType(bit, [bit, bit])
        expect = builder.module.declare_intrinsic("llvm.expect", [bit], kind)
        return builder.call(expect, [arguments[0], bit(1)])

    return types.boolean(types.boolean), generate


def _keep_loops_plain(_: Any) -> Any:
    """Keep LLVM from unrolling and vectorising the loops of the kernel that calls this.

    Where those run over a few terms, or are in lanes already, that only slows the compiling.
    """

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.void(), generate


def _borrowed(_: Any, array: Any) -> Any:
    """The same array without a count of references. Python must keep it alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        view.parent = cgutils.get_null_value(view.parent.type)
        return view._getvalue()

    return array(array), generate


def _announce(_: Any, note: Any, number: Any) -> Any:
    """`note[0] = number`, for another process to see. LLVM would defer or drop a plain store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = context.make_array(note)(context, builder, arguments[0]).data
        builder.store_atomic(arguments[1], place, "release", 8)
        return context.get_dummy_value()

    return types.void(note, types.int64), generate


def _not_none(_: Any, optional: Any) -> Any:
    """A value that may be `None` by its type, and is known not to be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, optional.type, arguments[0])
        return arguments[0]

    return optional.type(optional.type), generate


def _to_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(types.int64), generate


wide_product = intrinsic(_wide_product)
likely = intrinsic(_likely)
keep_loops_plain = intrinsic(_keep_loops_plain)
borrowed = intrinsic(_borrowed)
announce = intrinsic(_announce)
not_none = intrinsic(_not_none)
_pointer = intrinsic(_to_pointer)


@inlined
def floats_at(address: int, size: int) -> Floats:
    """The vector that lies at an address."""
    values: Floats = carray(_pointer(address), size)
    return values
