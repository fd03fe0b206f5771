"""The user's own measures, whose Monte Carlo error comes from a bootstrap of the replicates."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError, Problems
from simstudy.core.registry import Function
from simstudy.core.result import EVENT
from simstudy.core.values import VOID, noun_of
from simstudy.language.signature import signature_of
from simstudy.language.standalone import evaluate
from simstudy.measures.measure import Measure
from simstudy.measures.moments import Smooth, sum_of_squares
from simstudy.measures.registry import MEASURES
from simstudy.measures.sample import Sample

RESAMPLES = 200
NEEDS_CODE = (
    "is computed only as a run ends, for the study's own measures and rule on failures. "
    "Run the study with what you need, which reuses the replicates"
)
_FEWEST_WITH_VALUE = 190  # with fewer, those that are left would understate the error
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Bootstrapped(Smooth):
    """`deviations` are those of the resamples' values from their mean."""

    deviations: Floats
    replicates: int

    def influence(self) -> Floats:
        """A term for each resample in place of each replicate, scaled to give the same SE.

        Cells with as many replicates are resampled alike, so these terms covary as their values do.
        """
        terms = np.zeros((len(self.value), self.replicates))
        for start in range(0, RESAMPLES if self.replicates else 0, max(self.replicates, 1)):
            some = self.deviations[:, start : start + self.replicates]
            terms[:, : some.shape[1]] += some
        own = sum_of_squares(terms.copy())
        return terms * np.sqrt(self.squares / np.where(own > 0, own, 1.0))


@dataclass(frozen=True)
class UserFormula:
    """A function of a cell's replicates. Read from a stored run, it has no `function`."""

    parameters: tuple[str, ...]
    function: Function | None = field(default=None, compare=False)

    def __call__(self, sample: Sample, *, stored: Floats | None = None) -> Bootstrapped:
        values = self.resampled(sample)[0] if stored is None else stored
        value, resampled, used = values[:, :1], values[:, 1:], sample.used
        known = np.isfinite(resampled)
        count = known.sum(axis=1, keepdims=True)
        deviations = np.where(known, resampled - value, 0.0)
        deviations -= known * deviations.sum(axis=1, keepdims=True) / count
        variance = sum_of_squares(deviations.copy()) / (count - 1)
        squares = np.where(count >= _FEWEST_WITH_VALUE, variance * used * (used - 1), np.nan)
        return Bootstrapped(value, used, squares, -np.inf, deviations, sample.left_out.shape[1])

    def resampled(self, sample: Sample) -> tuple[Floats, list[str]]:
        """For each cell, the value and then that of each resample. And the errors that it gave."""
        if self.function is None:
            raise InputError(f"a measure of your own {NEEDS_CODE}")
        shape, errors = sample.left_out.shape, dict[str, None]()
        columns = {
            name: np.broadcast_to(sample.truth if name == "truth" else sample[name], shape)
            for name in self.parameters
        }
        values = np.full((shape[0], 1 + RESAMPLES), np.nan)
        for cell in np.flatnonzero(sample.used):
            own, done = {name: column[cell] for name, column in columns.items()}, 0
            for picks in _picks(shape[1]):
                found, error = _apply(self.function, own, picks, ~sample.left_out[cell])
                values[cell, done : done + len(found)], done = found, done + len(found)
                if error is not None:
                    errors[error] = None
                if np.isnan(values[cell, 0]):
                    break
        return values, list(errors)


def user_measure(
    name: str,
    fields: Sequence[str],
    needs_truth: bool,
    summary: str,
    function: Function | None = None,
) -> Measure:
    formula = UserFormula((*fields, "truth") if needs_truth else tuple(fields), function)
    return Measure(name, name, name, formula, tuple(fields), needs_truth, summary=summary)


def user_measures(catalogue: Catalogue, problems: Problems) -> dict[str, Measure]:
    """The measures that a study's code marks, by name. A parameter's default is kept."""
    measures = {}
    for name, function in catalogue.measures.items():
        declared = signature_of(function).public.parameters.values()
        named = [p for p in declared if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        parameters = [p.name for p in named if p.default is p.empty]
        fields = [parameter for parameter in parameters if parameter != "truth"]
        if name in MEASURES:
            problems.add(function.provider, f"{name} is a built-in measure. Rename your function")
        elif not fields:
            needs = "a parameter that names a result field, such as estimate or p_value"
            problems.add(function.provider, f"the measure {name} needs {needs}")
        else:
            summary = (inspect.getdoc(function.implementation) or "").partition("\n\n")[0]
            measures[name] = user_measure(name, fields, "truth" in parameters, summary, function)
    return measures


def _picks(replicates: int) -> Iterator[Ints]:
    """All replicates in order, and then the resamples some at a time. They depend on the count."""
    bits = np.random.SFC64(0)  # its raw words are the same in every version of NumPy
    step = max(1, _VALUES_AT_ONCE // replicates)
    yield np.arange(replicates)[np.newaxis]
    for start in range(0, RESAMPLES, step):
        words = bits.random_raw((min(step, RESAMPLES - start), replicates))
        yield (words % np.uint64(replicates)).astype(np.int64)


def _apply(
    function: Function, columns: Mapping[str, Floats], picks: Ints, usable: Bools
) -> tuple[Floats, str | None]:
    """The function of the usable replicates in each row of `picks`, and its first error."""
    kept = usable[picks]
    if not usable.all():
        picks = np.take_along_axis(picks, np.argsort(~kept, axis=1, kind="stable"), axis=1)
    arguments = {
        name: Batch(values[picks], kept.sum(axis=1), Kind.TRUTH if name == EVENT else Kind.NUMBER)
        for name, values in columns.items()
    }
    call = f"{function.name}({', '.join(f'{name}={name}' for name in columns)})"
    catalogue = Catalogue({function.name: function}, lambda _: {})
    missing = np.full(len(picks), np.nan)
    try:
        value, faults = evaluate(call, arguments, len(picks), catalogue=catalogue)
    except InputError as error:
        return missing, str(error)
    error_text = None if faults.errors is None else str(faults.errors[faults.failed][0])
    if isinstance(value, Batch) and not value.ndim and value.kind is not Kind.TEXT:
        return np.where(faults.failed, np.nan, value.data), error_text
    return missing, error_text if value is VOID else f"it must give a number, not {noun_of(value)}"
