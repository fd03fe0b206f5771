"""Time every registered function and measure beside vectorised NumPy or SciPy.

    python benchmarks/functions.py [NAME...]

A name is that of a function, a measure or a group, and shows each of its figures. A ratio is the
peer's CPU time for a replicate over ours, each the best of a few turns on one thread. We get
batches as large as a run's, and the peer the size of block that suits it best. Where nothing is
drawn, the answers must agree. Irregular data are timed against our own regular case.
"""

import inspect
import re
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from statistics import geometric_mean
from typing import NamedTuple

import function_peers
import measure_peers
import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.core.batch import Batch
from simstudy.core.builtin import builtin_functions
from simstudy.core.memory import keep_freed_memory
from simstudy.core.registry import EXAMPLE_DATA
from simstudy.core.result import as_results
from simstudy.engine.pace import VALUES_IN_BATCH
from simstudy.language.standalone import evaluate, prepare
from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import MEASURES, parse_measure
from simstudy.primitives.flags import Flags

SIZES = (10, 100, 10_000)
VALUES_IN_BLOCKS = (1 << 14, 1 << 17)
ROWS_OF_NUMBERS = 100_000  # in a run's batch, if a replicate holds no vector
TURNS = 3
SECONDS_A_TURN = 0.025  # a run's slow batches are longer, which only helps them
LEAST_RATIO, MOST_SLOWDOWN = 0.9, 3
SHARE_MISSING, SHARE_KEPT = 0.05, 0.8
TAKING_DATA = ("statistic", "test", "model", "resampling")
RNG = np.random.Generator(np.random.SFC64(0))


class Case(NamedTuple):
    name: str
    group: str
    call: str
    peer: object


def all_cases():
    found = [(f, f.group, f.example, function_peers) for f in builtin_functions().values()]
    found += [
        (m, "measure", m.name, measure_peers)
        for m in MEASURES.values()
        if m.name in measure_peers.PEERS
    ]
    if lacking := [each.name for each, _, _, peers in found if each.name not in peers.PEERS]:
        sys.exit(f"Write a peer for: {', '.join(lacking)}")
    cases = [Case(f.name, group, call, peers.PEERS[f.name]) for f, group, call, peers in found]
    return cases + [Case(name, *rest) for name, rest in function_peers.FURTHER.items()]


@cache
def variables(n):
    rows, lines = VALUES_IN_BATCH // (2 * n), {"n": str(n), **EXAMPLE_DATA}
    drawn = {
        name: evaluate(name, rows=rows, lines=lines).value.data
        for name in ("x", "y", "time", "hit")
    }
    successes = evaluate("successes", rows=ROWS_OF_NUMBERS, lines=lines).value.data
    return drawn | {"hit": drawn["hit"] == 1, "successes": successes}


@cache
def results(n):
    x, y, spread, hit = (variables(n)[name] for name in ("x", "y", "time", "hit"))
    return {
        "estimate": x,
        "baseline": y,
        "se": spread,
        "lower": x - spread,
        "upper": x + spread,
        "p_value": np.exp(-spread),
        "event": hit * 1.0,
        "failed": hit,
    }


@cache
def variable(name, n, form):
    """A variable's batch in one of the forms: regular, subset, missing or ragged."""
    shape = variables(n)["x"].shape
    lengths = np.random.default_rng(0).integers(0.8 * n, n + 1, shape[0])
    if name == "n":
        return Batch.of(lengths)
    if name == "kept":
        return Flags(kept := RNG.random(shape) < SHARE_KEPT, kept)  # as a comparison gives it
    values = np.broadcast_to(np.arange(n) % 3, shape) if name == "group" else variables(n)[name]
    if form == "missing" and name in ("x", "y", "time"):
        values = np.where(RNG.random(shape) < SHARE_MISSING, np.nan, values)
    return Batch.of(values, lengths if form == "ragged" else None)


def first_rows(batch, rows):
    """A new batch, so that nothing derived from the last is found ready."""
    lengths = None if batch.lengths is None else batch.lengths[:rows]
    if isinstance(batch, Flags):
        return Flags(flags := batch.surely[:rows], flags, lengths)
    return batch.like(batch.data[:rows], lengths)


@cache
def compiled(call, n, form):
    """The call ready to run, and the batches that it reads."""
    named = set(re.findall(r"\w+", call))
    lines = {} if form == "ragged" else {"n": str(n), "group": EXAMPLE_DATA["group"]}
    given = {name: variable(name, n, form) for name in named & EXAMPLE_DATA.keys() - lines.keys()}
    if form == "ragged":
        given["n"] = variable("n", n, form)
    if form == "subset":
        given = {f"all_{name}": batch for name, batch in given.items()}
        given["kept"], lines["all_group"] = variable("kept", n, form), lines["group"]
        lines |= {name: f"all_{name}[kept]" for name in named & EXAMPLE_DATA.keys()}
    return prepare(call, given, lines), given


def run_function(call, n, fields, form, rows):
    run, given = compiled(call, n, form)
    value, faults = run({name: first_rows(batch, rows) for name, batch in given.items()}, rows, 0)
    if isinstance(value, Batch):
        return {"": value.surely if isinstance(value, Flags) else value.data}, faults.failed
    (result,) = as_results(value).values()
    return {field: result[field] for field in fields}, faults.failed


def run_measure(call, n, fields, form, rows):
    given = {name: values[:rows] for name, values in results(n).items()}
    if form == "missing":
        given |= {name: values[:rows] for name, values in results_with_gaps(n).items()}
    level, truth = np.full(rows, 0.05), np.full((rows, 1), measure_peers.TRUTH)
    cells = Cells(given, truth, given["failed"], level, 1 - level)
    cells = replace(cells, baseline=replace(cells, fields={"estimate": given["baseline"]}))
    found = apply_measure(parse_measure("quantile(0.9)" if call == "quantile" else call), cells)
    return {field: getattr(found, field) for field in fields}, np.zeros(rows, bool)


@cache
def results_with_gaps(n):
    gaps = np.isnan(variable("x", n, "missing").data)
    return {k: np.where(gaps, np.nan, v) for k, v in results(n).items() if k != "failed"}


def peer_of(case, n):
    """The peer as a function of a slice of rows."""
    data = results(n) if case.group == "measure" else variables(n)
    names = inspect.signature(case.peer).parameters
    fixed = {"n": n, "rng": RNG, "group": np.arange(n) % 3}
    fixed = {name: value for name, value in fixed.items() if name in names}
    data = {name: values for name, values in data.items() if name in names}

    def run(rows):
        size = {"size": (rows.stop - rows.start, n)} if "size" in names else {}
        return case.peer(**fixed, **size, **{name: values[rows] for name, values in data.items()})

    return run


def seconds(work, *arguments):
    began = time.thread_time()
    work(*arguments)
    return time.thread_time() - began


def batch_rows(ours, most):
    """Grow the batch as a run does, until it fills its memory or its time."""
    ours(1)
    rows = 1
    while rows < most and (growth := SECONDS_A_TURN / seconds(ours, rows)) > 1.5:
        rows = min(int(rows * min(growth, 64)) + 1, most)
    return rows


def peer_seconds(peer, block, most):
    began, done = time.thread_time(), 0
    while done < most and time.thread_time() - began < SECONDS_A_TURN / 2:
        peer(slice(done, done := min(done + block, most)))
    return (time.thread_time() - began) / done


def check(case, found, failed, expected):
    for field, answer in found.items():
        wanted, values = np.broadcast_arrays(expected[field], answer)
        # The peers of models and survival tests go astray in degenerate samples.
        usable = ~failed[: len(values)]
        close = np.isclose(values, wanted, rtol=1e-4, atol=1e-9, equal_nan=True)[usable]
        if case.group == "measure" and field == "lower":  # we cut limits at the least value
            close |= values > wanted
        if close.mean() < (0.9 if case.group == "model" or "event=" in case.call else 1):
            sys.exit(f"{case.name} and its peer disagree in {field or 'value'}")


def compare(case, n):
    """Seconds a replicate of the peer, and of ours for each form of data."""
    is_number = "successes" in case.call
    peer, most = peer_of(case, n), len(variables(n)["successes" if is_number else "x"])
    costly = case.group == "resampling" and case.name != "jackknife"
    tried = 1 if case.group == "resampling" and n > 100 else min(most, 5000 // n + 1)
    expected = peer(slice(0, tried))
    expected = expected if isinstance(expected, dict) else {"": expected}
    run = run_measure if case.group == "measure" else run_function
    ours = partial(run, case.call, n, list(expected))
    if "rng" not in inspect.signature(case.peer).parameters:
        check(case, *ours("regular", tried), expected)
    if not re.search(r"\b(x|y|time|hit|successes|draw)\b", case.call) and run is run_function:
        return {}  # computed once for all replicates
    forms = ["regular"]
    if case.group in TAKING_DATA and not is_number:
        forms += ["subset", "missing", "ragged"]
    forms += ["missing"] * (case.group == "measure")
    rows = batch_rows(partial(ours, "regular"), most)
    width = 1 if is_number else n * (function_peers.RESAMPLES if costly else 1)
    blocks = {max(values // width, 1) for values in VALUES_IN_BLOCKS}
    best = defaultdict(lambda: np.inf)
    for _ in range(TURNS):
        for block in blocks:
            best["peer"] = min(best["peer"], peer_seconds(peer, block, most))
        for form in forms:
            best[form] = min(best[form], seconds(ours, form, rows) / rows)
    return best


def report(timings):
    ratios, slowdowns = defaultdict(dict), {}
    for (case, n), best in timings.items():
        ratios[case.group][f"{case.name} at {n:,}"] = best["peer"] / best["regular"]
        for form in sorted(best.keys() - {"peer", "regular"}):
            name = f"{case.name}{' (measure)' * (case.group == 'measure')}"
            slowdowns[f"{name} at {n:,}, {form}"] = best[form] / best["regular"]
    apart = {group: ratios.pop(group) for group in ("helper", "SciPy's own") if group in ratios}
    together = {(group, k): v for group, found in ratios.items() for k, v in found.items()}
    print("| group | timings | lowest | geometric mean |\n|---|---|---|---|")
    for group, found in {**ratios, "**all of these**": together, **apart}.items():
        if values := found.values():
            print(
                f"| {group} | {len(values)} | {min(values):.2f}x | {geometric_mean(values):.2f}x |"
            )
    print(f"\nUnder {LEAST_RATIO}x of the peer:\n")
    for group, found in (ratios | apart).items():
        if slow := sorted((v, k) for k, v in found.items() if v < LEAST_RATIO):
            print(f"- {group}:", "; ".join(f"{name} {ratio:.2f}x" for ratio, name in slow))
    slow = sorted(((v, k) for k, v in slowdowns.items() if v > MOST_SLOWDOWN), reverse=True)
    print(f"\nOver {MOST_SLOWDOWN}x of the regular case, {len(slow)} of {len(slowdowns)}:\n")
    print("; ".join(f"{name} {ratio:.1f}x" for ratio, name in slow))


def describe(case, n, best):
    own = best["regular"]
    others = "".join(
        f", {k} {v / own:.1f}" for k, v in best.items() if k not in ("peer", "regular")
    )
    print(
        f"{case.name} at {n:,}: {1e9 * own / n:.2f} ns a value, {best['peer'] / own:.2f}x{others}"
    )


def main(names):
    cases = all_cases()
    if unknown := set(names) - {word for case in cases for word in (case.name, case.group)}:
        sys.exit(f"No function, measure or group is called {', '.join(sorted(unknown))}")
    keep_freed_memory()
    timings = {}
    for case in cases:
        for n in SIZES if not names or {case.name, case.group} & set(names) else ():
            if best := compare(case, n):
                timings[case, n] = best
                if names:
                    describe(case, n, best)
    report(timings)


if __name__ == "__main__":
    with threadpool_limits(1), np.errstate(all="ignore"):
        main(sys.argv[1:])
