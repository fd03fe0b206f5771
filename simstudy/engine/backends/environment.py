"""The software that decides a replicate's bits, which all workers must share."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from simstudy.core.bundled import PACKAGE
from simstudy.core.errors import RunError

_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "pandas", "formulaic")
_PYTHON, _SOURCE = "Python", "simstudy's source"


def environment(distributions: Iterable[str] = ()) -> dict[str, str]:
    names = (_PYTHON, _SOURCE, *_LIBRARIES, *distributions)
    return {name: _version(name) for name in names}


def require_same(here: Mapping[str, str], there: Mapping[str, str], worker: str) -> None:
    differences = [
        f"\n  {name}: {version} here, {there[name]} there"
        for name, version in here.items()
        if there.get(name, version) != version
    ]
    if differences:
        raise RunError(
            f"{worker} has other software, so its numbers could differ. Install the same "
            f"versions, and start the workers again:{''.join(differences)}"
        )


@cache  # a long-lived worker keeps running what it imported, whatever is installed later
def _version(name: str) -> str:
    if name == _PYTHON:
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    if name == _SOURCE:
        sources = (path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
        return hashlib.blake2b(b"\0".join(sources), digest_size=6).hexdigest()
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"
