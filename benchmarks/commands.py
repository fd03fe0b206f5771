"""Time every command, and its Python verb, on a small run and on two huge ones.

    python -m benchmarks.commands

A command's time is that of its whole process. A verb's is that of its second call.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import simstudy
from benchmarks.workloads import ENVIRONMENT, measure

STUDY = {
    "data": {"x": "mu + draw(normal(), n)"},
    "truth": "mu",
    "methods": {"t": "t_test(x)", "median": "median(x)"},
    "measures": ["rejection", "bias"],
}
SIZES = {
    "small": {"replicates": 1000, "grid": {"n": [10, 20], "mu": [0, 0.5]}},
    "long": {"replicates": 500_000, "grid": {"n": [10, 20], "mu": "linspace(0, 1, 5)"}},
    "wide": {"replicates": 100, "grid": {"n": "range(10, 110)", "mu": "linspace(0, 1, 200)"}},
}
FIRST_RUNS = ["estimators", "morris2019", "trial_dropout", "few_clusters", "hussey_hughes2007"]
ONE_SCENARIO = "n == 10 and mu == 0"
#: Each command's words and its verb. {} stands for the study's name.
STEPS = {
    "run --fresh {}.yaml": lambda name: simstudy.run(f"{name}.yaml", fresh=True, progress=False),
    "run {}.yaml": lambda name: simstudy.run(f"{name}.yaml", progress=False),
    "plan {}.yaml": lambda name: simstudy.plan(f"{name}.yaml"),
    "summary {}": lambda name: simstudy.load(name).summary,
    "compare {}~1 {}": lambda name: simstudy.compare(f"{name}~1", name),
    "history {} --limit 1": lambda name: simstudy.history(name, limit=1),
    "effects {}": simstudy.effects,
    "check {} reference.csv": lambda name: simstudy.check(name, "reference.csv"),
    "verify {}": simstudy.verify,
    "replay {} --where WHERE": lambda name: simstudy.replay(name, ONE_SCENARIO),
    "plot {} --to plot.png": lambda name: simstudy.load(name).plot().savefig("plot.png"),
    "report {} --to report.html": lambda name: simstudy.load(name).report("report.html"),
    "paper {}": lambda name: simstudy.paper(name, "paper"),
    "runs": lambda name: simstudy.runs(),
}


def command_seconds(*words, **options):
    return measure(
        [sys.executable, "-m", "simstudy", *words], stderr=subprocess.DEVNULL, **options
    )[0]


def step_seconds(command, verb, name):
    verb(name)
    began = time.perf_counter()
    verb(name)
    in_python = time.perf_counter() - began
    words = [ONE_SCENARIO if word == "WHERE" else word.format(name) for word in command.split()]
    return f"{command_seconds(*words):.2f} / {in_python:.2f}"


def start_up():
    def median(time_once):
        return statistics.median(time_once() for _ in range(5))

    def first_run(study):
        with tempfile.TemporaryDirectory() as cache:
            return command_seconds(
                "run", study, "replicates=100", env=ENVIRONMENT | {"NUMBA_CACHE_DIR": cache}
            )

    imports = median(lambda: measure([sys.executable, "-c", "import scipy.stats, pandas"])[0])
    small = median(lambda: command_seconds("run", "estimators", "--fresh"))
    print(f"--help: {median(lambda: command_seconds('--help')):.2f} s")
    print(f"run estimators: {small:.2f} s, {small / imports:.2f} times importing SciPy and pandas")
    for study in FIRST_RUNS:
        print(f"run {study} with nothing compiled: {first_run(study):.1f} s")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start_up()
        Path("reference.csv").write_text("n,mu,method,measure,value\n10,0,t,rejection,0.050\n")
        for name, size in SIZES.items():
            Path(f"{name}.yaml").write_text(json.dumps(STUDY | size))
        print(f"\n| seconds: command / verb | {' | '.join(SIZES)} |\n|---|---|---|---|")
        for command, verb in STEPS.items():
            cells = " | ".join(step_seconds(command, verb, name) for name in SIZES)
            print(f"| `{command.partition(' {}')[0]}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
