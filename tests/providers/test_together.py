"""One study with a function from every provider, in a notebook that is killed halfway."""

import numpy as np
from jupyter_client.manager import start_new_kernel

import simstudy
from tests.providers.r.installed import require_r
from tests.waiting import wait_until

R_FILE = "in_r <- function(x) if (x[1] > 2) {rare} else mean(x)\n"
NOTEBOOK = """
import time
import simstudy

def plain(x):
    time.sleep(0.004)
    return {rare} if x[0] > 2 else x.mean()

@simstudy.compiled
def fast(x):
    return {{"estimate": {rare} if x[0] > 2 else x.mean(), "count": len(x)}}

methods = {{"built_in": "mean(x)", "first": "x[0]", "plain": plain, "fast": fast, "r": "in_r(x)"}}
study = {{"r": "methods.R", "data": {{"x": "draw(normal(), 5)"}}, "methods": methods}}
run = simstudy.run(study | {{"replicates": 700}}, jobs=1)
"""


def estimates(out):
    rows = simstudy.load("study", out=out).replicates()
    return rows.pivot(index="replicate", columns="method", values="estimate")


def test_it_survives_a_kill_and_notices_an_edit_to_each_rare_branch(tmp_path, monkeypatch):
    require_r()
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    out = tmp_path / "outputs"
    (tmp_path / "methods.R").write_text(R_FILE.format(rare=10.0))
    manager, client = start_new_kernel(cwd=str(tmp_path))
    try:
        client.execute(NOTEBOOK.format(rare=10.0))
        wait_until(lambda: any(out.rglob("replicates/*.parquet")), seconds=120)
        manager.restart_kernel(now=True)
        client.wait_for_ready(60)
        killed = simstudy.load("study", out=out)
        assert not killed.complete
        for rare in (10.0, 20.0):
            (tmp_path / "methods.R").write_text(R_FILE.format(rare=rare))
            reply = client.execute_interactive(NOTEBOOK.format(rare=rare), timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
            assert (simstudy.load("study", out=out).id == killed.id) == (rare == 10.0)
            found = estimates(out)
            assert 0 < (found["first"] > 2).sum() < 30
            wanted = np.where(found["first"] > 2, rare, found["built_in"])
            for method in ("plain", "fast", "r"):
                np.testing.assert_allclose(found[method], wanted, rtol=1e-12)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
