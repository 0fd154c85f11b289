"""The product of 8-bit rows and weights on a CPU that has AVX2 but not VNNI.

There oneDNN lays the weights out anew in every call, which for one pair takes longer than the
product. These are laid out once. The sums are integers, so both give the same bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...competition.runtime.compiled import compiled

ROWS, _VECTORS = 2, 4
"""Of a tile, whose sums stay in registers. A vector holds the sums of 8 columns."""
_COLUMNS = 8 * _VECTORS
_ROWS_IN_CACHE = 96


def fits(weights: NDArray[np.int8]) -> bool:
    """Whether they fill whole tiles, and numba compiles for this very CPU."""
    numba: Any = config
    is_native = numba.ENABLE_AVX and not (numba.CPU_NAME or numba.CPU_FEATURES or numba.DISABLE_JIT)
    return bool(is_native) and not (len(weights) % _COLUMNS or weights.shape[1] % 4)


class Panels:
    """Weights of the shape (outputs, inputs), none of them beyond 64, in the order of reading."""

    def __init__(self, weights: NDArray[np.int8]) -> None:
        quads = weights.view(np.int32).reshape(-1, _COLUMNS, weights.shape[1] // 4)
        self._panels = np.ascontiguousarray(quads.swapaxes(1, 2))
        self._excess = 128 * weights.sum(axis=1, dtype=np.int32)
        """What it adds to each column that the rows are shifted to be unsigned."""

    def weights(self) -> NDArray[np.int8]:
        return self._panels.swapaxes(1, 2).reshape(len(self._excess), -1).copy().view(np.int8)

    def times(self, rows: NDArray[np.int8], *scaling: NDArray[np.float32]) -> NDArray[np.float32]:
        """`rows` are padded to whole tiles. `scaling` is their scales, the columns', and a bias."""
        if len(rows) % ROWS or rows.shape[1] != 4 * self._panels.shape[1]:
            raise ValueError(f"Rows of the shape {rows.shape} do not fit these weights.")
        values = np.empty((len(scaling[0]), len(self._excess)), np.float32)
        _multiply(rows.view(np.uint32), self._panels, self._excess, scaling, values)
        return values


@compiled
def _multiply(quads: Any, panels: Any, excess: Any, scaling: Any, values: Any) -> None:
    row_scales, column_scales, bias = scaling
    sums = np.empty((ROWS, _COLUMNS), np.int32)
    for top in range(0, len(quads), _ROWS_IN_CACHE):
        unsigned = quads[top : top + _ROWS_IN_CACHE] ^ np.uint32(0x80808080)
        for panel in range(len(panels)):
            left = panel * _COLUMNS
            extra, scales, shifts = excess[left:], column_scales[left:], bias[left:]
            for first in range(0, len(unsigned), ROWS):
                _tile(unsigned[first:], panels[panel], sums)
                for row in range(min(ROWS, len(values) - top - first)):
                    line, scale = values[top + first + row, left:], row_scales[top + first + row]
                    for at in range(_COLUMNS):
                        total = np.float32(np.int32(sums[row, at] - extra[at]))
                        line[at] = total * scale * scales[at] + shifts[at]


@intrinsic  # type: ignore[untyped-decorator]
def _tile(typing: Any, quads: Any, panel: Any, sums: Any) -> Any:
    """Sets `sums` to the first rows times the panel. No loop compiles to these instructions."""

    def write(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        given = zip(signature.args, arguments, strict=True)
        quads, panel, sums = (context.make_array(kind)(context, code, one) for kind, one in given)
        octets, shorts, ints = (ir.VectorType(ir.IntType(n), 256 // n) for n in (8, 16, 32))
        steps, zeros, ones = code.extract_value(quads.shape, 1), ints(None), shorts([1] * 16)

        def place(array: Any, kind: Any, index: Any, offset: Any) -> Any:
            return code.gep(code.bitcast(array.data, kind.as_pointer()), [code.add(index, offset)])

        def products_in_pairs(name: str, result: Any, first: Any, second: Any) -> Any:
            kind = ir.FunctionType(result, [first.type, second.type])
            function = cgutils.get_or_insert_function(code.module, kind, f"llvm.x86.avx2.{name}")
            return code.call(function, [first, second])

        number = steps.type
        totals = [cgutils.alloca_once_value(code, zeros) for _ in range(ROWS * _VECTORS)]
        with cgutils.for_range(code, steps) as loop:
            start = code.mul(loop.index, number(_VECTORS))
            for row in range(ROWS):
                quad = code.load(
                    place(quads, ints.element, code.mul(steps, number(row)), loop.index)
                )
                lanes = code.insert_element(zeros, quad, number(0))
                inputs = code.bitcast(code.shuffle_vector(lanes, zeros, zeros), octets)
                for at, total in enumerate(totals[row * _VECTORS :][:_VECTORS]):
                    weights = code.load(place(panel, octets, start, number(at)), align=4)
                    pairs = products_in_pairs("pmadd.ub.sw", shorts, inputs, weights)
                    fours = products_in_pairs("pmadd.wd", ints, pairs, ones)
                    code.store(code.add(code.load(total), fours), total)
        for at, total in enumerate(totals):
            code.store(code.load(total), place(sums, ints, number(0), number(at)), align=4)

    return types.void(quads, panel, sums), write
