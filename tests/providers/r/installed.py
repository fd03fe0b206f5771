"""Skipping the tests that need R, or one of its packages, where that is not installed."""

import subprocess
from functools import cache

import pytest

from simstudy.core.errors import InputError
from simstudy.providers.r.language import find_rscript


def require_r(*packages):
    try:
        find_rscript()
    except InputError:
        pytest.skip("R is not installed")
    for package in packages:
        if package not in _packages():
            pytest.skip(f"R's package {package} is not installed")


@cache
def _packages():
    command = [find_rscript(), "-e", "cat(dir(.libPaths()))"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
