"""Define, run, redefine and compare in a real kernel. Then do without it."""

import pytest
from jupyter_client.manager import start_new_kernel

import simstudy

DEFINE = """
import numpy as np, simstudy
CUT = 1.5

class Trim:
    def __init__(self, share): self.share = share

def huber(x):
    return np.clip(x, -CUT, CUT).mean() if x.max() < 2.5 else 0.0

def trimmed(x, model):
    return np.sort(x)[int(model.share * len(x)):].mean()

def run():
    study = {"grid": {"model": {"tenth": Trim(0.1)}}, "data": {"x": "draw(normal(), 10)"}}
    study |= {"replicates": 200, "methods": {"huber": huber, "trimmed": trimmed}}
    return simstudy.run(study, jobs=1)
"""


@pytest.fixture
def cell(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def printed_by(source):
        messages = []
        reply = client.execute_interactive(source, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        return "".join(message["content"].get("text", "") for message in messages)

    yield printed_by
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_session(cell, tmp_path):
    cell(DEFINE)
    cell("first = run()")
    cell("# The same cell, but for a remark and a rare branch\n" + DEFINE.replace("0.0", "9.0"))
    assert "Reused 200 results of trimmed" in cell("second = run()")
    compared = cell("print(simstudy.compare(first, second))")
    assert "else 0.0" in compared
    assert "else 9.0" in compared
    folder = max((tmp_path / "outputs/study").iterdir())
    assert "def huber(x):" in (folder / "objects.txt").read_text()
    assert simstudy.verify(folder, all=True, jobs=1).passed
