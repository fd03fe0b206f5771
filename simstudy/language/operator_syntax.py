"""Compiling arithmetic, comparisons and logic."""

import ast
from functools import partial, reduce
from typing import TYPE_CHECKING

from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import Value
from simstudy.language import operators
from simstudy.language.nodes import Compare, Elementwise, Operation
from simstudy.language.product import matrix_product
from simstudy.language.scope import Node

if TYPE_CHECKING:
    from simstudy.language.compiler import Compiler

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
}
_REFUSED: dict[type[ast.AST], str] = {
    ast.BitXor: "write ** for a power, not ^",
    ast.BitAnd: "write `and`, not &",
    ast.BitOr: "write `or`, not |",
    ast.Invert: "write `not`, not ~",
    ast.Is: "write == or isnan(...), not `is`",
    ast.IsNot: "write != or `not isnan(...)`, not `is not`",
}


def compile_operator(
    compiler: "Compiler", tree: ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare
) -> Node:
    key = compiler.key
    match tree:
        case ast.BinOp(op=ast.MatMult(), left=left, right=right):
            return Operation(key, matrix_product, [compiler.compile(left), compiler.compile(right)])
        case ast.BinOp(op=op, left=left, right=right):
            operands = [compiler.compile(left), compiler.compile(right)]
            return Elementwise(key, partial(operators.arithmetic, _symbol(op)), operands)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return compiler.compile(operand)
        case ast.UnaryOp(op=ast.USub() | ast.Not() as op, operand=operand):
            operate = operators.negate if isinstance(op, ast.USub) else operators.invert
            return Elementwise(key, operate, [compiler.compile(operand)])
        case ast.BoolOp(op=op, values=values):
            return _joined(compiler.key, _symbol(op), [compiler.compile(value) for value in values])
        case ast.Compare():
            return _comparison(compiler, tree)
    raise InputError(_REFUSED[type(tree.op)])


def _comparison(compiler: "Compiler", tree: ast.Compare) -> Node:
    left, tests = compiler.compile(tree.left), []
    for op, other in zip(tree.ops, tree.comparators, strict=True):
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(other, ast.List | ast.Tuple) or not other.elts:
                raise InputError("`in` needs a list written out. Otherwise use isin(x, values)")
            symbol, joiner = ("==", "or") if isinstance(op, ast.In) else ("!=", "and")
            each = [Compare(compiler.key, symbol, left, compiler.compile(e)) for e in other.elts]
            tests.append(_joined(compiler.key, joiner, each))
        else:
            right = compiler.compile(other)
            tests.append(Compare(compiler.key, _symbol(op), left, right))
            left = right
    return _joined(compiler.key, "and", tests)


def _joined(key: str, symbol: str, tests: list[Node] | list[Compare]) -> Node:
    def operate(*values: Value, context: Context) -> Value:
        return reduce(lambda a, b: operators.logical(symbol, a, b, context), values)

    return tests[0] if len(tests) == 1 else Elementwise(key, operate, tests)


def _symbol(op: ast.AST) -> str:
    if type(op) not in _SYMBOLS:
        raise InputError(_REFUSED.get(type(op), "bit shifts are not part of the language"))
    return _SYMBOLS[type(op)]
