"""The user's modules that a call might still import."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path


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


def _root(module: Path) -> Path:
    return next(folder for folder in module.parents if not (folder / "__init__.py").exists())


def _named_files(module: Path, source: bytes, roots: set[Path]) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # importing it will say so, if that ever happens
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            names, folders = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            folders = set(module.parents[node.level - 1 : node.level]) if node.level else roots
        else:
            continue
        yield from (path for folder in folders for name in names for path in _files(folder, name))


def _files(folder: Path, name: str) -> Iterator[Path]:
    """Where a module, and each package around it, could be."""
    for part in name.split("."):
        yield folder / f"{part}.py"
        folder /= part
        yield folder / "__init__.py"
