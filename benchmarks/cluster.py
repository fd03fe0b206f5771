"""How a slow Python method scales, and how many workers one coordinator could feed.

    python benchmarks/cluster.py [--backend dask] [--seconds 20] [--only scaling|coordinator]

Scaling is timed from the first result to the last, and for the whole run with its start-up.
The coordinator's cost is the CPU time of this process, which holds Dask's scheduler and writes
the results, for each task. A slow method's task takes the time that the schedule aims for.
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import simstudy
from simstudy.engine import computing, schedule

SLOW_METHOD = """
def slow_mean(x):
    values = x.tolist()
    for _ in range(20_000):
        total = 0.0
        for value in values:
            total += value
    return total / len(values)
"""
DATA = {"x": "draw(normal(), 20)"}


@contextmanager
def deliveries():
    """Note each report with the clock and this process's CPU time as it arrives."""
    noted, work_through = [], computing.work_through

    def noting(spans, backend, deliver, *rest):
        def note(reports):
            deliver(reports)
            noted.extend((time.perf_counter(), time.process_time(), r.seconds) for r in reports)

        work_through(spans, backend, note, *rest)

    with mock.patch.object(computing, "work_through", noting):
        yield noted


def timed(study, backend, jobs):
    with tempfile.TemporaryDirectory() as out, deliveries() as noted:
        began = time.perf_counter()
        simstudy.run(study, out=out, backend=backend, jobs=jobs, progress=False)
        return time.perf_counter() - began, noted


def sized(study, trial, seconds):
    """The study with enough replicates to keep one worker busy for so many seconds."""
    _, noted = timed(study | {"replicates": trial}, "threads", 1)
    return study | {"replicates": round(trial * seconds / sum(busy for *_, busy in noted))}


def scaling(study, backend):
    runs = [timed(study, backend, jobs) for jobs in (1, 2)]
    computing = [noted[-1][0] - noted[0][0] for _, noted in runs]
    print("| | one worker | two workers | ratio |\n|---|---|---|---|")
    for name, (one, two) in [("computing", computing), ("whole run", [s for s, _ in runs])]:
        print(f"| {name} | {one:.1f} s | {two:.1f} s | {one / two:.2f} |")


def task_costs(study, backend):
    """The mean seconds of a task for its worker, and for the coordinator."""
    _, noted = timed(study, backend, 1)
    tasks = len(noted) - 1
    return sum(busy for *_, busy in noted[1:]) / tasks, (noted[-1][1] - noted[0][1]) / tasks


def coordinator(slow, backend):
    # Tasks of one row come so fast that the coordinator's idling does not count as their cost.
    with mock.patch.object(schedule, "_SECONDS_AIMED", 0):
        _, handling = task_costs(slow | {"replicates": 400}, backend)
    quick = sized({"data": DATA, "methods": {"m": "t_test(x)"}}, 10**6, 2)
    costs = {
        "slow Python": (schedule._SECONDS_AIMED, handling),
        "t_test, n = 20": task_costs(quick, backend),
    }
    print("| method | task | coordinator | workers it could feed |\n|---|---|---|---|")
    for name, (work, cost) in costs.items():
        print(f"| {name} | {1000 * work:.0f} ms | {1000 * cost:.1f} ms | {work / cost:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="dask", choices=["dask", "processes"])
    parser.add_argument("--seconds", type=float, default=20, help="of work for one worker")
    parser.add_argument("--only", choices=["scaling", "coordinator"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "slow.py")).write_text(SLOW_METHOD)
        slow = {"python": str(file), "data": DATA, "methods": {"m": "slow_mean(x)"}}
        slow = sized(slow, 100, arguments.seconds)
        if arguments.only != "coordinator":
            scaling(slow, arguments.backend)
        if arguments.only != "scaling":
            coordinator(slow, arguments.backend)


if __name__ == "__main__":
    main()
