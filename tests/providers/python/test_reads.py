"""Each door through which the user's Python can reach an input."""

import ctypes.util
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy.core.errors import RunError

SOURCE = """
from pathlib import Path

def attempt(action, folder):
    exec(action, globals(), {"here": Path(folder)})
    return 1
"""


@pytest.fixture
def reads(code, tmp_path):
    """What a line of code is found to read, with `here` for a folder of files."""
    inputs = code.provider.inputs
    np.save(tmp_path / "a.npy", np.ones(2))
    (tmp_path / "a.csv").write_text("1\n2\n")
    (tmp_path / "table").mkdir()
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "table/a.parquet")

    def found_by(action):
        before = set(inputs.found)
        inputs.untracked.clear()
        assert not code("attempt(a, f)", a=action, f=str(tmp_path)).faults
        news = {f"{read.kind} {read.name}" for read in set(inputs.found) - before}
        named = {text.replace(str(tmp_path), "here").replace("\\", "/") for text in news}
        return named | set(inputs.untracked.values())

    return found_by


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("(here / 'a.csv').read_text()", "file here/a.csv"),
        ("np.loadtxt(here / 'a.csv')", "file here/a.csv"),
        ("np.load(here / 'a.npy', mmap_mode='r')", "file here/a.npy"),
        ("np.fromfile(str(here / 'a.npy'))", "file here/a.npy"),
        ("import pandas as pd; pd.read_csv(here / 'a.csv')", "file here/a.csv"),
        ("import pandas as pd; pd.read_parquet(here / 'table')", "file here/table/a.parquet"),
        ("import pyarrow.csv as c; c.read_csv(here / 'a.csv')", "file here/a.csv"),
        ("import pyarrow as pa; pa.memory_map(str(here / 'a.npy'))", "file here/a.npy"),
        (
            "import pyarrow.parquet as q; q.read_table(str(here / 'table/a.parquet'))",
            "file here/table/a.parquet",
        ),
        (
            "import pyarrow.dataset as d; d.dataset(here / 'table').to_table()",
            "file here/table/a.parquet",
        ),
        ("try: open(here / 'absent')\nexcept OSError: pass", "file here/absent"),
        ("os.path.getsize(here / 'a.csv')", "file here/a.csv"),
        ("(here / 'a.csv').stat()", "file here/a.csv"),
        ("import linecache; linecache.getline(str(here / 'a.csv'), 1)", "file here/a.csv"),
        (
            "from concurrent.futures import ThreadPoolExecutor as Pool\n"
            "with Pool(1) as pool: pool.submit((here / 'a.csv').read_text).result()",
            "file here/a.csv",
        ),
        ("(here / 'absent').exists()", "path here/absent"),
        ("list(here.glob('*.csv'))", "folder here"),
        ("try: import speedups\nexcept ImportError: pass", "import speedups"),
        ("os.getenv('SHRINKAGE')", "environment SHRINKAGE"),
        ("os.path.expandvars('$TUNING')", "environment TUNING"),
        ("dict(os.environ)", "environment *"),
        ("os.system('exit')", "starts a subprocess"),
    ],
)
def test_doors(reads, action, expected):
    assert expected in reads(action)


@pytest.mark.parametrize(
    "action",
    [
        "(here / 'scratch').write_text('1'); (here / 'scratch').read_text()",
        "import tempfile\nwith tempfile.TemporaryDirectory() as f: os.listdir(f)",
        "open(here / 'log', 'a').close()",
        "import platform; platform.processor()",
        "import traceback; traceback.format_stack()",
    ],
)
def test_what_the_code_makes_or_keeps_house_with_is_no_input(reads, action):
    assert reads(action) == set()


@pytest.mark.skipif(sys.platform != "linux", reason="it borrows a library of the system's")
def test_a_shared_library(reads, tmp_path):
    ctypes.CDLL(ctypes.util.find_library("m"))
    mapped = Path("/proc/self/maps").read_text().split()
    shutil.copy(next(name for name in mapped if "/libm." in name), tmp_path / "libmine.so")
    found = reads("import ctypes; ctypes.CDLL(str(here / 'libmine.so'))")
    assert {"file here/libmine.so", "library here/libmine.so"} <= found


def test_a_hidden_file_is_hashed_but_not_copied(code, reads, tmp_path):
    (tmp_path / ".env").write_text("TOKEN=secret")
    assert reads("(here / '.env').read_text()") == {"file here/.env"}
    assert tmp_path / ".env" not in code.provider.inputs.copies()


def test_a_file_edited_between_calls_stops_the_run(reads, tmp_path):
    reads("(here / 'a.csv').read_text()")
    (tmp_path / "a.csv").write_text("3\n")
    with pytest.raises(RunError, match=r"a\.csv was changed while the study ran"):
        reads("(here / 'a.csv').read_text()")


def test_numbas_own_cache_hides_no_edit(load, tmp_path):
    (tmp_path / "outer.py").write_text(
        "import numba, inner\nf = numba.njit(cache=True)(lambda: inner.VALUE)"
    )
    for value in (1, 2):
        (tmp_path / "inner.py").write_text(f"VALUE = {value}")
        assert load("import outer\ndef f(): return outer.f()")("f()").value.data[0] == value


def test_reads_in_threads(reads):
    action = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as threads:
    list(threads.map(lambda n, here=here: (here / str(n)).exists(), range(200)))
"""
    assert {f"path here/{n}" for n in range(200)} <= reads(action)
