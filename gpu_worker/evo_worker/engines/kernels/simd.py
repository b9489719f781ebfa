"""Tiles of vector registers for Numba kernels.

LLVM's vectoriser will not keep a block of sums in registers, so these operations spell it out.
A tile has a vector for each of its rows and columns. `rows` and `columns` are tuples of offsets
into an array's memory, and their lengths give the tile's shape at compile time. As operands, int16
arrays hold bfloat16 values and int32 arrays hold pairs of them. Nothing here checks bounds.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.extending import intrinsic, register_model
from numba.np.unsafe.ndarray import to_fixed_tuple

from evo_shared.compiling import CPU_FEATURES

LANES = 16 if "+avx512f" in CPU_FEATURES else 8
BFLOAT16 = LANES == 16 and "+avx512bf16" in CPU_FEATURES

_SHORT, _INT, _INDEX = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
Code: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Values = list[ir.Value]

# Called with a row of a table of offsets and its length, which must be a constant.
as_tuple: Callable[..., tuple[int, ...]] = to_fixed_tuple


class _Vector(types.Type):
    pass


_VECTOR = _Vector("Vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operation(returns: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a Numba intrinsic of a function that emits LLVM code.

    The function gets arrays as pointers and tuples as lists. `returns` maps the types of the
    arguments to the type of the result.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, code: Code, signature: Any, arguments: Values) -> Value:
            def unwrap(kind: Any, value: Value) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, code, value).data
                return cgutils.unpack_tuple(code, value) if hasattr(kind, "types") else value

            result = emit(code, *map(unwrap, signature.args, arguments))
            if result is None:
                return context.get_dummy_value()
            return context.make_tuple(code, signature.return_type, result)

        @wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return returns(*kinds)(*kinds), lower

        operation: Callable[..., Any] = intrinsic(typed)
        return operation

    return define


def _tile_of(rows: Any, columns: Any, *_: Any) -> Any:
    return types.UniTuple(_VECTOR, len(rows) * len(columns))


def _same(first: Any, *_: Any) -> Any:
    return first


def _nothing(*_: Any) -> Any:
    return types.none


def _splat(code: Code, scalar: Value) -> Value:
    vector = code.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT(0))
    return code.shuffle_vector(vector, vector, _WORDS(None))


def _address(code: Code, array: Value, *offsets: Value) -> Value:
    """A pointer to the vector that starts at the sum of the offsets."""
    vector = ir.VectorType(array.type.pointee, LANES)
    for offset in offsets:
        array = code.gep(array, [offset])
    return code.bitcast(array, vector.as_pointer())


def _call(code: Code, name: str, *arguments: Value) -> Value:
    signature = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, signature, name), arguments)


@_operation(_same)
def spaced(code: Code, like: Values, first: Value, last: Value, step: Value) -> Values:
    """As many offsets as `like` has: `step` times first, first + 1, ..., then `last` repeated."""
    indices = (code.add(first, _INDEX(i)) for i in range(len(like)))
    return [code.mul(code.select(code.icmp_signed("<", i, last), i, last), step) for i in indices]


@_operation(_tile_of)
def full(code: Code, rows: Values, columns: Values, value: Value) -> Values:
    return [_splat(code, value)] * (len(rows) * len(columns))


@_operation(_tile_of)
def load(code: Code, rows: Values, columns: Values, array: Value, at: Value) -> Values:
    return [code.load(_address(code, array, at, r, c), align=4) for r in rows for c in columns]


@_operation(_nothing)
def store(code: Code, tile: Values, rows: Values, columns: Values, array: Value, at: Value) -> None:
    """Write a tile as the array's type. Where offsets repeat, the first of them is kept."""
    addresses = [_address(code, array, at, r, c) for r in rows for c in columns]
    for vector, address in zip(reversed(tile), reversed(addresses), strict=True):
        kind = address.type.pointee
        code.store(vector if kind == _FLOATS else code.fptosi(vector, kind), address, align=2)


@_operation(_nothing)
def add_to(code: Code, tile: Values, columns: Values, array: Value, at: Value) -> None:
    """Add a tile of one row to memory. Its vectors may overlap there."""
    for vector, column in zip(tile, columns, strict=True):
        address = _address(code, array, at, column)
        code.store(code.fadd(code.load(address, align=4), vector), address, align=4)


@_operation(_same)
def multiply_add(
    code: Code,
    tile: Values,
    rows: Values,
    scalars: Value,
    scalars_at: Value,
    columns: Values,
    vectors: Value,
    vectors_at: Value,
) -> Values:
    """The tile plus the outer product of one scalar for each row and one vector for each column.

    With int16 scalars and int32 vectors, it adds two such products, of a pair of each.
    """
    loaded = [code.load(_address(code, vectors, c, vectors_at), align=2) for c in columns]
    scalar_type = _INT.as_pointer() if scalars.type.pointee == _SHORT else scalars.type
    if vectors.type.pointee == _SHORT:
        loaded = [code.bitcast(code.shl(code.zext(v, _WORDS), _WORDS(16)), _FLOATS) for v in loaded]
    sums, result = iter(tile), []
    for row in rows:
        address = code.gep(code.gep(scalars, [row]), [scalars_at])
        scalar = _splat(code, code.load(code.bitcast(address, scalar_type), align=2))
        for vector in loaded:
            if vector.type == _WORDS:
                total = _call(code, "llvm.x86.avx512bf16.dpbf16ps.512", next(sums), vector, scalar)
            else:
                total = _call(code, f"llvm.fmuladd.v{LANES}f32", vector, scalar, next(sums))
            result.append(total)
    return result


@_operation(_same)
def where_larger(
    code: Code, tile: Values, other: Values, then: Values, otherwise: Values
) -> Values:
    """`then` where the tile exceeds the other or either is NaN, and `otherwise` elsewhere."""
    return [
        code.select(code.fcmp_unordered(">", a, b), yes, no)
        for a, b, yes, no in zip(tile, other, then, otherwise, strict=True)
    ]


@_operation(lambda *_: types.UniTuple(_VECTOR, LANES))
def load_square(
    code: Code, array: Value, at: Value, stride: Value, height: Value, width: Value
) -> Values:
    """LANES rows of one vector, with zeros beyond `height` and `width`, which are not read."""
    square = []
    for row in map(_INDEX, range(LANES)):
        count = code.select(code.icmp_signed("<", row, height), code.trunc(width, _INT), _INT(0))
        mask = code.icmp_signed("<", _WORDS(list(range(LANES))), _splat(code, count))
        address = _address(code, array, at, code.mul(row, stride))
        name = f"llvm.masked.load.v{LANES}f32.p0"
        square.append(_call(code, name, address, _INT(4), mask, _FLOATS(None)))
    return square


@_operation(_same)
def transpose(code: Code, square: Values) -> Values:
    half = LANES // 2
    zips = [_WORDS([at + i // 2 + i % 2 * LANES for i in range(LANES)]) for at in (0, half)]
    for _ in range(half.bit_length()):
        square = [
            code.shuffle_vector(square[row], square[row + half], lanes)
            for row in range(half)
            for lanes in zips
        ]
    return square


@_operation(_nothing)
def store_square(code: Code, square: Values, array: Value, at: Value) -> None:
    """Write the rows one after another; in an int32 array, each two rows as bfloat16 pairs."""

    def rounded(vector: Value) -> Value:  # to the nearest, with ties to even
        bits = code.bitcast(vector, _WORDS)
        odd = code.and_(code.lshr(bits, _WORDS(16)), _WORDS(1))
        return code.add(code.add(bits, _WORDS(0x7FFF)), odd)

    if array.type.pointee == _INT:
        square = [
            code.or_(code.lshr(rounded(low), _WORDS(16)), code.and_(rounded(high), _WORDS(-65536)))
            for low, high in zip(square[::2], square[1::2], strict=True)
        ]
    for row, vector in enumerate(square):
        code.store(vector, _address(code, array, at, _INDEX(row * LANES)), align=4)
