"""The CPU time of whole runs with many targets or methods, which should grow in proportion.

python benchmarks/width.py [--replicates 100] [--targets 1000 10000] [--methods 200 2000]
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import simstudy
from simstudy.render.summary.text import print_finished, print_summary

MANY_KEYS = """
def many(x, count):
    return {f"t{i}": x[0] + i for i in range(count)}
"""


def with_targets(count, folder):
    (file := Path(folder, "many.py")).write_text(MANY_KEYS)
    return {"python": str(file), "methods": {"m": f"many(x, {count})"}}


def with_methods(count, _folder):
    return {"methods": {f"m{i}": f"x[0] + {i}" for i in range(count)}}


def cpu_seconds(action):
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        result = action()
    return time.process_time() - began, result


def steps(make, count, replicates):
    """The seconds to run and print, to print the whole summary, and to reuse the run."""
    with tempfile.TemporaryDirectory() as folder:
        study = {"replicates": replicates, "truth": 0, "data": {"x": "draw(normal(), 3)"}}
        study |= make(count, folder)

        def run():
            print_finished(made := simstudy.run(study, out=folder, progress=False), "table")
            return made

        first, made = cpu_seconds(run)
        summary, _ = cpu_seconds(lambda: print_summary(simstudy.load(made.folder), "table"))
        return first, summary, cpu_seconds(run)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--targets", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--methods", type=int, nargs="*", default=[200, 2000])
    arguments = parser.parse_args()
    steps(with_methods, 2, 10)  # to load the libraries
    print("| | run | summary | run again |\n|---|---|---|---|")
    for name, make in (("targets", with_targets), ("methods", with_methods)):
        for count in getattr(arguments, name):
            seconds = " | ".join(f"{s:.1f} s" for s in steps(make, count, arguments.replicates))
            print(f"| {count:,} {name} | {seconds} |", flush=True)


if __name__ == "__main__":
    main()
