"""Rewriting `return {"a": x, "b": y}` as `return x, y`.

Numba's dicts are slow, and hold values of one type only.
"""

import ast
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, TypeAlias

#: The keys that lead to one entry of a dict, which may be nested.
Keys: TypeAlias = tuple[str, ...]


def returning_tuples(function: FunctionType) -> tuple[CodeType, list[Keys]]:
    """The rewritten code and the entries of its tuples, or else the code as it is and none."""
    code = function.__code__
    module = _defining_module(function)
    definition = module and next(filter(lambda node: _defines(node, code), ast.walk(module)), None)
    if module is None or definition is None:
        return code, []
    returns = [node for node in _own_returns(definition) if not _is_none(node.value)]
    given = [dict(_entries(node.value, ())) for node in returns if node.value]
    entries = list(dict.fromkeys(keys for parts in given for keys in parts))
    if (
        any(keys[:depth] in entries for keys in entries for depth in range(len(keys)))
        or () in entries
    ):
        return code, []  # not all are dicts of one form
    for node, parts in zip(returns, given, strict=True):
        values = [parts.get(keys, ast.Constant(None)) for keys in entries]
        node.value = ast.copy_location(ast.Tuple(values, ast.Load()), node)
    return _compiled(ast.fix_missing_locations(module), code) or code, entries


def as_dict(entries: list[Keys], values: tuple[Any, ...]) -> dict[str, Any]:
    """What the function would have returned as it was written."""
    nested: dict[str, Any] = {}
    for keys, value in zip(entries, values, strict=True):
        if value is None:  # this return left it out
            continue
        inner = nested
        for key in keys[:-1]:
            inner = inner.setdefault(key, {})
        inner[keys[-1]] = value
    return nested


def _defining_module(function: FunctionType) -> ast.Module | None:
    """Source that gives just this code. A notebook compiles each statement on its own."""
    code = function.__code__
    try:
        whole = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        return None
    around = [node for node in whole.body if code.co_firstlineno <= (node.end_lineno or 0)]
    modules = (whole, ast.Module(around[:1], []))
    return next((module for module in modules if _same(_compiled(module, code), code)), None)


def _same(one: CodeType | None, other: CodeType) -> bool:
    return one is not None and one.replace(co_flags=other.co_flags) == other


def _compiled(module: ast.Module, like: CodeType) -> CodeType | None:
    """The function in a module that has the name and the line of `like`."""
    pending = [compile(module, like.co_filename, "exec", dont_inherit=True)]
    for code in pending:
        if (code.co_name, code.co_firstlineno) == (like.co_name, like.co_firstlineno):
            return code
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return None


def _defines(node: ast.AST, code: CodeType) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
        return False
    return min([node.lineno, *(mark.lineno for mark in node.decorator_list)]) == code.co_firstlineno


def _own_returns(node: ast.AST) -> Iterator[ast.Return]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child
        elif not isinstance(child, ast.FunctionDef):
            yield from _own_returns(child)


def _is_none(value: ast.expr | None) -> bool:
    return value is None or (isinstance(value, ast.Constant) and value.value is None)


def _entries(value: ast.expr, keys: Keys) -> Iterator[tuple[Keys, ast.expr]]:
    """The values in a dict that is written out with text for keys. Anything else is one value."""
    parts: list[tuple[object, ast.expr]] = []
    if isinstance(value, ast.Dict):
        names = (key.value if isinstance(key, ast.Constant) else None for key in value.keys)
        parts = list(zip(names, value.values, strict=True))
    elif isinstance(value, ast.Call) and ast.unparse(value.func) == "dict" and not value.args:
        parts = [(keyword.arg, keyword.value) for keyword in value.keywords]
    if parts and all(isinstance(name, str) for name, _ in parts):
        for name, part in parts:
            yield from _entries(part, (*keys, str(name)))
    else:
        yield keys, value
