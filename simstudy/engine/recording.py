"""What a run's measures change in its rows: which fields are stored, and which count as missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.engine.prepare import Prepared
from simstudy.store.block import Block
from simstudy.store.layout import Layout
from simstudy.study.outputs import Recorder


@dataclass(frozen=True)
class Recording:
    """`kept` is `None` for every field. `fields` are those that each method was seen to store."""

    kept: list[str] | None
    needed: list[str]
    needs_truth: bool
    fields: Mapping[str, list[str]]

    @classmethod
    def of(cls, prepared: Prepared) -> Self:
        recorder, outputs = Recorder(prepared.design), prepared.survey.outputs
        fields = {method: sorted(set().union(*own.values())) for method, own in outputs.items()}
        kept = None if recorder.kept is None else sorted(recorder.kept)
        return cls(kept, sorted(recorder.needed), recorder.needs_truth, fields)

    @classmethod
    def recorded(cls, record: Mapping[str, Any]) -> Self:
        return cls(**record["fingerprints"]["recording"])

    def same_rules(self, earlier: Self) -> bool:
        return replace(earlier, fields=self.fields) == self

    def keeps_more(self, earlier: Self) -> bool:
        if earlier.kept is None:
            return False
        return self.kept is None or not set(self.kept) <= set(earlier.kept)

    def can_use(self, earlier: Self, method: str) -> bool:
        return self.kept == earlier.kept or set(self.fields[method]) <= set(earlier.fields[method])

    def adapt(self, earlier: Self, layout: Layout, blocks: list[Block]) -> list[Block]:
        """One method's earlier blocks as they would be stored now.

        Scenarios in which a message might be another are left out, to be computed again.
        """
        if not blocks:
            return []
        method = blocks[0].method
        unwanted = set(earlier.fields[method]) - set(self.fields[method])
        dropped = set() if self.kept in (None, earlier.kept) else unwanted - set(self.kept or ())
        doubtful = [
            block.ranges.scenarios.repeat(block.ranges.counts)[flags]
            for block in blocks
            for flags in [self._doubtful(earlier, layout, block, bool(dropped))]
        ]
        adapted = []
        for block in blocks:
            sure = ~np.isin(block.ranges.scenarios, np.concatenate(doubtful))
            if sure.any():
                rows = np.flatnonzero(sure.repeat(block.ranges.counts))
                kept = {n: x for n, x in block.columns.items() if layout.field_of(n) not in dropped}
                adapted.append(replace(block, columns=kept).take(rows, block.ranges.pick(sure)))
        return adapted

    def _doubtful(self, earlier: Self, layout: Layout, block: Block, fewer_fields: bool) -> Bools:
        none, absent = np.zeros(block.rows, bool), np.full(block.rows, np.nan)
        fields = {*self.fields[block.method], *filter(None, map(layout.field_of, block.columns))}
        failed = none if block.errors is None else block.errors.astype(bool)
        warned = none if block.warnings is None else block.warnings.astype(bool)
        doubtful = (failed | warned) if fewer_fields else none.copy()
        outright = none.copy()  # failed before any field was looked at
        if block.errors is not None:
            outright[failed] = [not text.endswith(" is missing") for text in block.errors[failed]]
            for name in fields:
                outright &= np.isnan(block.columns.get(layout.column_of(name), absent))
        for name in fields & (set(self.needed) ^ set(earlier.needed)):
            doubtful |= np.isnan(block.columns.get(layout.column_of(name), absent)) & ~outright
        if self.needs_truth != earlier.needs_truth:
            lacks_truth = np.isnan(block.columns.get("truth", absent))
            doubtful |= warned | lacks_truth & (self.needs_truth | failed)
        return doubtful
