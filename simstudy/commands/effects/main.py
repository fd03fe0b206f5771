"""The share of a measure's variation that each factor, the method and their pairs explain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from simstudy.measures.variation import REST, SHARED, Variation
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import counted
from simstudy.render.tables.printing import displays_text, print_remark, print_table

if TYPE_CHECKING:
    import pandas as pd

_SCREEN_TERMS = 15
_MEANINGS = {
    SHARED: "is what factors explain that vary together, and so cannot be given to one of them.",
    REST: "is what no factor or pair explains.",
}


@dataclass(frozen=True, repr=False)
class Effects:
    """What a measure varies with, net of Monte Carlo error. `table` has the shares."""

    measure: str
    variation: Variation
    partial: bool

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Each `term`, largest first, with its `share`, `mcse` and what it explains `alone`.

        It is empty if Monte Carlo error could explain all the variation.
        """
        import pandas as pd

        return pd.DataFrame(self._columns())

    def print(self, style: str = "table", every: bool = False) -> None:
        """Print it in one of the formats of the command line."""
        most = None if every or style != "table" else _SCREEN_TERMS
        print_table(self._columns(), style, self._displays(most))
        print_remark("\n".join(self._remarks()), style)

    def __repr__(self) -> str:
        return displays_text(self._displays(_SCREEN_TERMS), list(self._remarks()))

    def _columns(self) -> dict[str, list[Any]]:
        names = ("term", "share", "mcse", "alone")
        return {name: [getattr(own, name) for own in self.variation.shares] for name in names}

    def _displays(self, most: int | None) -> Iterator[Display]:
        if not (shares := self.variation.shares):
            return
        named = [own for own in shares if own.factors]
        shown = named[:most] + shares[len(named) :]
        cells = {
            "term": [own.term for own in shown],
            "share, %": [f"{100 * own.share:z.1f} ({100 * own.mcse:.1f})" for own in shown],
        }
        notes = [f"{own.term} {_MEANINGS[own.term]}" for own in shown if not own.factors]
        if any(own.term == SHARED for own in shown):
            cells["alone, %"] = [
                f"{100 * o.alone:z.1f}" if len(o.factors) == 1 else "" for o in shown
            ]
        if hidden := named[len(named[:most]) :]:
            together = sum(own.share for own in hidden)
            notes.append(f"--all adds {counted(len(hidden), 'term')}, with {together:z.1%} in all.")
        yield Display(cells, f"What {self.measure} varies with (Monte Carlo SE)", 1, notes)

    def _remarks(self) -> Iterator[str]:
        found = self.variation
        if found.shares:
            yield (
                f"Over {found.cells:,} cells, {self.measure} has an SD of {found.sd:.3g}, "
                f"net of a Monte Carlo error of {found.error:.2g}."
            )
        else:
            yield (
                f"Over {found.cells:,} cells, {self.measure} does not clearly vary by more than "
                f"its Monte Carlo error of {found.error:.2g}."
            )
        yield from found.notes
        if self.partial:
            yield "This run is partial."
