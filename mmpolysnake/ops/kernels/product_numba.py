"""A product of bytes for CPUs that have AVX2 and nothing better.

Their one instruction for it gives 16-bit sums of two products. oneDNN widens each at once, which costs a second
multiplication. Here they are first added up over a block of inputs: see :mod:`..short_sums` for why that
cannot overflow. Numba's language cannot name these instructions, so the innermost tile is written in LLVM's IR.
"""

from itertools import product
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .numba_support import launch, parallel, serial

# A tile has this many rows, and vectors of 8 outputs. Its sums fill 12 of the 16 registers.
ROWS, VECTORS = 6, 2
ROWS_IN_CACHE = 16 * ROWS

_SHORT, _INT, _INDEX = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), 32), ir.VectorType(_SHORT, 16)
_INTS, _FLOATS = ir.VectorType(_INT, 8), ir.VectorType(ir.FloatType(), 8)


def features() -> set[str]:
    """Those of the CPU for which Numba compiles. A user can make them fewer than the real one's."""
    return {each[1:] for each in cpu_target.target_context.codegen().magic_tuple()[2].split(',') if each[:1] == '+'}


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


def _avx2(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f'llvm.x86.avx2.{name}'), operands)


def _write_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def unpack(position: int) -> list[tuple[Any, Any]]:
        values = cgutils.unpack_tuple(builder, arguments[position])
        return [
            (kind, context.make_array(kind)(context, builder, each))
            for kind, each in zip(signature.args[position], values)
        ]

    def address(array: tuple[Any, Any], kind: Any, *index: Any) -> Any:
        index += (_INDEX(0),) * (array[0].ndim - len(index))
        return builder.bitcast(cgutils.get_item_pointer(context, builder, *array, index), kind.as_pointer())

    def read(array: tuple[Any, Any], kind: Any, *index: Any) -> Any:
        return builder.load(address(array, kind, *index), align=1)

    def add(total: Any, value: Any) -> None:
        builder.store(builder.add(builder.load(total), value), total)

    (inputs, starts, offsets, zeros, products), (weights, shifts, steps) = unpack(0), unpack(1)
    first, last, panel = arguments[2:]
    # A tile that reaches past the last row does that row again.
    rows = [builder.add(first, _INDEX(row)) for row in range(ROWS)]
    rows = [builder.select(builder.icmp_signed('<', row, last), row, last) for row in rows]
    cells = list(product(range(ROWS), range(VECTORS)))
    totals = {cell: cgutils.alloca_once_value(builder, _INTS(None)) for cell in cells}
    sums = {cell: cgutils.alloca_once(builder, _SHORTS) for cell in cells}
    _, blocks, quads, *_ = cgutils.unpack_tuple(builder, weights[1].shape)
    with cgutils.for_range(builder, blocks) as (block, _):
        offset = read(offsets, _INDEX, block)
        places = [address(inputs, _INT, builder.add(read(starts, _INDEX, row), offset)) for row in rows]
        for i, j in cells:  # the sums wrap around on their way, and end where those of centred inputs would
            zero = _repeated(builder, read(zeros, _SHORT, rows[i]), _SHORTS)
            builder.store(builder.mul(zero, read(shifts, _SHORTS, panel, block, _INDEX(j))), sums[i, j])
        with cgutils.for_range(builder, quads) as (quad, _):
            factors = [read(weights, _BYTES, panel, block, quad, _INDEX(j)) for j in range(VECTORS)]
            for i, place in enumerate(places):
                four = builder.bitcast(_repeated(builder, builder.load(builder.gep(place, [quad])), _INTS), _BYTES)
                for j, factor in enumerate(factors):
                    add(sums[i, j], _avx2(builder, 'pmadd.ub.sw', _SHORTS, four, factor))
        for cell in cells:
            add(totals[cell], _avx2(builder, 'pmadd.wd', _INTS, builder.load(sums[cell]), _SHORTS(1)))
    for i, j in cells:
        total = builder.sitofp(builder.load(totals[i, j]), _FLOATS)
        scaled = builder.fmul(total, read(steps, _FLOATS, panel, _INDEX(j)))
        builder.store(scaled, address(products, _FLOATS, rows[i], panel, _INDEX(j)), align=1)


@intrinsic
def _tile(_: Any, job: Any, layer: Any, first: Any, last: Any, panel: Any) -> Any:
    return numba.void(job, layer, first, last, panel), _write_tile


@serial
def _fill_share(job: tuple, layer: tuple, share: int, shares: int) -> None:
    count, panels = len(job[1]), len(layer[0])
    pieces = -(-count // ROWS_IN_CACHE) * panels
    for piece in range(pieces * share // shares, pieces * (share + 1) // shares):
        top = piece // panels * ROWS_IN_CACHE
        for first in range(top, min(top + ROWS_IN_CACHE, count), ROWS):
            _tile(job, layer, first, count - 1, piece % panels)


@parallel
def _fill_shares(job: tuple, layer: tuple, shares: int) -> None:
    for share in numba.prange(shares):
        _fill_share(job, layer, numba.intp(share), shares)


def multiply(job: tuple, layer: tuple) -> None:
    """Fill a job's products. A panel is 16 outputs, and a quad is 4 inputs.

    Args:
        job: The inputs' bytes; where in them each row starts; where each block lies from there; each row's zero;
            and the (rows, panels, 2, 8) products.
        layer: The (panels, blocks, quads, 2, 8, 4) weights; the (panels, blocks, 2, 8, 2) shifts of the sums for
            each unit of a zero; and the (panels, 2, 8) steps.
    """
    if (threads := torch.get_num_threads()) > 1:
        launch(_fill_shares, job, layer, threads)
    else:  # passes that run side by side must not wait for a launch
        _fill_share(job, layer, 0, 1)
