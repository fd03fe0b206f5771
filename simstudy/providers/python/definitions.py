"""Fingerprints of the functions in the user's modules, without comments and unrelated functions.

A top-level statement that only defines names counts if a name that it defines is mentioned by
one that counts. Any other statement always counts, for it may have changed anything.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from simstudy.core.parsing import parse_module
from simstudy.providers.child.digests import digest
from simstudy.providers.python.importer import Importer, is_own
from simstudy.providers.study_code import OBJECTS_FILE

#: Code that mentions one of these may reach a definition without naming it.
REFLECTION = frozenset(
    [
        "globals",
        "locals",
        "vars",
        "dir",
        "eval",
        "exec",
        "getattr",
        "attrgetter",
        "methodcaller",
        "getmembers",
        "getsource",
        "modules",
        "import_module",
        "runpy",
        "__import__",
        "__dict__",
        "__globals__",
        "__getattribute__",
        "__subclasses__",
    ]
)
#: With one of these anywhere, even a definition that nothing mentions may have an effect.
_HOOKS = frozenset({"__init_subclass__", "__set_name__", "__getattr__", "metaclass"})
_DECORATORS_WITHOUT_EFFECTS = frozenset(
    [
        "vectorized",
        "compiled",
        "measure",
        "cache",
        "lru_cache",
        "jit",
        "njit",
        "dataclass",
        "property",
        "staticmethod",
        "classmethod",
    ]
)
_SCRIPT_ONLY = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _Statement:
    text: str
    defines: frozenset[str] | None  # `None` if it may have other effects
    mentions: frozenset[str]
    imports_late: bool  # it may import one of the user's modules that is not loaded yet


class Definitions:
    """The top-level statements of all the user's modules that are loaded. It can be pickled."""

    def __init__(self, importer: Importer) -> None:
        sources = sorted(_loaded_sources(importer))
        self._with_comments = digest(repr(sources).encode())
        self._statements = [
            _statement(name, node, importer)
            for name, source in sources
            for node in _top_level(parse_module(source))
        ]
        self._defining: dict[str, list[_Statement]] = defaultdict(list)
        for statement in self._statements:
            for name in statement.defines or ():
                self._defining[name].append(statement)
        self._hooked = any(statement.mentions & _HOOKS for statement in self._statements)

    def fingerprint(self, names: Iterable[str]) -> str:
        """A hash of all that code which mentions some names can depend on."""
        reached = {statement for statement in self._statements if statement.defines is None}
        mentioned = set(names).union(*(statement.mentions for statement in reached))
        waiting = list(mentioned)
        while waiting:
            for statement in self._defining.get(waiting.pop(), ()):
                reached.add(statement)
                waiting += statement.mentions - mentioned
                mentioned |= statement.mentions
        whole = self._hooked or mentioned & REFLECTION or any(s.imports_late for s in reached)
        texts = [s.text for s in self._statements if whole or s in reached]
        documented = {"__doc__", "getdoc", "getsource"} & {n for s in reached for n in s.mentions}
        return digest(repr([texts, self._with_comments if documented else None]).encode())


def _statement(module: str, node: ast.stmt, importer: Importer) -> _Statement:
    for part in list(ast.walk(node)):
        if isinstance(part, _Function | ast.ClassDef) and ast.get_docstring(part) is not None:
            del part.body[0]
    inner = list(ast.walk(node))
    mentions = frozenset(name for part in inner for name in _mentions(part))
    late = any(not _is_settled(part, importer) for part in inner)
    return _Statement(digest(f"{module} {ast.dump(node)}".encode()), _defines(node), mentions, late)


def _is_settled(node: ast.AST, importer: Importer) -> bool:
    if isinstance(node, ast.Import):
        return all(importer.is_settled(alias.name) for alias in node.names)
    if not isinstance(node, ast.ImportFrom):
        return True
    if node.level:  # its package is not known here, so it is settled only at the top
        return node.col_offset == 0
    module = sys.modules.get(node.module or "")
    if is_own(module):
        return all(alias.name == "*" or alias.name in vars(module) for alias in node.names)
    return importer.is_settled(node.module or "") and not _is_namespace(module)


def _is_namespace(module: object) -> bool:
    return module is not None and getattr(module, "__file__", "") is None


def _loaded_sources(importer: Importer) -> Iterator[tuple[str, bytes]]:
    """The name and source of each user's module that this child has itself imported."""
    for path in importer.executed:
        if path.name != OBJECTS_FILE:
            yield path.parent.name if path.stem == "__init__" else path.stem, importer.sources[path]


def _top_level(module: ast.Module) -> Iterator[ast.stmt]:
    for node in module.body:
        if isinstance(node, ast.If) and ast.dump(node.test) == _SCRIPT_ONLY:
            yield from node.orelse
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


def _mentions(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            yield name
        case ast.keyword(arg="metaclass"):
            yield "metaclass"
        case ast.FunctionDef(name=name) if name in _HOOKS:
            yield name
        case ast.Constant(value=str() as text):  # a formula or a query may name any global
            yield from re.findall(r"\w+(?=\()", text)
            yield from set(re.findall(r"\w+", text)) - REFLECTION


def _defines(node: ast.stmt) -> frozenset[str] | None:
    match node:
        case ast.FunctionDef() | ast.ClassDef() if _has_no_effects(node):
            return frozenset([node.name])
        case ast.Import(names=names) if not any("." in alias.name for alias in names):
            return frozenset(alias.asname or alias.name for alias in names)
        case ast.ImportFrom(names=names) if node.module != "__future__" and names[0].name != "*":
            return frozenset(alias.asname or alias.name for alias in names)
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return frozenset([name]) if _has_no_effects(node) else None
    return None


def _has_no_effects(node: ast.AST) -> bool:
    """Whether running a definition calls nothing, and so changes nothing but its own name."""
    if isinstance(node, ast.Call | ast.NamedExpr | ast.AugAssign):
        return False
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return False
    if isinstance(node, _Function | ast.ClassDef):
        if any(_last_name(d) not in _DECORATORS_WITHOUT_EFFECTS for d in node.decorator_list):
            return False
        parts = [*node.bases, *node.body] if isinstance(node, ast.ClassDef) else [node.args]
        return all(map(_has_no_effects, parts))
    return isinstance(node, ast.Lambda) or all(map(_has_no_effects, ast.iter_child_nodes(node)))


def _last_name(decorator: ast.expr) -> str:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(called).rpartition(".")[2]
