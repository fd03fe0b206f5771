"""What a run's measure varies with, for `effects` and for the overview."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, check_known
from simstudy.measures.goals import lacking
from simstudy.measures.variation import Variation, decompose
from simstudy.render.summary.results import Results
from simstudy.render.tables.numbers import counted
from simstudy.store.folder import StoredRun
from simstudy.store.terms import Replicates, StoredOutput


def variation_of(
    run: StoredRun,
    name: str,
    where: str | None = None,
    methods: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> Variation:
    """Over the cells that have both a value and an SE. Each counts once."""
    results = Results.of(run, [name], where)
    if not len(results.table):
        raise InputError(f"--measure: {lacking(run.layout.measure(name), 'has stored')}")
    wanted = _among(results, "method", methods) & _among(results, "target", targets)
    rows = np.flatnonzero(wanted)
    known = np.isfinite(results.numbers("value", rows) + results.numbers("mcse", rows))
    if len(rows := rows[known]) < 2:
        raise InputError(f"fewer than two cells have a value of {name} with a Monte Carlo SE")
    levels, numeric = _levels(results, rows)
    values = results.numbers("value", rows)
    found = decompose(values, _errors(results, rows), levels, numeric)
    if absent := int((~known).sum()):
        note = f"Left out for want of a finite value or SE: {counted(absent, 'cell')}."
        return replace(found, notes=[*found.notes, note])
    return found


def _among(results: Results, kind: str, names: Sequence[str]) -> Bools:
    """The rows of some methods or targets, or all."""
    own = [method if kind == "method" else target for method, target in results.outputs]
    check_known(kind, names, own, f"--{kind}")
    return np.asarray(np.isin(own, list(names or own))[results.output])


def _levels(results: Results, rows: Ints) -> tuple[dict[str, Ints], set[str]]:
    """Each row's level of each factor, the method and the target, and which of them are numbers."""
    scenarios, levels, numeric = results.run.layout.scenarios, {}, set()
    for factor, codes in zip(scenarios.factors, scenarios.codes.T, strict=True):
        levels[factor.name] = codes[results.scenario[rows]]
        if all(isinstance(level, int | float) for level in factor.levels):
            numeric.add(factor.name)
            levels[factor.name] = np.array(factor.values).argsort().argsort()[levels[factor.name]]
    for kind, names in zip(("method", "target"), zip(*results.outputs, strict=True), strict=True):
        levels[kind] = np.unique(names, return_inverse=True)[1][results.output[rows]]
    return levels, numeric


def _errors(results: Results, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    measure = results.definitions[0]
    for place, key in enumerate(results.outputs):
        output = StoredOutput(results.run.reader, *key)
        own = np.flatnonzero(results.output[rows] == place)
        scenarios = results.scenario[rows[own]]
        for chunk in output.chunks(scenarios):
            yield own[chunk], Replicates(output, scenarios[chunk], [measure]).terms(measure).parts
