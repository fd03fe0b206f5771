"""Finding the factors that matter."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.commands.common.arguments import texts
from simstudy.commands.effects.main import Effects
from simstudy.commands.run.api import RunName, load
from simstudy.core.errors import InputError
from simstudy.render.summary.results import Results
from simstudy.render.summary.variation import variation_of
from simstudy.render.thinning import by_interest


def effects(
    run: RunName,
    measure: str | None = None,
    *,
    where: str | None = None,
    method: Sequence[str] | str = (),
    target: Sequence[str] | str = (),
    out: str | Path = "outputs",
) -> Effects:
    """How much of a measure's variation each factor, the method and their pairs explain.

    The shares are net of Monte Carlo error. The default measure is the first that `plot` draws.

    Examples
    --------
    >>> simstudy.effects("estimators", "variance").table
    """
    stored = load(run, out=out)
    named = texts("measure", measure) or by_interest(Results.of(stored).measures)[:1]
    if len(named) != 1:
        raise InputError("name one measure")
    found = variation_of(stored, named[0], where, texts("method", method), texts("target", target))
    return Effects(stored.layout.measure(named[0]).name, found, not stored.complete)
