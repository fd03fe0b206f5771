"""The files of other programs, each read by its library."""

import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.core.batch import ValueLabel
from simstudy.core.errors import InputError
from simstudy.tables.column import TEXT_MARK
from simstudy.tables.csv import ROW_NAMES, text_table
from simstudy.tables.records import Records
from simstudy.tables.spelling import MISSING, QUOTE_MARK


def read_file(path: Path) -> pd.DataFrame | None:
    """The table in a file, or `None` if its name is of none of these formats."""
    if (suffix := ".parquet" if path.is_dir() else path.suffix.lower()) not in _FORMATS:
        return None
    name, read = _FORMATS[suffix]
    try:
        frame = read(path)
    except ModuleNotFoundError as error:
        raise missing_extra(f"{suffix} files") from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"cannot be read as {name}: {error}") from error
    if frame.empty:
        raise InputError("there are no rows")
    return frame


def missing_extra(what: str) -> InputError:
    return InputError(
        f"{what} need the optional extra `datasets`: pip install 'simstudy[datasets]'"
    )


def _with_value_labels(column: "pd.Series[Any]", labels: Mapping[Any, str]) -> "pd.Series[Any]":
    """A factor in the order of its codes if every value has a label, and else the codes."""
    positions, values = pd.factorize(column, sort=True)
    words = [str(labels.get(value, "")).strip() for value in values]
    if not words or not all(words):
        return column
    if len(set(words)) < len(words):
        shown = (value if isinstance(value, str) else f"{value:.15g}" for value in values)
        words = [f"{word} ({value})" for word, value in zip(words, shown, strict=True)]
    if not isinstance(values[0], str):
        words = list(map(ValueLabel, words, values))
    levels = pd.Index(words, dtype="object")  # as text, they would lose their codes
    return pd.Series(pd.Categorical.from_codes(positions, levels), column.index)


def _by_readstat(function: str, path: Path) -> pd.DataFrame:
    """Stata, SPSS and SAS. Their missing-value codes and empty texts are missing."""
    import pyreadstat

    read: tuple[pd.DataFrame, Any] = getattr(pyreadstat, function)(str(path))
    frame, about = read
    for name, stored in about.readstat_variable_types.items():
        column = frame[name]
        if stored == "string":
            column = column.mask(column == "")
        elif stored == "float" and column.dtype == np.float64:
            column = column.astype(np.float32)
        frame[name] = _with_value_labels(column, about.variable_value_labels.get(name, {}))
    return frame


def _from_workbook(path: Path) -> pd.DataFrame:
    """The first visible sheet that is not empty, laid out as a CSV file may be."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        rows = next(filter(None, (s.to_python(skip_empty_area=False) for s in sheets)), [[""]])
    left = next((at for at in range(len(rows[0])) if any(row[at] != "" for row in rows)), 0)
    columns = (_cells_of(column) for column in zip(*(row[left:] for row in rows), strict=True))
    cells = pa.array([cell for row in zip(*columns, strict=True) for cell in row], pa.string())
    sizes = np.full(len(rows), len(rows[0]) - left)
    records = Records(cells, sizes, np.arange(len(rows)) + 1, "," if sizes[0] > 1 else "", [])
    return text_table(path, iter([records])).into_frame()


def _cells_of(column: Iterable[Any]) -> list[str]:
    """A workbook's column as CSV cells. If it is marked as text, only an empty cell is missing."""
    cells = list(map(_printed, column))
    if any(cell.endswith(TEXT_MARK) for cell in cells):
        return [f"{cell}{QUOTE_MARK}" if cell and cell in MISSING else cell for cell in cells]
    return cells


def _printed(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", str(cell).strip())


def _from_r(function: str, path: Path) -> pd.DataFrame:
    """The one data frame in a file that R saved."""
    import rdata

    classes = rdata.conversion.DEFAULT_CLASS_MAP | _R_CLASSES
    # It warns of each class that it does not know, such as tbl_df, and gives the values under it.
    with warnings.catch_warnings(action="ignore"):
        saved = getattr(rdata, function)(path, constructor_dict=classes, default_encoding="utf-8")
    objects = saved if function == "read_rda" else {"": saved}
    frames = {str(name): x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
    if len(frames) != 1:
        held = f"the data frames {', '.join(frames)}" if frames else "no data frame"
        raise InputError(f"it holds {held}. Save one with saveRDS(as.data.frame(x), 'x.rds')")
    (frame,) = frames.values()
    is_named = not pd.api.types.is_integer_dtype(frame.index) and ROW_NAMES not in frame
    return frame.rename_axis(ROW_NAMES).reset_index() if is_named else frame.reset_index(drop=True)


def _r_labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that R's haven read from Stata or SPSS."""
    column = pd.Series(values)
    column = column.mask(column.isin(np.asarray(attributes.get("na_values", []))))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    if (labels := attributes.get("labels")) is None:
        return column.array
    names = {code: name for name, code in labels.to_series().items()}
    return _with_value_labels(column, names).array


def _r_times(unit: Any, values: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(pd.Series(values, dtype=float), unit=unit).array


def _r_long_integers(values: Any, attributes: Mapping[str, Any]) -> Any:
    """bit64, which data.table uses, keeps their bits in doubles. The least one is missing."""
    integers = np.asarray(values, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


_R_CLASSES = {
    "integer64": _r_long_integers,
    "haven_labelled": _r_labelled,
    "Date": partial(_r_times, "D"),
    "POSIXct": partial(_r_times, "s"),
}
_FORMATS: dict[str, tuple[str, Callable[[Path], pd.DataFrame]]] = {
    **dict.fromkeys([".parquet", ".pq"], ("Parquet", pd.read_parquet)),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], ("a workbook", _from_workbook)),
    ".dta": ("a Stata file", partial(_by_readstat, "read_dta")),
    **dict.fromkeys([".sav", ".zsav"], ("an SPSS file", partial(_by_readstat, "read_sav"))),
    ".por": ("an SPSS file", partial(_by_readstat, "read_por")),
    ".sas7bdat": ("a SAS file", partial(_by_readstat, "read_sas7bdat")),
    ".xpt": ("a SAS file", partial(_by_readstat, "read_xport")),
    ".rds": ("an R file", partial(_from_r, "read_rds")),
    **dict.fromkeys([".rda", ".rdata"], ("an R file", partial(_from_r, "read_rda"))),
}
SUFFIXES = (*_FORMATS, ".csv", ".tsv", ".txt", ".gz")
