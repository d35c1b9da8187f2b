"""How kernels are compiled: once, at import, for one signature, and cached on disk if possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

FLOAT, INT = types.float64, types.int64
OUT_VECTOR, OUT_MATRIX, OUT_INDICES = FLOAT[::1], FLOAT[:, ::1], INT[::1]
# A read-only type takes writable arrays too, so that buffers from a parser need no second compilation.
VECTOR, MATRIX, INDICES = (array.copy(readonly=True) for array in (OUT_VECTOR, OUT_MATRIX, OUT_INDICES))


def kernel(
    *argument_types: Any, reorder: bool = True, inline: bool = False
) -> Callable[[Function], Function]:
    """With no types, a helper for other kernels. `reorder` lets sums vectorise; exact sums forbid it."""
    signatures: Any = [argument_types] if argument_types else None
    flags: set[str] | bool = {"reassoc", "contract"} if reorder else False
    mode: Any = "always" if inline else "never"

    def compiled(function: Function) -> Function:
        cache = _can_cache(function)
        decorator = njit(
            signatures, cache=cache, nogil=True, fastmath=flags, error_model="numpy", inline=mode
        )
        return cast(Function, decorator(function))

    return compiled


def _can_cache(function: Callable[..., Any]) -> bool:
    """numba refuses a cache if it has no writable folder. Without a signature, this compiles nothing."""
    try:
        njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


def emit_prefetch(builder: Any, address: Any, locality: int) -> None:
    """For reading: into every level of the data cache with a locality of 3, and from the second on with 2."""
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, *map(cgutils.int32_t, (0, locality, 1))])


def _lower_prefetch(_typing_context: Any, vector: Any, position: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        start = context.make_array(vector)(context, builder, arguments[0]).data
        emit_prefetch(builder, builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t), 3)

    return types.void(vector, position), generate


# prefetch(vector, position) starts loading an entry. It is only a hint, and harmless out of bounds.
prefetch: Any = intrinsic(_lower_prefetch)


def _lower_floats_at(_typing_context: Any, address: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.DoubleType().as_pointer())

    return types.CPointer(FLOAT)(INT), generate


# floats_at(address) can be indexed like a vector. The caller keeps the memory alive, and stays within it.
floats_at: Any = intrinsic(_lower_floats_at)
