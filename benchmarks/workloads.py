"""Time whole runs of the workloads, each beside the peer that does the same work.

    python benchmarks/workloads.py [WORKLOAD...]

The two take turns, after one run that warms the kernel cache, and each run of ours has a fresh
output folder. The peers need Rscript with the packages that `peers/r_peer.R` calls, and MCPower,
which may lie in an environment of its own (`--mcpower PYTHON`).
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

WORKLOADS = Path(__file__).parent / "workloads"
PEERS = Path(__file__).parent / "peers"
NUMPY = [
    *("permutation", "power_curve", "bootstrap", "logistic"),
    *("wide_grid", "small_samples", "user_function", "ten_looks", "cross_validation"),
]
MCPOWER = ["linear", "binary", "cluster_trial", "random_slopes", "crossed", "cluster_binary"]
#: How many replicates R computes. Its time is that of its loop alone, scaled to ours.
R_REPLICATES = {
    "ragged_clusters": 200,
    "kenward_roger": 60,
    "maximal": 40,
    "many_clusters": 4,
    "repeated_measures": 300,
    "gee": 1000,
    "imputation": 40,
    "meta": 1500,
    "lasso": 200,
    "panel": 600,
    "r_function": 200_000,
}
# Raising glibc's thresholds nearly halves the time of this one peer.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "1000000000", "MALLOC_TRIM_THRESHOLD_": "1000000000"}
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


def peer_seconds(name, mcpower):
    if name in NUMPY:
        environment = ENVIRONMENT | (KEEP_MEMORY if name == "bootstrap" else {})
        return measure([sys.executable, str(PEERS / "numpy_peer.py"), name], env=environment)[0]
    if name in MCPOWER:
        return measure([mcpower, str(PEERS / "mcpower_peer.py"), name])[0]
    return r_seconds(name) if name in R_REPLICATES else undecorated_seconds(name)


def r_seconds(name):
    command = ["Rscript", PEERS / "r_peer.R", name, str(R_REPLICATES[name])]
    printed = subprocess.check_output(command, env=ENVIRONMENT, text=True)
    return float(re.search(r"in (\S+) ms", printed)[1]) / 1000 * replicates(name)


def undecorated_seconds(name, share=0.05):
    """The same study without `@simstudy.compiled`, along the line through two shorter runs."""
    with tempfile.TemporaryDirectory() as folder:
        source = (WORKLOADS / f"{name}.py").read_text()
        Path(folder, f"{name}.py").write_text(source.replace("@simstudy.compiled", ""))
        study = shutil.copy(WORKLOADS / f"{name}.yaml", folder)
        counts = 2, int(share * replicates(name))
        start, part = (run_ours(study, f"replicates={count}")[0] for count in counts)
    return start + (part - start) / share


def replicates(name):
    return yaml.safe_load((WORKLOADS / f"{name}.yaml").read_text())["replicates"]


def compare(name, mcpower, repeats):
    study = WORKLOADS / f"{name}.yaml"
    run_ours(study, "replicates=100")
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run_ours(study))
        theirs.append(peer_seconds(name, mcpower))
    seconds, memory = statistics.median(s for s, _ in ours), max(m for _, m in ours)
    peer = statistics.median(theirs)
    figures = f"{seconds:.2f} s | {memory:.0f} MB | {peer:.2f} s | {peer / seconds:.2f}"
    print(f"| {name} | {figures} |", flush=True)


def main():
    names = [*MCPOWER, *R_REPLICATES, "compiled_function", *NUMPY]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--mcpower", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--draws", action="store_true", help="time the data lines alone instead")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.draws:
        for name in arguments.workloads or names:
            print(f"| {name} | {draw_seconds(WORKLOADS / f'{name}.yaml'):.2f} s |")
        return
    print("| workload | simstudy | memory | peer | ratio |\n|---|---|---|---|---|")
    for name in arguments.workloads or names:
        compare(name, arguments.mcpower, arguments.repeats)


if __name__ == "__main__":
    main()
