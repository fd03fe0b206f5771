"""The rows of `cases`, from a file or a DataFrame."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_CASE_CELLS
from simstudy.study.override_syntax import parse_value
from simstudy.study.plain import Config
from simstudy.tables.load import columns_of, load_frame

if TYPE_CHECKING:
    import pandas as pd


def case_rows(source: "Path | pd.DataFrame") -> list[Config]:
    """The rows as they would be written in the study, which is how a run stores them."""
    frame = load_frame(source)
    if frame.size > MAX_CASE_CELLS:
        raise InputError(f"the table is past the limit of {MAX_CASE_CELLS:,} cells")
    columns = {name: _levels(column) for name, column in columns_of(frame).items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _levels(column: Batch) -> list[Any]:
    """An empty cell is `None`, and text in brackets is a list."""
    words = [parse_value(word) if word.startswith("[") else word for word in column.levels]
    level_of: Any = {
        Kind.TEXT: lambda code: words[int(code)],
        Kind.TRUTH: bool,
        Kind.WHOLE: int,
        Kind.NUMBER: float,
    }[column.kind]
    return [None if math.isnan(cell) else level_of(cell) for cell in column.data[0].tolist()]
