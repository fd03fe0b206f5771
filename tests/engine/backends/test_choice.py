import importlib.util

import pytest

from simstudy import InputError
from simstudy.engine.backends.choice import BackendChoice, choose_backend


def test_the_overrides_of_a_backend_never_reach_the_study():
    given = ["seed=2", "backend=slurm", "backend.queue=short", "backend.walltime=02:00:00"]
    choice, others = choose_backend(None, [*given, "+backend.scheduler_options.port=9"], {})
    assert others == ["seed=2"]
    assert choice.kind == "slurm"
    assert choice.settings["queue"] == "short"
    assert choice.settings["walltime"] == "02:00:00"
    assert choice.settings["scheduler_options"] == {"port": 9}
    assert choose_backend(None, ["seed=2"], {}) == (BackendChoice(), ["seed=2"])


def test_a_backend_beside_the_study_builds_on_a_bundled_one(write):
    write("conf/backend/ours.yaml", "defaults: [slurm]\nqueue: long\njobs: 50\n")
    choice, _ = choose_backend("ours", ["backend.jobs=7"], write("study.yaml", ""))
    assert choice.kind == "slurm"
    assert [choice.settings[key] for key in ("queue", "jobs", "security")] == ["long", 7, True]


def test_a_name_that_a_file_gives_as_a_number_is_refused(write):
    write("conf/backend/ours.yaml", "defaults: [slurm]\naccount: 00123\n")
    with pytest.raises(InputError, match=r"backend\.account: it must be text, in quotes"):
        choose_backend("ours", [], write("study.yaml", ""))


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("slrm", [], "Did you mean 'slurm'"),
        ("slurm", ["backend.qeue=a"], "Did you mean 'queue'"),
        ("slurm", ["backend.cores=0"], "backend.cores: it must be greater"),
        ("slurm", ["backend._target_=os.system"], "unknown setting '_target_'"),
        ("dask", ["backend.address=nowhere"], "like tcp://host:8786, not 'nowhere'"),
        ("dask", ["backend=threads"], "choose one backend"),
        ("dask", ["backend.kind=spark"], "unknown kind 'spark'"),
        (None, ["backend.queue=a"], "the auto backend has no settings"),
    ],
)
def test_mistakes(name, overrides, message):
    with pytest.raises(InputError, match=message):
        choose_backend(name, overrides, {})


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    found = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: n != "distributed" and found(n))
    with pytest.raises(InputError, match=r"pip install 'simstudy\[dask\]'"):
        choose_backend("dask", [], {})


def test_choosing_slurm_leaves_ctrl_c_alone(python):
    script = """
import signal
from simstudy.engine.backends.choice import choose_backend
before = signal.getsignal(signal.SIGINT)
choose_backend("slurm", [], {})
assert signal.getsignal(signal.SIGINT) is before
"""
    assert python("-c", script).finish() == 0
