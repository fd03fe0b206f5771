import os
import pickle
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import simstudy
from simstudy.engine.backends import contention, local, process
from simstudy.engine.backends.contention import Contention, Usage, processes_pay
from simstudy.engine.backends.environment import environment, require_same
from simstudy.engine.backends.session import Parcel, Session
from simstudy.engine.prepare import prepare
from simstudy.engine.worker import Worker
from tests.waiting import wait_until

PLAIN = {"data": {"x": "draw(normal(), 5)"}, "methods": {"m": "mean(x)"}, "replicates": 20}


def test_a_killed_process_costs_nothing(study, marks, python, run_study, assert_same):
    slowly = "parameters.pause=0.005", f"parameters.marks='\"{marks}\"'"
    run = python("-m", "simstudy", "run", study, *slowly, "--backend", "processes", "--jobs", 2)
    threaded = run_study(study)
    workers = wait_until(lambda: {mark.name for mark in marks.iterdir()} - {str(run.process.pid)})
    psutil.Process(int(workers.pop())).kill()
    assert run.finish() == 0
    assert_same(threaded, simstudy.load("study", out=marks.parent / "outputs"))


def test_a_task_that_kills_every_worker_is_named(write, run_study, monkeypatch):
    monkeypatch.setattr(process, "_MOST_DEATHS", 2)
    code = f"""
        import os

        def fatal(x):
            if os.getppid() != {os.getpid()}:
                os.kill(os.getppid(), 9)
            return x.mean()
    """
    study = PLAIN | {"python": str(write("fatal.py", code)), "methods": {"m": "fatal(x)"}}
    with pytest.raises(simstudy.RunError, match=r"2 workers died .* replicate 0 of n=3"):
        run_study(study | {"grid": {"n": [3]}}, backend="processes", jobs=1)


def test_the_default_moves_to_processes_midway(study, marks, run_study, assert_same, monkeypatch):
    expected, tasks = run_study(study), []
    monkeypatch.setattr(Contention, "calls_for_processes", lambda *_: True)
    start, perform = process.WorkerProcess._start, process.WorkerProcess.perform

    def start_and_wait(self):
        (started := start(self)).result()
        return started

    monkeypatch.setattr(process.WorkerProcess, "_start", start_and_wait)
    monkeypatch.setattr(
        process.WorkerProcess, "perform", lambda *given: tasks.append(1) or perform(*given)
    )
    assert_same(expected, run_study(study, jobs=1))
    assert tasks


@pytest.mark.parametrize(
    ("busy", "idle", "cost_left", "pays"),
    [(1, 3, 100, True), (1, 3, 2, False), (3.8, 0.2, 100, False), (1, 0, 100, False),
     (0.1, 3, 100, False)],
    ids=["GIL", "nearly done", "kernels", "busy machine", "waiting for the user's Python"],
)  # fmt: skip
def test_when_processes_pay(busy, idle, cost_left, pays):
    assert processes_pay(Usage(0, 0, 0, 0), Usage(1, busy, idle, 1), 4, cost_left) == pays


def answer_from_elsewhere(prepared, folder):
    parcel = pickle.loads(pickle.dumps(Parcel.of(prepared, shared_disk=False)))
    with closing(Session(parcel, "a worker", folder)) as session:
        spans = prepared.spans()
        while spans:
            spans = session.perform(spans).open(prepared.code).left


def test_what_a_worker_imports_late_reaches_the_run(study, tmp_path):
    with prepare(study) as prepared:
        late = study.parent / "tools" / "late.py"
        assert late not in prepared.code.sources
        answer_from_elsewhere(prepared, tmp_path / "elsewhere")
        imports = prepared.code.imported_files()
    assert imports.files[late] == late.read_bytes()
    assert prepared.printed.characters >= len("went the rare way")
    assert "cloudpickle" in imports.distributions


def test_a_file_that_a_worker_lacks_is_no_failure_of_the_method(write, tmp_path):
    write("home/beside.txt", "1")
    code = "def f(x): return x[0] + int(open(__file__.replace('reads.py', 'beside.txt')).read())"
    study = PLAIN | {"python": str(write("home/reads.py", code)), "methods": {"m": "f(x)"}}
    with prepare(study) as prepared, pytest.raises(simstudy.RunError, match="a worker lacks"):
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
from simstudy.engine.backends import local
local._SECONDS_BEFORE_MORE_JOBS = local._SECONDS_BEFORE_FEWER_JOBS = 60
simstudy.run({PLAIN})
sys.exit(str({{"hydra", "joblib", "distributed"}} & sys.modules.keys()))
"""
    run = python("-c", script)
    run.finish()
    assert run.errors.endswith("set()\n")


@pytest.mark.parametrize("idle_cores", [False, True])
def test_the_default_decides_for_itself(monkeypatch, run_study, assert_same, idle_cores):
    """All is real but the machine, on which each look finds one core busy for a second more."""
    clock = SimpleNamespace(now=0)
    clock.monotonic = clock.process_time = lambda: clock.now
    monkeypatch.setattr(contention, "time", clock)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    cores = [SimpleNamespace(idle=0) for _ in range(4)]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: cores)
    monkeypatch.setattr(local, "jobs_in_memory", lambda *_, **__: 2)
    in_thread, in_process, started = Worker.perform, process.WorkerProcess.perform, []
    start, tasks = process.WorkerProcess._start, []

    def one_row(worker, spans):
        clock.now += 1
        for core in cores[1 if idle_cores else 2 :]:  # the last two are not this process's
            core.idle = clock.now
        wait_until(lambda: all(future.done() for future in started))
        head, *rest = spans[0].split(1)
        report = in_thread(worker, [head])
        report.left.extend([*rest, *spans[1:]])
        return report

    study = PLAIN | {"replicates": 60}
    expected = run_study(study, backend="threads")
    monkeypatch.setattr(Worker, "perform", one_row)
    monkeypatch.setattr(
        process.WorkerProcess, "_start", lambda self: started.append(start(self)) or started[-1]
    )
    monkeypatch.setattr(
        process.WorkerProcess, "perform", lambda *given: tasks.append(1) or in_process(*given)
    )
    assert_same(expected, run_study(study, jobs=2))
    assert bool(tasks) == bool(started) == idle_cores
