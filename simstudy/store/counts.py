"""How often, in each scenario, `require` rejected a draw and `otherwise` took its fallback."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from simstudy.core.arrays import Floats, Ints
from simstudy.core.counts import FALLBACKS, REJECTED, accepted_column, is_count
from simstudy.store.reader import ReplicateReader

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-9


@dataclass(frozen=True)
class CountShare:
    """A share for each scenario, which is missing where there is nothing to count.

    Attributes
    ----------
    kind
        `rejected` for a share of all attempts, or `fallback` for a share of the replicates.
    of
        What was rejected (`data`, or a function's name), or the method that fell back. A function
        whose share differs between the methods that depend on it has theirs too: `f() in a, b`.
    """

    kind: str
    of: str
    values: Floats


def shares(reader: ReplicateReader) -> list[CountShare]:
    rejections: dict[str, dict[str, Floats]] = {}
    fallbacks = []
    for method in reader.layout.methods:
        columns = {
            name for target in reader.groups[method] for name in reader.columns(method, target)
        }
        if not (counted := sorted(filter(is_count, columns))):
            continue
        totals = _totals(reader, method, counted)
        with np.errstate(invalid="ignore"):
            for column in (name for name in counted if name.startswith(REJECTED)):
                function = column.removeprefix(REJECTED).removeprefix(".")
                accepted = totals[accepted_column(function) if function else "replicates"]
                share = totals[column] / (totals[column] + accepted)
                rejections.setdefault(function, {})[method] = share
            if FALLBACKS in counted:
                fallbacks.append(
                    CountShare("fallback", method, totals[FALLBACKS] / totals["replicates"])
                )
    rejected = (share for name in sorted(rejections) for share in _rejected(name, rejections[name]))
    return [*rejected, *fallbacks]


def _rejected(function: str, by_method: Mapping[str, Floats]) -> Iterator[CountShare]:
    """One share for the methods that agree. All see the same data, but each has its own calls."""
    groups: list[tuple[list[str], Floats]] = []
    for method, share in by_method.items():
        for methods, known in groups:
            if not function or not (np.abs(known - share) > _ROUNDING).any():
                methods.append(method)
                np.copyto(known, share, where=np.isnan(known))
                break
        else:
            groups.append(([method], share))
    for methods, share in groups:
        place = f" in {', '.join(methods)}" if len(groups) > 1 else ""
        yield CountShare("rejected", f"{function}(){place}" if function else "data", share)


def shares_frame(reader: ReplicateReader) -> "pd.DataFrame":
    """The shares in long form, without those that are missing."""
    found, count = shares(reader), len(reader.layout.scenarios)
    factors = reader.layout.factor_columns(np.tile(np.arange(count), len(found)))
    own = {
        "kind": pa.array([share.kind for share in found for _ in range(count)], pa.string()),
        "of": pa.array([share.of for share in found for _ in range(count)], pa.string()),
        "share": pa.array(np.ravel([share.values for share in found])),
    }
    frame: pd.DataFrame = pa.table([*factors.values(), *own.values()], [*factors, *own]).to_pandas()
    return frame[frame.iloc[:, -1].notna()].reset_index(drop=True)


def _totals(reader: ReplicateReader, method: str, columns: Sequence[str]) -> dict[str, Floats]:
    """For each scenario, the weighted sum of each column and the weight of its `replicates`."""
    size = len(reader.layout.scenarios)
    totals = {name: np.zeros(size) for name in (*columns, "replicates")}
    for scenarios, stored in _replicates(reader, method, [*columns, "weight"]):
        weights = stored.pop("weight", np.ones(len(scenarios)))
        totals["replicates"] += np.bincount(scenarios, weights, size)
        for name, counts in stored.items():
            counted = counts > 0 if name == FALLBACKS else np.nan_to_num(counts)
            totals[name] += np.bincount(scenarios, weights * counted, size)
    return totals


def _replicates(
    reader: ReplicateReader, method: str, columns: Sequence[str]
) -> Iterator[tuple[Ints, dict[str, Floats]]]:
    """Each stored replicate once, though all its targets hold its counts: scenarios and values."""
    groups = [group for own in reader.groups[method].values() for group in own]
    by_part = attrgetter("path")
    for _, own in groupby(sorted(groups, key=by_part), by_part):  # a replicate lies in one part
        seen = np.zeros(0, np.int64)
        for group in own:
            places = group.ranges.places()
            if (new := ~np.isin(places, seen)).any():
                seen = np.concatenate([seen, places[new]])
                scenarios = group.ranges.scenarios.repeat(group.ranges.counts)
                yield scenarios[new], {n: x[new] for n, x in group.numbers(columns).items()}
