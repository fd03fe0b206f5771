"""The bootstrap of a statistic, in each of many replicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.result import Alternative
from simstudy.library.resampling import intervals
from simstudy.library.resampling.blocks import (
    Collector,
    Evaluation,
    ResampleBlock,
    Statistic,
    Variables,
    chunks,
    groups_alike,
)
from simstudy.library.resampling.distribution import BootstrapDistribution
from simstudy.library.resampling.intervals import Interval, Limits
from simstudy.library.resampling.jackknife import leave_one_out
from simstudy.library.resampling.samples import Samples
from simstudy.library.resampling.summaries import FAILED, ResampleSummaries
from simstudy.library.resampling.ties import relative_offsets, tie_tolerance
from simstudy.streams.address import Streams


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One call's bootstrap. Observed values are by target and replicate.

    Attributes
    ----------
    se
        The observed standard errors, if the statistic has its own.
    inner_resamples
        For a studentized interval, the size of the bootstraps that stand in for those.
    """

    statistic: Statistic
    samples: Samples
    streams: Streams
    estimate: Floats
    se: Floats | None
    null: Floats
    resamples: int
    interval: Interval
    inner_resamples: int
    confidence: float
    alternative: Alternative

    def run(self, rows: Ints, keep: bool) -> ResampleSummaries:
        """Bootstrap some replicates."""
        summaries = ResampleSummaries(
            self.estimate, ("se", "bias", "lower", "upper", "p_value"), keep
        )
        pivotal = self.interval == "studentized"
        fields = ("estimate", "se") if pivotal else ("estimate",)
        collector = Collector(self._with_se() if pivotal and self.se is None else self.statistic)
        jackknife = Collector(self.statistic)
        offset = relative_offsets(self.samples.data.values(), self.statistic.rows)
        draws = _draws(collector, self.samples, self.streams, rows, self.resamples, fields)
        for chunk, values in draws:
            summaries.keep(chunk, values[0])
            self._summarise(values, chunk, offset[chunk], jackknife, summaries)
        summaries.report(collector, summaries.fields[FAILED] > self.resamples - 2)
        return summaries

    def _summarise(
        self,
        collected: Floats,
        rows: Ints,
        offset: Floats,
        jackknife: Collector,
        found: ResampleSummaries,
    ) -> None:
        observed = self.estimate[:, rows]
        estimate, null = observed.ravel(), np.tile(self.null[rows], len(observed))
        tolerance = tie_tolerance(collected[0], observed, offset).ravel()
        flat = collected.reshape(len(collected), len(estimate), self.resamples)
        if self.interval == "studentized":
            flat[1] = _pivots(flat[0] - estimate[:, np.newaxis], flat[1], tolerance[:, np.newaxis])
        values = counted = BootstrapDistribution(flat[0], tolerance)
        se = np.sqrt(values.moments.variance)
        if self.interval == "studentized":
            scale = se if self.se is None else self.se[:, rows].ravel()
            counted = BootstrapDistribution(flat[1], tolerance / scale)
            limits = intervals.studentized(counted, estimate, scale)
        else:
            limits = self._limits(values, rows, jackknife)
        fields, warnings = intervals.infer(limits, null, self.confidence, self.alternative)
        bias = values.moments.mean - estimate
        found.store(rows, {**fields, "se": se, "bias": bias})
        found.store(rows, {FAILED: self.resamples - counted.count})
        found.warn(rows, {intervals.CONSTANT: values.constant & (values.count > 1), **warnings})

    def _limits(self, values: BootstrapDistribution, rows: Ints, jackknife: Collector) -> Limits:
        estimate = self.estimate[:, rows].ravel()
        match self.interval:
            case "normal":
                return intervals.normal(values, estimate)
            case "basic":
                return intervals.basic(values, estimate)
            case "percentile":
                return intervals.percentile(values)
            case "bc":
                return intervals.corrected(values, estimate, np.zeros_like(estimate))
        found = leave_one_out(jackknife, self.samples, rows, self.estimate.take(rows, axis=1))
        return intervals.corrected(values, estimate, found.acceleration.ravel())

    def _with_se(self) -> Statistic:
        """The statistic, with a standard error from a bootstrap of each resample."""
        seeds = self.streams.part("inner").states()

        def evaluate(data: Variables, block: ResampleBlock) -> Evaluation:
            outer = self.statistic.evaluate(data, block)
            counters = seeds[block.origin]
            keys, counters[:, 0] = counters[:, :2].copy(), block.numbers()
            se = _standard_errors(
                outer.within(),
                replace(self.samples, data=data),
                Streams(keys, counters),
                ~outer.faults.failed,
                self.inner_resamples,
            )

            def read(field: str) -> Sequence[Floats]:
                return list(se) if field == "se" else outer.read(field)

            return replace(outer, read=read)

        return replace(self.statistic, evaluate=evaluate)


def _pivots(gaps: Floats, se: Floats, tolerance: Floats) -> Floats:
    """`gaps / se`. A resample without spread is the most extreme, unless it equals the estimate."""
    pivots = gaps / np.where(se <= tolerance, 0, se)
    pivots[(np.abs(gaps) <= tolerance) & ~np.isnan(se)] = 0
    return np.where(np.isinf(gaps), gaps, pivots)


def _draws(
    collector: Collector,
    samples: Samples,
    streams: Streams,
    rows: Ints,
    resamples: int,
    fields: Sequence[str],
) -> Iterator[tuple[Ints, Floats]]:
    """Chunks of replicates, each with some fields of the statistic in all its resamples."""
    seeds = samples.seeds(streams)
    values_each = collector.statistic.targets * max(resamples, samples.longest)
    for group in groups_alike(rows, samples.keys):
        scheme = samples.bootstrap(seeds, group[0])
        for chunk in chunks(group, values_each):
            yield chunk, collector.collect(scheme, ResampleBlock(chunk, 0, resamples), *fields)


def _standard_errors(
    statistic: Statistic, samples: Samples, streams: Streams, sound: Bools, resamples: int
) -> Floats:
    se = np.full((statistic.targets, statistic.rows), np.nan)
    rows = np.flatnonzero(sound)
    for chunk, values in _draws(
        Collector(statistic), samples, streams, rows, resamples, ["estimate"]
    ):
        flat = values.reshape(-1, resamples)
        spread = BootstrapDistribution(flat, tie_tolerance(flat, flat[:, 0], np.zeros(1))).moments
        se[:, chunk] = np.sqrt(spread.variance).reshape(-1, len(chunk))
    return se
