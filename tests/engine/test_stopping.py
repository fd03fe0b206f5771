import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import simstudy
from simstudy.engine.stopping import Stopped, seconds_in, stoppable, stops_deferred
from tests.waiting import wait_until

HANGS = """
    import time
    from pathlib import Path

    def hangs(x, n):
        if n == 3 and x[0] > 2:
            Path("hung").touch()
            time.sleep(1000)
        return x.mean()
"""
STUDY = """
    python: hangs.py
    replicates: 300
    grid: {n: [2, 3]}
    data:
      x: draw(normal(), n)
    methods:
      m: hangs(x, n)
"""
ENDLESS = {
    "replicates": 10**6,
    "data": {"x": "draw(normal(), 100000)"},
    "methods": {"m": "mean(x)"},
}


@pytest.fixture
def hung_run(write, python, tmp_path):
    def start(*options):
        write("hangs.py", HANGS)
        run = python("-m", "simstudy", "run", write("study.yaml", STUDY), "--jobs", 2, *options)
        wait_until((tmp_path / "hung").exists)
        return run

    return start


@pytest.mark.parametrize(
    ("number", "backend", "status"),
    [(signal.SIGINT, "processes", 130), (signal.SIGTERM, "threads", 143)],
)
def test_a_signal_ends_a_hung_call_with_the_work_saved(hung_run, tmp_path, number, backend, status):
    run = hung_run("--backend", backend)
    run.signal_all(number)
    assert run.finish() == status
    assert "Traceback" not in run.errors
    saved = pd.read_parquet(next(tmp_path.glob("outputs/study/*/replicates")))
    assert (saved["n"] == 2).any()
    assert saved["error"].isna().all()
    assert not saved.duplicated(["n", "replicate"]).any()


def test_a_killed_run_leaves_no_process(hung_run):
    run = hung_run("--backend", "processes")
    run.process.kill()
    assert run.finish() != 0


def test_the_time_limit_on_the_command_line(cli):
    result = cli("run", "estimators", "replicates=100000000", "--time-limit", "0.3s")
    assert result.exit_code == 124
    assert "time limit" in result.stderr


@pytest.mark.parametrize("in_main_thread", [True, False])
def test_python_keeps_its_handlers_and_gets_an_error(run_study, in_main_thread):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    call = lambda: run_study(ENDLESS, time_limit=0.3)  # noqa: E731
    with ThreadPoolExecutor(1) as pool, pytest.raises(simstudy.RunError, match="time limit"):
        call() if in_main_thread else pool.submit(call).result()
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


def test_a_handler_of_the_program_is_left_alone():
    seen = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: seen.append(True))
    try:
        with stoppable():
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert seen


def test_a_deferred_signal_waits_for_the_end_of_the_block():
    steps = []

    def save():
        with stops_deferred():
            signal.raise_signal(signal.SIGTERM)
            steps.append("saved")

    with pytest.raises(Stopped):
        save()
    assert steps == ["saved"]


def test_time_limits():
    seconds = {"90s": 90, 1.5: 1.5, "45m": 2700, "1.5h": 5400, "30:00": 1800, "01:30:00": 5400}
    seconds |= {"1-12": 129_600, "1-0:30": 88_200, "1-00:00:10": 86_410}
    assert {text: seconds_in(text) for text in seconds} == seconds
    for text in ["1:", "0", "0s", 0, "-5", -5, "soon", "nan", ""]:
        with pytest.raises(simstudy.InputError, match="a time limit reads like"):
            seconds_in(text)
    with pytest.raises(simstudy.InputError, match="30 needs a unit: 30s, 30m or 30h"):
        seconds_in("30")


def test_a_stop_that_a_callback_swallows_comes_again():
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def compile_for_long():
        with stoppable():
            Finalized()
            wait_until(lambda: False)

    with pytest.raises(Stopped):
        compile_for_long()
