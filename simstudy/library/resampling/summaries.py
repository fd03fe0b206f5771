"""The fields of a resampling method's results, filled in chunk by chunk of replicates."""

from collections.abc import Iterable, Mapping

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.values import Piece, join
from simstudy.library.resampling.blocks import Collector, as_slice

FAILED = "failed_resamples"
SOME_FAILED = "some resamples failed and were left out"


class ResampleSummaries:
    """Fields such as `se`, each shaped (targets, replicates) and NaN until it is stored.

    Parameters
    ----------
    observed
        The statistic in the data. Nothing is stored for a target that is missing there.
    keep
        Whether to keep the statistic's value in every resample.
    """

    def __init__(self, observed: Floats, names: Iterable[str], keep: bool) -> None:
        self.fields = {name: np.full(observed.shape, np.nan) for name in (*names, FAILED)}
        self.faults = Faults(observed.shape[1])
        self._known = ~np.isnan(observed)
        self._kept: list[tuple[Ints, Floats]] | None = [] if keep else None

    @property
    def keeps(self) -> bool:
        return self._kept is not None

    def store(self, rows: Ints, fields: Mapping[str, Floats | Ints]) -> None:
        places = as_slice(rows)
        known = self._known[:, places]
        for name, values in fields.items():
            self.fields[name][:, places] = np.where(known, values.reshape(known.shape), np.nan)

    def warn(self, rows: Ints, warnings: Mapping[str, Bools]) -> None:
        """Warn in the replicates where some target is flagged."""
        for message, flags in warnings.items():
            if flags.any():
                where = np.zeros(self.faults.rows, bool)
                where[rows] = (flags.reshape(-1, len(rows)) & self._known[:, rows]).any(axis=0)
                self.faults.warn(where, message)

    def keep(self, rows: Ints, values: Floats) -> None:
        if self._kept is not None:
            self._kept.append((rows, values.copy()))

    def resampled(self, target: int) -> Batch:
        """A target's value in each resample, in their order. Failed ones are missing."""
        pieces: list[Piece] = [(rows, Batch(values[target])) for rows, values in self._kept or ()]
        values: Batch = join(pieces, self.faults.rows) if pieces else Batch(np.empty((1, 0)))
        return values

    def report(self, collector: Collector, lost: Bools) -> None:
        """Record the faults of resamples. A replicate fails if all its targets are `lost`."""
        trouble = collector.first_faults
        hopeless = np.asarray(lost.any(axis=0) & (lost | ~self._known).all(axis=0))
        if hopeless.any():
            causes = [None] * trouble.rows if trouble.errors is None else trouble.errors
            messages = [f"resamples failed: {cause or 'the value is missing'}" for cause in causes]
            self.faults.fail(hopeless, np.array(messages, object))
        self.faults.warn((self.fields[FAILED] > 0).any(axis=0) & ~hopeless, SOME_FAILED)
        if trouble.warnings is not None:
            texts = [f"in a resample: {text}".split("\n")[0] for text in trouble.warnings]
            self.faults.warn(trouble.warnings.astype(bool), np.array(texts, object))
