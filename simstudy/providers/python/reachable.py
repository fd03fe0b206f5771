"""The user's modules that a call might still import."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from simstudy.core.parsing import parse_module


def reachable_modules(sources: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Some modules, with all beside them that their import statements name, in functions too."""
    found = dict(sources)
    roots = {_root(path) for path in sources} | {path.parent for path in sources}
    waiting = list(found)
    while waiting:
        module = waiting.pop()
        for path in _named_files(module, found[module], roots):
            if path not in found and path.is_file():
                found[path] = path.read_bytes()
                waiting.append(path)
    return found


def imported_names(sources: Iterable[bytes]) -> set[str]:
    """Every dotted name that an absolute import in some sources could be loading."""
    names = [name.split(".") for source in sources for name, up in _imports(source) if not up]
    return {".".join(parts[: end + 1]) for parts in names for end in range(len(parts))}


def _root(module: Path) -> Path:
    return next(folder for folder in module.parents if not (folder / "__init__.py").exists())


def _named_files(module: Path, source: bytes, roots: set[Path]) -> Iterator[Path]:
    for name, up in _imports(source):
        for folder in module.parents[up - 1 : up] if up else roots:
            yield from _files(folder, name)


def _imports(source: bytes) -> Iterator[tuple[str, int]]:
    """Each imported name, and how many dots stand before it."""
    try:
        nodes = ast.walk(parse_module(source))
    except (SyntaxError, ValueError):  # importing it will say so, if that ever happens
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield f"{node.module or ''}.{alias.name}".lstrip("."), node.level


def _files(folder: Path, name: str) -> Iterator[Path]:
    """Where a module, and each package around it, could be."""
    for part in name.split("."):
        yield folder / f"{part}.py"
        folder /= part
        yield folder / "__init__.py"
