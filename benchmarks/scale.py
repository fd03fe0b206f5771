"""Measure what tracking costs at scale: memory, listing and checkpoints.

python -m benchmarks.scale [--rows 100000000] [--runs 1000] [--in FOLDER]

At full size the two runs take several gigabytes of disk. The exit status is 1 if a limit is passed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import simstudy
from simstudy.store.writer import PartWriter

SCENARIOS, METHODS = 50, 2
STUDY = {
    "name": "large",
    "grid": {"shift": list(range(SCENARIOS))},
    "data": {"x": "shift + draw(normal(), 5)"},
    "truth": "shift",
    "methods": {"average": "mean(x)", "middle": "median(x)"},
    "measures": ["bias", "rmse"],
}
RESAMPLING = {
    "data": {"x": "shift + draw(normal(), 20)"},
    "truth": "shift",
    "methods": {"percentile": 'bootstrap(mean(x), resamples=999, interval="percentile")'},
    "measures": ["coverage"],
}


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None


def command(folder: Path, *words: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command."""
    began = time.perf_counter()
    program = [sys.executable, "-m", "simstudy", *words]
    with subprocess.Popen(program, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"simstudy {' '.join(words)} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - began, peak / 1e9


def large_run(folder: Path, rows: int) -> Iterator[Figure]:
    replicates = rows // (SCENARIOS * METHODS)
    (folder / "large.yaml").write_text(json.dumps(STUDY | {"replicates": replicates}))
    command(folder, "run", "large.yaml", "replicates=10", "name=compiling")
    steps = {
        f"write {rows:,} rows": ["run", "large.yaml"],
        "reuse half, compute half": ["run", "large.yaml", "methods.middle=trimmed_mean(x, 0.2)"],
        "summarise anew": ["summary", "large", "--measure", "mae", "--measure", "median"],
        "compare": ["compare", "large~1", "large"],
    }
    for name, words in steps.items():
        seconds, gigabytes = command(folder, *words)
        yield Figure(f"{name}: time", seconds, "s")
        yield Figure(f"{name}: memory", gigabytes, "GB", 1)


def listing(folder: Path, runs: int) -> Iterator[Figure]:
    """Listing reads only records and tags, so copies of one run's serve."""
    real = simstudy.run("estimators", "replicates=10", out=folder / "one")
    for number in range(runs):
        copy = folder / "many" / f"study{number % 20}" / f"{real.id}{number}"
        copy.mkdir(parents=True)
        (copy / "run.json").write_text(json.dumps(real.record | {"id": copy.name}, indent=2))
        (copy / "labels.json").write_text(json.dumps({"tags": [f"t{number}"], "notes": []}))
    seconds = min(command(folder, "runs", "--out", "many")[0] for _ in range(3))
    yield Figure(f"list {runs:,} runs", seconds, "s", 1)


def checkpoints(folder: Path, rows: int) -> Iterator[Figure]:
    """The processor time of all saving, as a share of the run's, in grids of equal work."""
    flush, spent = PartWriter.flush, []

    def timed(writer: PartWriter) -> None:
        began = time.thread_time()
        flush(writer)
        spent.append(time.thread_time() - began)

    simstudy.run(RESAMPLING | {"grid": {"shift": [0]}, "replicates": 10}, out=folder / "compiling")
    for scenarios in (10, 100, 1000):
        study = {"grid": {"shift": list(range(scenarios))}, "replicates": -(-rows // scenarios)}
        spent.clear()
        began = time.process_time()
        with patch.object(PartWriter, "flush", timed):
            simstudy.run(
                RESAMPLING | study, out=folder / "checkpoints", fresh=True, backend="threads"
            )
        share = 100 * sum(spent) / (time.process_time() - began)
        yield Figure(f"checkpoints of a bootstrap study, {scenarios:,} scenarios", share, "%", 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--in", dest="parent", help="Where the temporary runs go.")
    arguments, passed = parser.parse_args(), True
    with tempfile.TemporaryDirectory(dir=arguments.parent) as name:
        folder, rows = Path(name), arguments.rows
        parts = large_run(folder, rows), listing(folder, arguments.runs)
        for figure in (f for part in (*parts, checkpoints(folder, rows // 200)) for f in part):
            within = figure.limit is None or figure.value < figure.limit
            limit = f"{'under' if within else 'OVER'} {figure.limit}" * (figure.limit is not None)
            print(f"{figure.name:52}{figure.value:8.2f} {figure.unit:3}{limit}", flush=True)
            passed &= within
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
