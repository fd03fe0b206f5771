"""Make the paper's figures and tables again, in the folder `remade`, and check their numbers."""

import argparse
import csv
import io
import math
import os
import shutil
import subprocess
import sys
import venv
import warnings
from itertools import zip_longest
from pathlib import Path

HERE = Path(__file__).resolve().parent


def in_new_environment() -> int:
    venv.create(".venv", with_pip=True)
    python = str(HERE / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "python")
    install = [python, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt"]
    return subprocess.call(install) or subprocess.call([python, "-E", "make.py", "--here"])


def remake() -> int:
    import simstudy

    run = simstudy.run("study/study.yaml")
    if Path("solution.json").exists():
        shutil.copy("solution.json", run.folder)
    with warnings.catch_warnings(action="ignore"):  # they are for the author
        simstudy.paper(run, "remade", force=True)
    texts = Path("summary.csv").read_text("utf-8"), run.table("csv")
    then, now = (list(csv.reader(io.StringIO(text))) for text in texts)
    differing = sum(not _agree(old or [], new or []) for old, new in zip_longest(then, now))
    print(f"The figures and tables are in {HERE / 'remade'}.")
    print(f"{differing} of the {len(then) - 1} rows of summary.csv differ from the new results.")
    return 1 if differing else 0


def _agree(old: list[str], new: list[str]) -> bool:
    """Another processor may round differently."""
    try:
        return all(
            a == b or math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=1e-13)
            for a, b in zip(old, new, strict=True)
        )
    except ValueError:
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--here", action="store_true", help="use this Python, and install nothing")
    os.chdir(HERE)
    sys.exit(remake() if parser.parse_args().here else in_new_environment())
