"""From the long vectors of `program/returns.R` to each row's return, as Python's would be."""

import pickle
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, pairwise
from math import nan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simstudy.core.originals import Original
from simstudy.core.result import RESULT_FIELDS
from simstudy.providers.child.returns import Native, Pickled
from simstudy.providers.r.serialization import NA_INTEGER

Packed: TypeAlias = dict[str, Any]

#: R's and broom's names for the fields of a result.
_FIELD_NAMES = {"p.value": "p_value", "std.error": "se", "conf.low": "lower", "conf.high": "upper"}
_ALL_FIELD_NAMES = frozenset([*RESULT_FIELDS, *_FIELD_NAMES, "pvalue"])
_ROW_NUMBER = re.compile(r"0|[1-9]\d*(\.\d+)?")  # "12.1" is a row that was picked twice
_OBJECT = object()  # stands for a value that only R can read


@dataclass
class Unpacker:
    """Reads the returns of one reply. `packages` were loaded when they were made."""

    packages: tuple[str, ...]

    def values(self, packed: Packed) -> list[Any]:
        values: list[Any] = [None] * int(packed["count"][0])
        for group in packed["groups"]:
            for place, value in zip(group["places"].tolist(), self._group(group), strict=True):
                values[place] = value
        return values

    def _group(self, group: Packed) -> Iterable[Any]:
        (form,), count = group["form"], len(group["places"])
        if form in ("NULL", "complex"):
            return [None if form == "NULL" else 0j] * count
        if group["originals"] is None:
            return _atomic(form, group)
        contents = _pieces(group["originals"]["values"], group["originals"]["sizes"])
        originals = [Original(content, self.packages) for content in contents]
        readers: dict[str, Callable[[Packed], Iterable[Any]]] = {
            "object": lambda group: [_OBJECT] * count,
            "vector": lambda group: map(_as_vector, self.values(group["bare"])),
            "named": lambda group: map(_named, self.values(group["bare"]), _texts(group["names"])),
            "factor": self._factors,
            "matrix": self._matrices,
            "list": lambda group: map(_list, *self._entries(group)),
            "table": lambda group: map(_table, *self._entries(group), _texts(group["labels"])),
            "test": _tests,
        }
        classes = _texts(group["classes"]) if form == "object" else [["list"]] * count
        return map(_beside, readers[form](group), originals, classes)

    def _entries(self, group: Packed) -> tuple[list[Any], list[Any]]:
        return _pieces(self.values(group["parts"]), group["sizes"]), _texts(group["names"])

    def _factors(self, group: Packed) -> Iterable[Any]:
        for codes, levels in zip(self.values(group["bare"]), _texts(group["levels"]), strict=True):
            words = np.array([None, *levels], object)[np.nan_to_num(codes).astype(np.int64)]
            order = tuple(level for level in levels if level is not None)
            yield Native(words, levels=order)

    def _matrices(self, group: Packed) -> Iterable[Any]:
        shapes = group["shapes"]["values"].reshape(-1, 2).tolist()
        for value, (rows, columns) in zip(self.values(group["bare"]), shapes, strict=True):
            vector = _as_vector(value)
            yield replace(vector, value=vector.value.reshape(columns, rows).T)


def _beside(value: Any, original: Original, classes: list[str]) -> Any:
    if value is _OBJECT:
        return Pickled(pickle.dumps(original), classes[0], "R")
    if type(value) is Native:
        return replace(value, original=original)
    return Native(value, original)


def original_in(pickled: bytes) -> Original | None:
    """The R object of one row of an `Opaque`, which may be missing there."""
    original = pickle.loads(pickled)
    return original if isinstance(original, Original) else None


def _pieces(values: Any, sizes: NDArray[np.int32]) -> list[Any]:
    return [values[start:end] for start, end in pairwise(accumulate(sizes.tolist(), initial=0))]


def words_of(packed: Packed) -> list[str | None]:
    words = packed.get("words", [])
    return [words[code] for code in packed["values"].tolist()] if words else []


def _texts(packed: Packed) -> list[list[Any]]:
    return _pieces(words_of(packed), packed["sizes"])


def _atomic(form: str, group: Packed) -> list[Any]:
    """R has no single numbers, so a vector of one element is taken for one."""
    if form == "character":
        return [w[0] if len(w) == 1 else Native(np.array(w, object)) for w in _texts(group)]
    values = group["values"]
    if form == "double" and (group["sizes"] == 1).all():
        numbers: list[Any] = values.tolist()
        return numbers
    convert = {"double": _doubles, "integer": _integers, "logical": _logicals}[form]
    return list(map(convert, _pieces(values, group["sizes"])))


def _doubles(values: NDArray[Any]) -> Any:
    return values.item() if len(values) == 1 else values


def _integers(values: NDArray[Any]) -> Any:
    missing = values == NA_INTEGER
    return _doubles(np.where(missing, nan, values) if missing.any() else values.astype(np.int64))


def _logicals(values: NDArray[Any]) -> Any:
    if len(values) == 1:
        return nan if values[0] == NA_INTEGER else bool(values[0])
    return Native(np.where(values == NA_INTEGER, nan, values), is_truth=True)


def _bare(value: Any) -> Any:
    return value.value if type(value) is Native else value


def _as_vector(value: Any) -> Native:
    """An array even of one element, as a column is."""
    native = value if type(value) is Native else Native(value)
    inner = native.value
    if isinstance(inner, np.ndarray) or not (inner is None or np.isscalar(inner)):
        return native
    if type(inner) is bool:
        return replace(native, value=np.array([inner], float), is_truth=True)
    is_text = inner is None or type(inner) is str
    return replace(native, value=np.array([inner], object if is_text else None))


def _elements(value: Any) -> list[Any]:
    vector = _as_vector(value)
    elements: list[Any] = (
        list(vector.value) if type(vector.value) is list else vector.value.tolist()
    )
    return (
        [flag if flag != flag else bool(flag) for flag in elements] if vector.is_truth else elements
    )


def _are_keys(names: Sequence[str | None]) -> bool:
    return bool(names) and all(names) and len(set(names)) == len(names)


def _named(value: Any, names: list[str]) -> Any:
    """A named vector as a mapping, unless its names are an accident.

    `coef(fit)[2]` has one name, and `residuals(fit)` has row numbers.
    """
    is_accident = len(names) == 1 and names[0] not in _ALL_FIELD_NAMES
    if is_accident or not _are_keys(names) or all(map(_ROW_NUMBER.fullmatch, names)):
        return value
    return _mapping(names, _elements(value))


def _list(parts: list[Any], names: list[str]) -> Any:
    if not names:
        return [_single(part) for part in parts]
    return _mapping(names, parts) if _are_keys(names) else _OBJECT


def _single(part: Any) -> Any:
    return part.value if type(part) is Native and np.isscalar(part.value) else part


def _mapping(names: list[str], parts: list[Any]) -> dict[str, Any]:
    mapping = {}
    for name, part in zip(names, parts, strict=True):
        field = _FIELD_NAMES.get(name, name)
        is_field = name in _ALL_FIELD_NAMES and (field == name or field not in names)
        mapping[field if is_field else name] = _field(part) if is_field else _single(part)
    if type(converged := _bare(mapping.get("converged", True))) is dict:
        mapping["converged"] = all(flag == 1 for flag in converged.values())
    elif isinstance(converged, np.ndarray):
        mapping["converged"] = bool((converged == 1).all())
    return mapping


def _field(part: Any) -> Any:
    """A result's field is a number, even if R holds it as a 1 by 1 matrix or under a name."""
    inner = _bare(part)
    if type(inner) is dict and len(inner) == 1:
        return next(iter(inner.values()))
    if isinstance(inner, np.ndarray) and inner.shape == (1, 1):
        return inner.item()
    return _single(part)


def _table(columns: list[Any], names: list[str], labels: list[str]) -> Any:
    """A table of results gives a result for each term, and any other its columns."""
    if not _are_keys(names):
        return _OBJECT
    vectors = dict(zip(names, map(_as_column, columns), strict=True))
    is_flat = all(np.ndim(_bare(vector)) == 1 for vector in vectors.values())
    if _ALL_FIELD_NAMES.isdisjoint(names) or not is_flat:
        return vectors
    elements = {name: _elements(vector) for name, vector in vectors.items()}
    labels = [str(term) for term in elements.pop("term", labels)]
    rows = [_mapping(list(elements), list(row)) for row in zip(*elements.values(), strict=True)]
    if _are_keys(labels) and ("term" in names or not all(map(_ROW_NUMBER.fullmatch, labels))):
        return dict(zip(labels, rows, strict=True))
    return rows[0] if len(rows) == 1 and _ALL_FIELD_NAMES.issuperset(names) else vectors


def _as_column(column: Any) -> Any:
    if type(column) is Native and type(column.value) is dict:  # its elements have names
        return _as_vector(replace(column, value=np.array(list(column.value.values()))))
    return column if type(column) is Pickled else _as_vector(column)


def _tests(group: Packed) -> Iterable[dict[str, float]]:
    """The fields of R's class `htest`, of which each test has only some."""
    estimate, se, limits, statistic, parameter, p_value = map(_TestField, group["fields"].values())
    # Two means or proportions come with the interval of their difference.
    is_pair = (estimate.sizes == 2) & estimate.first_name_is("(mean|prop) .*")
    columns = [
        (estimate.at(0) - np.where(is_pair, estimate.at(1), 0), (estimate.sizes == 1) | is_pair),
        (se.at(0), se.sizes == 1),
        (limits.at(0), limits.sizes == 2),
        (limits.at(1), limits.sizes == 2),
        (statistic.at(0), statistic.sizes == 1),
        (parameter.at(0), (parameter.sizes == 1) & parameter.first_name_is("df")),
        (p_value.at(0), p_value.sizes == 1),
    ]
    numbers, given = (np.column_stack(side).tolist() for side in zip(*columns, strict=True))
    rows = zip(numbers, given, strict=True)
    return (dict(compress(zip(RESULT_FIELDS, row, strict=True), has)) for row, has in rows)


class _TestField:
    """One field's numbers in many tests. What it gives for a test with too few is meaningless."""

    def __init__(self, packed: Packed) -> None:
        self.sizes = packed["sizes"]
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._values = np.append(packed["values"], nan)
        self._names = packed["names"]

    def at(self, place: int) -> NDArray[Any]:
        return np.asarray(np.take(self._values, self._starts + place, mode="clip"))

    def first_name_is(self, pattern: str) -> NDArray[Any]:
        fits = np.array([bool(re.fullmatch(pattern, word or "")) for word in self._names["words"]])
        flags = np.append(fits[self._names["values"]], False).astype(bool)
        return np.asarray(np.take(flags, self._starts, mode="clip"))
