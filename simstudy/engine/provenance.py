"""Where and with what a run was made. No environment variable is recorded."""

import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy
import pyarrow
import scipy

from simstudy.core.bundled import PACKAGE
from simstudy.providers.child.digests import digest
from simstudy.streams.address import STREAM_VERSION

_LOADED = (numpy, scipy, numba, llvmlite, pyarrow)  # quicker to ask than their metadata
_OTHERS = ("formulaic", "pandas", "simstudy")
_SECONDS_FOR_GIT = 5


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@cache
def packages() -> dict[str, str | None]:
    """The versions behind every number. `simstudy source` tells edits of one version apart."""
    files = sorted(path for path in PACKAGE.rglob("[!.]*") if path.suffix in (".py", ".R"))
    sources = (digest(path.read_bytes()) for path in files)
    return {
        "python": platform.python_version(),
        **{library.__name__: library.__version__ for library in _LOADED},
        **{name: installed_version(name) for name in _OTHERS},
        "simstudy stream": str(STREAM_VERSION),
        "simstudy source": digest("".join(sources).encode()),
    }


def machine() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()}",
        "architecture": platform.machine(),
        "processor": processor(),
        "cores": os.cpu_count(),
    }


def processor() -> str:
    """The kind that kernels are compiled for, which can decide a number's last bits."""
    return os.environ.get("NUMBA_CPU_NAME") or str(llvmlite.binding.get_host_cpu_name())


def git_state(folder: Path) -> dict[str, Any] | None:
    """A folder's commit. It is dirty with an edited file, or a study or Python file never added."""
    try:
        lines = _git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
        dirty = any(not line.startswith("#") for line in lines) or bool(
            _git(folder, "ls-files", "-o", "--exclude-standard", ":(glob)*.y*ml", ":(glob)*.py")
        )
    except (OSError, subprocess.SubprocessError):
        return None
    headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# branch."))
    commit = None if headers["branch.oid"] == "(initial)" else headers["branch.oid"]
    return {"commit": commit, "branch": headers["branch.head"], "dirty": dirty}


def _git(folder: Path, *words: str) -> list[str]:
    return subprocess.run(
        ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *words],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_SECONDS_FOR_GIT,
        check=True,
    ).stdout.splitlines()
