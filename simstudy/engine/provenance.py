"""Where and with what a run was made. No environment variable is recorded."""

import os
import platform
from functools import cache
from importlib import metadata
from typing import Any

import llvmlite.binding
import numba
import numpy
import pyarrow
import scipy

from simstudy.core.bundled import source_files
from simstudy.providers.child.digests import digest
from simstudy.streams.address import STREAM_VERSION

_LOADED = (numpy, scipy, numba, llvmlite, pyarrow)  # quicker to ask than their metadata
_OTHERS = ("formulaic", "pandas", "simstudy")


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@cache
def packages() -> dict[str, str | None]:
    """The versions behind every number. `simstudy source` tells edits of one version apart."""
    sources = map(digest, source_files().values())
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
