import os
import subprocess
import sys

SCRIPT = """
import sys
from simstudy.language.standalone import evaluate
print(evaluate("sum(x[x > 1])", lines={"x": "[1, 2, 3] + 0 * draw(uniform(), 3)"}).value.data[0])
print("numba.np.arraymath" in sys.modules)
"""


def test_a_second_process_loads_kernels_without_the_compiler(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout.split() == ["5.0", "True"]
    assert "Compiling" in first.stderr
    assert second.stdout.split() == ["5.0", "False"]
    assert not second.stderr
