import os
import subprocess
import sys

import pytest

from simstudy.jit.cache import read_entry, write_entry

PROGRAM = """
import sys
import numba
numba.version_info = numba.version_info._replace(short={version})
from simstudy.jit.kernel import kernel
import callee

@kernel
def outer(x):
    return callee.inner(x)

print(outer(1.0), "numba.np.arraymath" in sys.modules, "simstudy.jit.internals" in sys.modules)
"""
CALLEE = """
from simstudy.jit.kernel import inlined
STEP = {step}

@inlined
def inner(x):
    print(x)  # this needs the environment that Numba keeps for a function
    return x + STEP
"""
TESTED, UNTESTED = (0, 61), (99, 0)


@pytest.fixture
def start(tmp_path):
    """Run a new process, and give its output and whether it compiled."""

    def run(version, step=1, **settings):
        (tmp_path / "callee.py").write_text(CALLEE.format(step=step))
        program = tmp_path / "program.py"
        if not program.exists():
            program.write_text(PROGRAM.format(version=version))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | settings
        done = subprocess.run(
            [sys.executable, "-B", program],
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[1:], "Compiling" in done.stderr

    return run


def test_a_second_process_loads_without_the_compiler_and_no_change_or_damage_misleads(
    start, tmp_path
):
    assert start(TESTED) == (["2.0", "True", "True"], True)
    assert start(TESTED) == (["2.0", "False", "True"], False)
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert start(TESTED) == (["2.0", "True", "True"], True)
    assert start(TESTED, step=2) == (["3.0", "True", "True"], True)
    assert start(TESTED, NUMBA_CPU_NAME="generic") == (["2.0", "True", "True"], True)


def test_with_nowhere_to_write_no_machine_code_is_kept(start, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert start(TESTED)[0][0] == "2.0"
    assert not list(tmp_path.rglob("*.nb?"))


def test_an_untested_numba_is_used_through_its_public_interface(start):
    assert start(UNTESTED) == (["2.0", "True", "False"], True)
    assert start(UNTESTED) == (["2.0", "True", "False"], False)
    assert start(UNTESTED, step=2) == (["3.0", "True", "False"], True)


@pytest.mark.parametrize("keep", [0, 5, 16, 20])
def test_an_entry_that_is_cut_short_or_renamed_is_missing(tmp_path, keep):
    write_entry(entry := tmp_path / "entry", b"machine code")
    assert read_entry(entry) == b"machine code"
    (tmp_path / "other").write_bytes(entry.read_bytes())
    entry.write_bytes(entry.read_bytes()[:keep])
    assert read_entry(entry) is None
    assert read_entry(tmp_path / "other") is None
