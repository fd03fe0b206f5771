"""The study that `simstudy new` writes."""

import json
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.study.schema import folder_name, json_schema

_SCHEMA_FILE = "simstudy.schema.json"
_STUDY = f"""\
# yaml-language-server: $schema={_SCHEMA_FILE}
description: Two tests of a shift between groups

seed: 1
replicates: 2000

# Factors are crossed, and each combination is a scenario.
grid:
  n: [10, 30]
  shift: [0, 0.5]
  noise:                # levels with labels; their values are expressions
    normal: normal()
    heavy: t(df=3)

# Drawn anew in each replicate. `simstudy functions` lists what expressions can call.
data:
  x: shift + draw(noise, n)
  y: draw(noise, n)

# What the methods estimate.
truth: shift

# Each method sees the same data, and gives a result, a number, or true or false.
methods:
  welch: t_test(x, y)
  yuen: t_test(x, y, trim=0.2)

measures: [rejection, bias, coverage]

# To call functions of your own, name their file, which lies beside this one:
# python: my_methods.py
"""


def write_starter(name: str) -> Path:
    """Write the study, and beside it the schema that lets editors complete and check keys."""
    path = Path(name)
    if path.suffix not in (".yaml", ".yml"):
        path = (Path("studies") if path.name == name else Path()) / f"{name}.yaml"
    try:
        folder_name(path.stem)
    except ValueError as error:
        raise InputError(f"{error}, not {name!r}") from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(_STUDY)
        path.with_name(_SCHEMA_FILE).write_text(json.dumps(json_schema(), indent=2) + "\n")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return path
