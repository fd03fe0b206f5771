import multiprocessing
import os
import pickle
from contextlib import closing, nullcontext
from types import SimpleNamespace

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import simstudy
from simstudy.engine.backends import local, process
from simstudy.engine.backends.environment import environment, require_same
from simstudy.engine.backends.session import PackedStudy, Session, TaskReply
from simstudy.engine.prepare import prepare
from tests.waiting import wait_until

PLAIN = {"data": {"x": "draw(normal(), 5)"}, "methods": {"m": "mean(x)"}, "replicates": 20}


def test_a_killed_process_costs_nothing(study, marks, python, run_study, assert_same):
    slowly = "parameters.pause=0.005", f"parameters.marks='\"{marks.as_posix()}\"'"
    run = python("-m", "simstudy", "run", study, *slowly, "--backend", "processes", "--jobs", 2)
    threaded = run_study(study)
    workers = wait_until(lambda: {mark.name for mark in marks.iterdir()} - {str(run.process.pid)})
    psutil.Process(int(workers.pop())).kill()
    assert run.finish() == 0
    assert_same(threaded, simstudy.load("study", out=marks.parent / "outputs"))


def test_a_task_that_kills_every_worker_is_named(write, run_study, monkeypatch):
    monkeypatch.setattr(local, "_DEATHS_BEFORE_ISOLATION", 1)
    monkeypatch.setattr(local, "_MOST_DEATHS", 2)
    code = f"""
        import os

        def fatal(x, n):
            if n == 4 and os.getppid() != {os.getpid()}:
                os.kill(os.getppid(), 9)
            return x.mean()
    """
    study = PLAIN | {"python": str(write("fatal.py", code)), "methods": {"m": "fatal(x, n)"}}
    with pytest.raises(simstudy.RunError, match=r"2 workers died .* replicate 0 of n=4"):
        run_study(study | {"grid": {"n": [3, 4]}, "replicates": 1}, backend="processes", jobs=2)


@pytest.mark.parametrize("they_start", [True, False])
def test_the_default_moves_to_processes_midway(
    study, run_study, assert_same, monkeypatch, they_start
):
    expected, replies, looks = run_study(study), [], iter([False, True])
    monkeypatch.setattr(local.Local, "_processes_would_pay", lambda *_: next(looks))
    opened = TaskReply.open
    monkeypatch.setattr(TaskReply, "open", lambda *given: replies.append(1) or opened(*given))
    if not they_start:
        monkeypatch.setattr(process, "pool", None)
    assert_same(expected, run_study(study, jobs=2))
    assert bool(replies) == they_start
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("cores_used", "seconds_left", "pays"),
    [(1, 100, True), (1, 2, False), (3.8, 100, False), (0.1, 100, False)],
    ids=["GIL", "nearly done", "kernels", "waiting for the user's Python"],
)
def test_when_processes_pay(monkeypatch, cores_used, seconds_left, pays):
    clock = SimpleNamespace(
        monotonic=iter([0, 2]).__next__, process_time=iter([0, 2 * cores_used]).__next__
    )
    monkeypatch.setattr(local, "time", clock)
    monkeypatch.setattr(local, "cores", lambda: 4)
    monkeypatch.setattr(local, "jobs_in_memory", lambda *_, **__: 4)
    with prepare(PLAIN) as prepared, closing(local.Local(prepared, "auto", 4)) as backend:
        assert not backend._processes_would_pay(seconds_left)
        assert backend._processes_would_pay(seconds_left) == pays


def answer_from_elsewhere(prepared, folder):
    packed = pickle.loads(pickle.dumps(PackedStudy.of(prepared, shared_disk=False)))
    with closing(Session(packed, "a worker", folder)) as session:
        spans = prepared.spans()
        while spans:
            spans = session.perform(spans).open(prepared).left


def test_what_a_worker_imports_late_reaches_the_run(study, tmp_path):
    with prepare(study) as prepared:
        late = study.parent / "tools" / "late.py"
        sources = prepared.code.providers["python"].inputs.sources
        assert late not in sources
        answer_from_elsewhere(prepared, tmp_path / "elsewhere")
    assert sources[late] == late.read_bytes()
    assert prepared.printed.characters >= len("went the rare way")
    assert "cloudpickle" in prepared.code.versions()["python"]


@pytest.mark.parametrize("rarely", [False, True])
def test_a_file_that_a_worker_lacks_is_no_failure_of_the_method(write, tmp_path, rarely):
    write("home/beside.txt", "1")
    read = "int(open(__file__.replace('reads.py', 'beside.txt')).read())"
    code = f"def f(x): return {read} if x[0] > {2.5 if rarely else -9} else 0"
    study = {"python": str(write("home/reads.py", code)), "methods": {"m": "f(x)"}}
    outcome = pytest.raises(simstudy.RunError, match="a worker lacks") if rarely else nullcontext()
    with prepare(study | {"data": {"x": "draw(normal(), 2)"}}) as prepared, outcome:
        answer_from_elsewhere(prepared, tmp_path / "elsewhere")


def test_other_source_is_refused():
    with pytest.raises(simstudy.RunError, match=r"simstudy source: \w+ here, edited there"):
        require_same(environment(), environment() | {"simstudy source": "edited"}, "a worker")


def test_blas_has_one_thread_only_during_a_run():
    def counts():
        return {library["num_threads"] for library in threadpool_info()}

    with threadpool_limits(2):
        before = counts()
        with prepare(PLAIN):
            assert counts() == {1}
        assert counts() == before


def test_a_small_run_imports_no_engine_that_it_does_not_use(python):
    script = f"""
import sys, simstudy
simstudy.run({PLAIN})
sys.exit(str({{"hydra", "distributed"}} & sys.modules.keys()))
"""
    run = python("-c", script)
    run.finish()
    assert run.errors.endswith("set()\n")
