"""Kill runs at random moments, resume them, and demand the results of an unbroken run.

python -m benchmarks.faults [--kills 50] [--seed 0]
"""

import argparse
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

import simstudy

STUDY = """
python: slow.py
replicates: 150
grid: {n: [4, 12], shift: [0, 1]}
data: {x: "shift + draw(normal(), n)"}
truth: shift
methods:
  t: t_test(x)
  few: t_test(x[x > 0])
  slow: slow(x)
"""
SLOW = """
import time

def slow(x, rng):
    time.sleep(0.003)
    if x[0] > 2:
        raise ValueError("too large")
    return {"first": x[0] + rng.normal(), "last": x[-1]}
"""
# The command, but saving and joining parts so often that many kills land inside a write.
PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
from simstudy.store import writer
writer.SECONDS_UNSAVED, writer._SMALL_PARTS_TO_JOIN = 0.0, 3
from simstudy.commands.main import main
print(flush=True)
main()
"""
WINDOWS = sys.platform == "win32"  # where SIGTERM kills outright, with exit status 1
SIGNALS = (signal.SIGTERM,) if WINDOWS else (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
SHARE_IN_START_UP = 0.2


@dataclass
class Outcome:
    signals: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    amid_results: int = 0  # kills that left a run with some of its results

    @property
    def kills(self) -> int:
        return self.signals.total()


def survive_kills(folder: Path, kills: int, seed: int) -> Outcome:
    (folder / "study.yaml").write_text(STUDY)
    (folder / "slow.py").write_text(SLOW)
    unbroken = simstudy.run(folder / "study.yaml", out=folder / "unbroken", jobs=2)
    chance, signals, outcome = random.Random(seed), itertools.cycle(SIGNALS), Outcome()
    while outcome.kills < kills:
        out = folder / f"outputs{outcome.runs}"
        while not _is_complete(out):
            number = next(signals) if outcome.kills < kills else None
            if _attempt(folder, out, number, chance) and not _is_complete(out):
                outcome.signals[signal.Signals(number).name] += 1
                outcome.amid_results += _is_readable(out)
        _check_same(out, unbroken)
        outcome.runs += 1
    return outcome


def _attempt(folder: Path, out: Path, number: int | None, chance: random.Random) -> bool:
    """Run the command, and tell whether the signal came before its end."""
    words = [sys.executable, "-c", PROGRAM, "run", "study.yaml", "--out", str(out), "--jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    before = _parts(out)
    with subprocess.Popen(words, cwd=folder, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        if number is not None:
            early = chance.random() < SHARE_IN_START_UP
            while not early and process.poll() is None and _parts(out) == before:
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.4))
        if signalled := number is not None and process.poll() is None:
            process.send_signal(number) if WINDOWS else os.killpg(process.pid, number)
        errors = process.communicate(timeout=120)[1]
    allowed = (0, 1 if WINDOWS else -number, 128 + number) if signalled else (0,)
    assert process.returncode in allowed, f"exit status {process.returncode}:\n{errors}"
    return signalled


def _parts(out: Path) -> set[Path]:
    return set(out.glob("*/*/replicates/part-*"))


def _is_complete(out: Path) -> bool:
    return "complete" in set(simstudy.runs(out=out).status)


def _is_readable(out: Path) -> bool:
    return bool(_parts(out)) and len(simstudy.load("study", out=out).summary) > 0


def _check_same(out: Path, unbroken: "simstudy.Run") -> None:
    (folder,) = simstudy.runs(out=out).folder
    run, expected = simstudy.load(folder), unbroken.replicates()
    pd.testing.assert_frame_equal(run.replicates(), expected, check_exact=True)
    pd.testing.assert_frame_equal(run.summary, unbroken.summary, check_exact=True)
    assert pd.read_parquet(run.folder / "replicates").shape == expected.shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = survive_kills(Path(folder), arguments.kills, arguments.seed)
    print(f"{outcome.kills} kills {dict(outcome.signals)}, {outcome.amid_results} amid results.")
    print(f"All {outcome.runs} runs ended with the results of an unbroken run.")


if __name__ == "__main__":
    main()
