"""A real scheduler and real workers on loopback, each in a working directory of its own."""

import json
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import simstudy
from simstudy.engine.backends import cluster
from tests.waiting import wait_until

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def scheduler(python, tmp_path):
    file = tmp_path / "scheduler.json"
    arguments = ["--port", 0, "--scheduler-file", file, *LOOPBACK]
    command = python("-m", "distributed.cli.dask_scheduler", *arguments, folder=tmp_path / "hub")
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    command.address = json.loads(file.read_text())["address"]
    return command


@pytest.fixture
def worker(python, scheduler, tmp_path):
    def start(name, *options):
        arguments = ["--nthreads", 1, "--no-nanny", "--local-directory", ".", *LOOPBACK, *options]
        module = "distributed.cli.dask_worker"
        return python("-m", module, scheduler.address, *arguments, folder=tmp_path / name)

    return start


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(1)
    yield pool.submit
    pool.shutdown(wait=False)


def test_workers_come_and_go_and_need_no_shared_disk(
    study, marks, scheduler, worker, run_study, background, assert_same, monkeypatch
):
    first, second = worker("first"), worker("second")
    local = run_study(study)
    keep_count = cluster.Cluster._keep_count

    def hide_files_then_count(self):
        shutil.rmtree(study.parent / "tools")
        keep_count(self)

    monkeypatch.setattr(cluster.Cluster, "_keep_count", hide_files_then_count)
    slowly = "parameters.pause=0.015", f"parameters.marks='\"{marks.as_posix()}\"'"
    running = background(run_study, study, *slowly, backend=scheduler.address)
    busy = [marks / str(command.process.pid) for command in (first, second)]
    wait_until(lambda: busy[0].exists() or running.done())
    first.process.kill()
    remote = running.result(60)
    assert first.finish() != 0
    assert busy[1].exists()
    assert_same(local, remote)
    assert remote.replicates()["error"].notna().any()
    assert (remote.folder / "tools" / "late.py").exists()
    wait_until(lambda: not psutil.Process(second.process.pid).children())


def test_a_run_stopped_on_a_cluster_goes_on_with_threads(
    study, marks, scheduler, worker, python, run_study, assert_same, tmp_path
):
    only = worker("only")
    slowly = "parameters.pause=0.02", f"parameters.marks='\"{marks.as_posix()}\"'"
    run = python("-m", "simstudy", "run", study, *slowly, "--backend", scheduler.address)
    part = wait_until(lambda: next(tmp_path.glob("outputs/study/*/replicates/part-*"), None))
    run.process.kill()
    wait_until(lambda: not psutil.Process(only.process.pid).children())
    resumed = simstudy.run(study, slowly, out=tmp_path / "outputs", backend="threads", jobs=4)
    assert resumed.folder == part.parents[1]
    assert_same(run_study(study), resumed)


def test_a_late_worker_with_other_versions_is_refused(
    study, scheduler, worker, run_study, background, write, tmp_path
):
    # The working directory comes first on the path of `python -m`.
    write("other/pandas-0.1.dist-info/METADATA", "Name: pandas\nVersion: 0.1\n")
    running = background(run_study, study, backend=scheduler.address)
    wait_until(lambda: "Receive client connection" in scheduler.errors or running.done())
    worker("other")
    with pytest.raises(simstudy.RunError, match=r"(?s)other software.*pandas: .* here, 0\.1 there"):
        running.result(60)
    assert not list(tmp_path.glob("outputs*/**/part-*.parquet"))


def test_a_paused_worker_is_named(study, scheduler, worker, run_study, capsys):
    small = worker("small", "--memory-limit", "10MB")
    wait_until(lambda: "Pausing worker" in small.errors)
    with pytest.raises(simstudy.RunError, match=r"Dask has paused tcp://127.* lack of memory"):
        run_study(study, "backend.wait=2", backend=scheduler.address)
    assert capsys.readouterr().err.count("Dask has paused") == 1


def test_a_local_cluster_is_on_loopback_and_stops_with_ctrl_c(study, marks, python):
    slowly = "parameters.pause=0.1", f"parameters.marks='\"{marks.as_posix()}\"'"
    options = "--backend", "dask", "--jobs", 1, "backend.dashboard_port=0"
    run = python("-m", "simstudy", "run", study, *slowly, *options)
    wait_until(lambda: {mark.name for mark in marks.iterdir()} - {str(run.process.pid)})
    sockets = [s for process in run.family() for s in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    run.signal_all(signal.SIGINT)
    assert run.finish() == 130
    assert "Traceback" not in run.errors


@pytest.mark.parametrize("accepts", [False, True])
def test_a_scheduler_that_does_not_answer(study, run_study, monkeypatch, accepts):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if accepts:
            ours.listen()
        with pytest.raises(simstudy.RunError, match="no Dask scheduler answered at tcp://127"):
            run_study(study, backend=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
