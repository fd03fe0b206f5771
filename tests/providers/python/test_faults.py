import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError, RunError
from tests.waiting import wait_until

SOURCE = """
import ctypes

def risky(i, action):
    if i == 2:
        exec(action)
    if i == 0:
        warnings.warn("first")
    return {"estimate": i + np.random.random()}

def once(i, path):
    if i == 2 and not os.path.exists(path):
        open(path, "w").close()
        os.kill(os.getpid(), 9)
    return i

def pid():
    return os.getpid()

def noisy():
    print("from Python")
    os.write(1, b"from C\\n")
    return len(sys.stdin.read())

def hang():
    print(os.getpid(), flush=True)
    return sum(range(10**15))  # never releases the GIL
"""
ROWS = Batch(np.arange(5))
POSIX = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("time.sleep(1000)", "risky timed out after 0.5 s"),
        pytest.param("ctypes.string_at(0)", "risky crashed its process (Segmentation", marks=POSIX),
        ("os._exit(0)", "risky ended its process with exit status 0"),
        pytest.param("os.kill(os.getpid(), 9)", "risky was killed, most likely for", marks=POSIX),
        ("sys.exit(3)", "SystemExit: sys.exit(3) was called"),
        ("np.empty(2**58)", "MemoryError: Unable to allocate"),
    ],
)
def test_a_fault_costs_only_its_replicate(code, load, action, message):
    faulty = load(SOURCE, timeout=0.5) if "sleep" in action else code
    value, faults = faulty("risky(i, a)['estimate']", 5, i=ROWS, a=action)
    sound = code("risky(i, 'pass')['estimate']", 5, i=ROWS).value.data
    assert faults.failed.tolist() == [False, False, True, False, False]
    assert faults.errors[2].startswith(message)
    assert faults.warnings[0] == "UserWarning: first"
    assert value.data[~faults.failed].tolist() == sound[~faults.failed].tolist()


def test_a_child_killed_in_a_call_costs_nothing(code, tmp_path):
    value, faults = code("once(i, path)", 5, i=ROWS, path=str(tmp_path / "killed"))
    assert (tmp_path / "killed").exists()
    assert not faults
    assert value.data.tolist() == [0, 1, 2, 3, 4]


def test_a_child_killed_while_idle_costs_nothing(code):
    killed = int(code("pid()").value.data[0])
    psutil.Process(killed).kill()
    value, faults = code("pid()")
    assert not faults
    assert value.data[0] != killed


def test_a_crash_on_import_is_a_mistake(load):
    with pytest.raises(InputError, match="exit status 7\nlast words"):
        load("print('last words', flush=True); os._exit(7)")("1")


def test_output_goes_to_the_callback_alone(load, capfd):
    printed = []
    assert load(SOURCE, on_output=printed.append)("noisy()").value.data[0] == 0
    assert sorted("".join(printed).splitlines()) == ["from C", "from Python"]
    assert capfd.readouterr() == ("", "")


def test_close_ends_a_call_in_flight(load):
    printed, started = [], threading.Event()
    code = load(SOURCE, on_output=lambda text: (printed.append(text), started.set()))
    with ThreadPoolExecutor() as threads:
        call = threads.submit(code, "hang()")
        assert started.wait(60)
        code.close()
        with pytest.raises(RunError, match="stopped"):
            call.result()
    assert not psutil.pid_exists(int(printed[0]))


PARENT = """
import sys
from pathlib import Path
from tests.providers.python.conftest import Code
Code([Path(sys.argv[1])], on_output=lambda text: print(text, end="", flush=True)).catalogue
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE  # a container may never reap an orphan
    except psutil.NoSuchProcess:
        return True


def test_a_child_does_not_outlive_a_killed_parent(tmp_path):
    (tmp_path / "stuck.py").write_text(f"import os\n{SOURCE}\nhang()")
    command = [sys.executable, "-c", PARENT, tmp_path / "stuck.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            child = psutil.Process(int(parent.stdout.readline()))
            if sys.platform != "win32":  # Ctrl-C must not reach it
                assert os.getpgid(child.pid) != os.getpgid(parent.pid)
        finally:
            parent.kill()
    wait_until(lambda: has_ended(child))


def test_threads_share_the_pool(code):
    def values(first):
        return code("risky(1, '')['estimate']", 50, first).value.data.tolist()

    code.provider.warm(3)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(values, range(12))) == list(map(values, range(12)))
