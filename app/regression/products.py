"""PᵀP for a few hundred narrow rows, with the sums held in the processor's vector registers.

BLAS first repacks such a matrix, which halves its speed, and leaves memory idle while it multiplies. Here
the rows are multiplied where they lie, and the next ones are fetched meanwhile.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..arrays import Floats, Indices
from .jit import INDICES, INT, MATRIX, OUT_MATRIX, emit_prefetch, kernel

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# Numbers in a register. A tile of sums is LANES rows by up to three registers, which leaves some to spare.
LANES = 8 if "+avx512f" in _FEATURES else 4 if "+avx" in _FEATURES else 2
LINE_BYTES, LINE_CELLS = 64, 8


def padded_zeros(rows: int, columns: int) -> Floats:
    """Each row starts a cache line, and has an odd number of them so that rows do not evict each other."""
    width = (-(-columns // LINE_CELLS) | 1) * LINE_CELLS
    room = np.zeros(rows * width + LINE_CELLS)
    start = -room.ctypes.data % LINE_BYTES // 8
    return room[start : start + rows * width].reshape(rows, width)


def _tile_adder(registers: int, height: int = LANES) -> Any:
    """add(p, sums, top, left, upcoming, offset) adds to the tile of `sums` whose corner is [top, left]."""
    vector = ir.VectorType(ir.DoubleType(), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        p, sums, top, left, upcoming, offset = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f64"
        )
        count, width = cgutils.unpack_tuple(builder, p.shape)

        def cell(array: Any, row: Any, column: Any, further: int, kind: Any = vector) -> Any:
            start = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(builder.gep(start, [width.type(further)]), kind.as_pointer())

        tile = {
            (lane, register): cgutils.alloca_once_value(builder, vector([0.0] * LANES))
            for lane in range(height)
            for register in range(registers)
        }
        with cgutils.for_range(builder, count) as loop:
            address = builder.add(builder.load(builder.gep(upcoming.data, [loop.index])), offset)
            emit_prefetch(builder, builder.inttoptr(address, cgutils.voidptr_t), locality=2)
            rights = [builder.load(cell(p, loop.index, left, LANES * at), align=8) for at in range(registers)]
            for lane in range(height):
                value = builder.load(cell(p, loop.index, top, lane, vector.element))
                first = builder.insert_element(vector(ir.Undefined), value, cgutils.int32_t(0))
                repeated = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))
                for register, right in enumerate(rights):
                    total = tile[lane, register]
                    builder.store(builder.call(multiply_add, [repeated, right, builder.load(total)]), total)
        for (lane, register), total in tile.items():
            place = cell(sums, builder.add(top, top.type(lane)), left, LANES * register)
            builder.store(builder.fadd(builder.load(place, align=8), builder.load(total)), place, align=8)

    def typed(
        _context: Any, p: Any, sums: Any, top: Any, left: Any, upcoming: Any, offset: Any
    ) -> tuple[Any, Callable[..., Any]]:
        return types.void(p, sums, INT, INT, upcoming, INT), generate

    return intrinsic(typed)


_add_one, _add_two, _add_three = map(_tile_adder, (1, 2, 3))
_add_low_five = _tile_adder(5, LANES // 2)


@kernel(MATRIX, INT, OUT_MATRIX, INDICES, INT)
def add_products(p: Floats, columns: int, sums: Floats, upcoming: Indices, cells: int) -> None:
    """Adds PᵀP to the lower triangle of `sums`. Both come from `padded_zeros` with these many `columns`.

    `upcoming` has, for each row, the address of so many `cells` that will be needed next.
    """
    registers = -(-columns // LANES)
    lines, tiles, done = -(-cells // LINE_CELLS) + 1, registers * (registers + 1) // 2, 0
    for band in range(registers):
        top, left, rest = LANES * band, 0, band + 1
        while rest:
            # The lines of the next rows are fetched at an even pace, which memory can keep up with.
            offset = LINE_BYTES * (lines * done // tiles)
            # Half of the last band may be padding. A tile of one register leaves the multipliers idle.
            width = 5 if columns - top <= LANES // 2 and rest >= 5 else 2 if rest == 4 else min(rest, 3)
            if width == 3:
                _add_three(p, sums, top, left, upcoming, offset)
            elif width == 2:
                _add_two(p, sums, top, left, upcoming, offset)
            elif width == 1:
                _add_one(p, sums, top, left, upcoming, offset)
            else:
                _add_low_five(p, sums, top, left, upcoming, offset)
            left, rest, done = left + LANES * width, rest - width, done + width
