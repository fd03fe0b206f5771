"""Calling a function that takes many replicates at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import MixedValues
from simstudy.core.values import row_groups
from simstudy.providers.child.arguments import all_rows, group_keys
from simstudy.providers.child.messages import PASS, ROW, CallResult
from simstudy.providers.child.returns import NoValue, named_parts
from simstudy.providers.python.calls import Caller


class VectorizedCaller(Caller):
    """Carries out one `Call` in as few calls as keep each replicate apart from the others."""

    def stages(self) -> list[Ints]:
        return [self.call.rows]

    def each(self, rows: Ints, seeded: bool) -> list[Any]:
        if seeded:  # only a call for each replicate lets it draw from that replicate's stream
            return [self._block(np.array([row]))[0] for row in self.seeding(rows)]
        groups = list(self._groups(rows))
        if len(groups) == 1:
            return self._block(rows)
        returns: dict[int, Any] = {}
        for group in groups:
            returns.update(zip(group.tolist(), self._block(group), strict=True))
        return [returns[row] for row in rows.tolist()]

    def run(self) -> CallResult:
        outcome = super().run()
        if self.call.auditing and not (self.call.seeded or outcome.drew_globally):
            self._refuse_mixing(outcome.value[-1])
        return outcome

    def _groups(self, rows: Ints) -> Iterator[Ints]:
        arguments = zip(self.call.arguments, self.call.varying, strict=True)
        keys = [key[rows] for value, varying in arguments for key in group_keys(value, varying)]
        keys = [key for key in keys if (key != key[0]).any()]
        return (rows[group] for group in row_groups(keys)) if keys else iter([rows])

    def _block(self, rows: Ints) -> list[Any]:
        """Call once. Halve the rows until an error or a warning belongs to one of them."""
        call, first = self.call, int(rows[0])
        pairs = zip(call.arguments, call.varying, strict=True)
        arguments = [all_rows(value, rows, varying) for value, varying in pairs]
        self.around.progress[ROW] = first
        self.around.progress[PASS] += 1
        try:
            value = self.function(*arguments)
            if value is None:
                raise NoValue("returned None")
        except BaseException as error:
            if len(rows) == 1:
                self.fail(first, error)
                return [None]
        else:
            if len(rows) == 1 or first not in self.outcome.warnings:
                return self.plain(rows, self._split(value, len(rows)))
        self.outcome.warnings.pop(first, None)
        return [part for half in np.array_split(rows, 2) for part in self._block(half)]

    def _split(self, value: Any, count: int, inner: bool = False) -> list[Any]:
        """What the function returned, for each row."""
        parts = value if hasattr(value, "columns") else named_parts(value, self.call.confidence)
        if parts is not None and len(parts.keys()):
            keys = list(parts.keys())
            columns = [self._split(parts[key], count, inner=True) for key in keys]
            return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if type(value) is tuple and value:
            return list(zip(*(self._split(part, count, inner=True) for part in value), strict=True))
        array = value if isinstance(value, list) else np.asanyarray(value)
        shape = (len(array),) if isinstance(array, list) else array.shape
        if inner and not shape:  # a constant beside the arrays, such as degrees of freedom
            return [value] * count
        if shape[:1] != (count,):
            given = f"an array of shape {shape}" if shape else "a single value"
            raise MixedValues(
                "it is vectorized, so it must return one value for each replicate "
                f"on the first axis, but for {count} replicates it returned {given}. "
                "Reduce with axis=1"
            )
        return array.tolist() if isinstance(array, np.ndarray) and array.ndim == 1 else list(array)

    def _refuse_mixing(self, among_others: Any) -> None:
        self.outcome = CallResult()
        if not _close(among_others, self._block(self.call.rows[-1:])[0]):
            raise MixedValues(
                "it is vectorized, but gives a replicate another answer alone than "
                "among others. Each row of its answer must depend on the same row of its "
                "arguments only: look for a missing axis=1, or for a generator of its own"
            )


def _close(left: Any, right: Any) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        return all(_close(part, right.get(key)) for key, part in left.items())
    if isinstance(left, tuple) and isinstance(right, tuple):
        return all(map(_close, left, right))
    one, other = np.asarray(left), np.asarray(right)
    if one.dtype.kind not in "biuf" or other.dtype.kind not in "biuf":
        return (left is None) == (right is None)
    return one.shape == other.shape and np.allclose(one, other, 1e-6, 1e-9, equal_nan=True)
