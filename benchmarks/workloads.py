"""Time whole runs of the workloads, beside a peer that does the same work.

    python benchmarks/workloads.py --peer 'python numpy_peer.py {}' [WORKLOAD...]

The peer's command gets the workload's name in place of {}. The two take turns, after one run
that warms the kernel cache, and each run of ours has a fresh output folder.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOADS = Path(__file__).parent / "workloads"
# The first two pin OpenBLAS to a slow kernel, which would flatter us. The last would leave a
# checkout, unlike any installed package, to compile its Python in every run.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
}


def measure(command, **options):
    """The wall seconds of a command, and the peak megabytes of its largest process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, **{"env": ENVIRONMENT} | options, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def run_ours(study, *overrides):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "simstudy", "run", str(study), *overrides]
        return measure([*command, "--out", out])


def draw_seconds(study):
    """The wall seconds that the `data` lines alone would take, shared between the cores."""
    from simstudy.engine.pace import VALUES_IN_BATCH
    from simstudy.engine.prepare import prepare
    from simstudy.engine.spans import Backlog

    with prepare(study) as prepared:
        backlog, began = Backlog(prepared.spans()), time.perf_counter()
        while backlog:
            span = backlog.take_rows(VALUES_IN_BATCH // backlog.spans[0].footprint)
            scope = prepared.worker.scope(span)
            for name in prepared.design.study.data:
                scope.lookup(name)
        return (time.perf_counter() - began) / os.cpu_count()


def compare(name, peer, repeats):
    study = WORKLOADS / f"{name}.yaml"
    run_ours(study, "replicates=100")
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run_ours(study))
        if peer:
            theirs.append(measure(shlex.split(peer.format(name)))[0])
    seconds, memory = statistics.median(s for s, _ in ours), max(m for _, m in ours)
    peer_seconds = statistics.median(theirs or [float("nan")])
    ratio = peer_seconds / seconds
    print(f"| {name} | {seconds:.2f} s | {memory:.0f} MB | {peer_seconds:.2f} s | {ratio:.2f} |")
    return ratio


def main():
    names = sorted(path.stem for path in WORKLOADS.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--peer")
    parser.add_argument("--draws", action="store_true", help="time the data lines alone instead")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.draws:
        for name in arguments.workloads or names:
            print(f"| {name} | {draw_seconds(WORKLOADS / f'{name}.yaml'):.2f} s |")
        return
    print("| workload | simstudy | memory | peer | ratio |\n|---|---|---|---|---|")
    ratios = {
        name: compare(name, arguments.peer, arguments.repeats)
        for name in arguments.workloads or names
    }
    if arguments.peer and (built_in := [r for n, r in ratios.items() if n != "user_function"]):
        print(f"Geometric mean without user_function: {statistics.geometric_mean(built_in):.2f}")


if __name__ == "__main__":
    main()
