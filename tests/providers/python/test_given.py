"""Functions, objects and modules given from Python."""

import functools
import os
import threading

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.providers.python.values import ValueHasher


def hash_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return ValueHasher().hash(namespace["fit"])


CELL = """
import numpy as np
WEIGHTS, UNUSED = np.array([1.0, 2.0]), 3
class Model:
    def predict(self, x): return x * 4
def scaled(k):
    return lambda x: k * x
double = scaled(5)
def fit(x, cut={6, 60}):
    "Its documentation."
    return fit(x - 1) if x > 7 else double(Model().predict(x)) @ WEIGHTS  # a remark
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("a remark", "another", False),
        ("Its doc", "The doc", False),
        ("import numpy", "\n\nimport numpy", False),
        ("), 3", "), 30", False),
        *((old, new, True) for old, new in [("2.0", "2.5"), ("* 4", "* 8"), ("(5)", "(9)")]),
        *((old, new, True) for old, new in [("60", "61"), ("> 7", ">= 7"), ("k * x", "k + x")]),
    ],
)
def test_a_fingerprint_covers_what_a_function_reaches(old, new, counts):
    assert (hash_of(CELL.replace(old, new)) != hash_of(CELL)) == counts


def shrinking_study():
    class Shrink:
        def __init__(self, factor):
            self.factor = factor

    def generate(n, rng, centre=1):
        return centre + rng.normal(size=n)

    def score(model, x):
        return model(x) if callable(model) else model.factor * x.mean()

    return {
        "replicates": 20,
        "grid": {"n": [4], "model": {"half": Shrink(0.5), "middle": np.median}},
        "python": [score],
        "data": {"x": generate},
        "truth": lambda n: 1,
        "methods": {
            "fit": "score(model, x)",
            "mean": functools.partial(lambda x, k: k * x.mean(), k=1),
            "middle": {"value": "median(x)"},
        },
    }


@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_levels_are_passed_on_and_bare_functions_are_called(run_study, backend):
    run = run_study(shrinking_study(), jobs=1, backend=backend)
    estimates = run.replicates().pivot(index="replicate", columns=["model", "method"]).estimate
    assert estimates["half", "fit"].tolist() == (estimates["half", "mean"] / 2).tolist()
    assert estimates["middle", "fit"].tolist() == estimates["middle", "middle"].tolist()
    assert run.config["data"] == {"x": "_x(n=n)"}
    if backend == "threads":
        again = run_study(run.folder / "study.yaml", jobs=1)
        assert again.code_files() == run.code_files()


def test_analyze_takes_functions():
    def spread(x, scale=2):
        return scale * np.ptp(x)

    found = simstudy.analyze(pd.DataFrame({"x": [1, 4]}), spread, "spread(x, 1)")
    assert found.table.estimate.tolist() == [6, 3]


def test_what_cannot_be_given(run_study):
    lock = threading.Lock()
    for study, message in [
        ({"methods": {"m": lambda: lock.locked()}}, "m cannot be sent to another process"),
        ({"methods": {"m": lambda: 1 / 0}}, "(?s)in <lambda>.*lambda: 1 / 0"),
        ({"python": [lambda: 1]}, "has no name"),
        ({"grid": {"model": [object()]}}, "Give each level a label"),
        ({"python": "no_such.module", "methods": {"m": 1}}, "no file or module no_such.module"),
    ]:
        with pytest.raises(simstudy.InputError, match=message):
            run_study(study)


def test_the_environment_is_not_stored_with_a_function(run_study, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    environ = os.environ
    run = run_study({"replicates": 2, "methods": {"m": lambda: len(environ["TOKEN"])}}, jobs=1)
    assert run.summary.value[0] == 14
    assert "environment variable TOKEN" in run.code_inputs()
    assert not any(b"hunter2" in p.read_bytes() for p in run.folder.rglob("*") if p.is_file())


def test_a_module_is_copied_into_the_run(run_study, write):
    write("home/mypkg/__init__.py", "")
    write("home/mypkg/tools.py", "SHIFT = 2")
    module = write("home/mypkg/fits.py", "from .tools import SHIFT\ndef fit(): return SHIFT")
    text = "{python: mypkg.fits, replicates: 2, methods: {m: fit()}}"
    run = run_study(write("home/study.yaml", text), jobs=1)
    module.unlink()
    assert run.summary.value[0] == 2
    assert simstudy.verify(run, jobs=1).passed


def test_the_advice_on_a_function_that_a_file_only_imports(run_study, write):
    study = {"python": write("own.py", "from math import asinh as sinn"), "replicates": 2}
    study["methods"] = {"m": "sinn(0)"}
    with pytest.raises(simstudy.InputError, match=r"own\.py has it.*List it in __all__"):
        run_study(study, jobs=1)
    write("own.py", "from math import asinh as sinn\n__all__ = ['sinn']")
    assert run_study(study, jobs=1).complete


def test_a_file_that_runs_its_own_study_is_refused(run_study, write):
    source = """
        import os, simstudy
        assert not os.getenv("NESTED")  # so that this test ends in any case
        os.environ["NESTED"] = "1"
        simstudy.run({"python": __file__, "methods": {"m": 1}}, jobs=1)
    """
    with pytest.raises(simstudy.InputError, match="put the run under"):
        run_study({"python": write("own.py", source), "methods": {"m": 1}}, jobs=1)
