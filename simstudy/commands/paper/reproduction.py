"""The folder that makes a paper's figures and tables again."""

import json
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl

from simstudy.commands.paper.requirements import own_wheel, pins
from simstudy.commands.solve.solution import is_solution
from simstudy.core.run_files import RECORD_FILE, SOLUTION_FILE, STUDY_FILE
from simstudy.engine.provenance import packages
from simstudy.render.summary.text import summary_text
from simstudy.store.folder import StoredRun
from simstudy.store.snapshot import stored_snapshot
from simstudy.study.yaml_text import dump_study

_NEED_NO_EXTRA = (".csv", ".tsv", ".txt", ".parquet")
_README = """\
# Making the figures and tables again

    python make.py

This makes a virtual environment in `.venv`, installs `requirements.txt`, runs `study/study.yaml`
from its seed, and writes the figures and tables to `remade/`. It then holds the results against
`summary.csv`, and exits with status 1 if any differ. If it is stopped, the same command goes on.
`python make.py --here` uses the packages that you have.

The results were made with Python {python}. Use that version if you can.
"""


def reproduction_files(run: StoredRun) -> tuple[dict[str, bytes], list[str]]:
    """Each file by its path, and what the folder cannot supply."""
    study = stored_snapshot(run) | {STUDY_FILE: dump_study(run.config).encode()}
    if run.record.get("works_in_folder"):  # so that the code finds its files by relative paths
        study[RECORD_FILE] = json.dumps({"works_in_folder": True}).encode()
    recorded = run.record["packages"]
    versions = {n: v for n, v in recorded.items() if n != "python" and not {" ", ":"} & set(n)}
    datasets = [place for place in study if place.startswith("datasets/")]
    extra = "" if all(place.endswith(_NEED_NO_EXTRA) for place in datasets) else "datasets"
    (wheel, content), (indexed, others) = own_wheel(), pins(versions, extra)
    cautions = list(_cautions(run, others))
    readme = "\n".join([_README.format(python=recorded["python"]), *(f"- {c}" for c in cautions)])
    texts = {
        "README.md": readme.rstrip() + "\n",
        "requirements.txt": "\n".join([f"./{wheel}", *indexed, ""]),
        "summary.csv": summary_text(run, "csv"),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {wheel: content, "make.py": Path(__file__).with_name("make.py").read_bytes()}
    if is_solution(run):
        files[SOLUTION_FILE] = (run.folder / SOLUTION_FILE).read_bytes()
    if not (style := Path(mpl.matplotlib_fname())).is_relative_to(mpl.get_data_path()):
        files["matplotlibrc"] = style.read_bytes()
    return files | {f"study/{place}": own for place, own in study.items()}, cautions


def _cautions(run: StoredRun, unindexed: list[str]) -> Iterator[str]:
    recorded = run.record["packages"]
    if recorded.get("simstudy source") != packages()["simstudy source"]:
        yield "simstudy has changed since this run, so the numbers that are made again may differ."
    if is_solution(run):
        yield (
            "make.py runs and checks the scenarios near the answers of solve. It takes the answers "
            f"from {SOLUTION_FILE}, and does not repeat the search."
        )
    if unindexed:
        yield f"Install these by hand, as they came from no package index: {', '.join(unindexed)}."
    if of_r := [f"{name[2:]} {version}" for name, version in recorded.items() if name[:2] == "r:"]:
        yield f"Install R and its packages by hand: {', '.join(of_r)}."
    languages = [run.record.get(key, {}) for key in ("python", "r")]
    if any(own.get("untracked") for own in languages) or "depends" in run.config:
        yield "Any program that the study's code starts must be installed by hand."
    inputs = {label: found for own in languages for label, found in own.get("inputs", {}).items()}
    variables = [f["name"] for f in inputs.values() if f["kind"] == "environment" and f["digest"]]
    if variables:
        yield f"Set the environment variables that the code read: {', '.join(variables)}."
