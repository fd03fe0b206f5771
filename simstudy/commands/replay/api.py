"""Making one replicate of a run again."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from simstudy.commands.common.arguments import texts
from simstudy.commands.replay.main import Replay, replay_replicate
from simstudy.commands.run.api import RunName, load
from simstudy.core.errors import InputError


def replay(
    run: RunName,
    where: str | None = None,
    replicate: int = 0,
    *,
    methods: Sequence[str] | str = (),
    pdb: bool = False,
    out: str | Path = "outputs",
) -> Replay:
    """Make the data, results and errors of one replicate again. `where` picks its scenario.

    With `pdb`, the debugger opens where your Python raises.

    Examples
    --------
    >>> simstudy.replay("estimators", "n == 10 and noise == 'heavy'", 3).data["x"].value
    """
    if not isinstance(where, str | None):
        raise InputError(f"where: expected a condition such as 'n == 20', not {where!r:.80}")
    if not isinstance(replicate, Integral):
        raise InputError(f"replicate: expected a whole number, not {replicate!r:.80}")
    chosen = texts("methods", methods)
    return replay_replicate(load(run, out=out), where, int(replicate), chosen, pdb)
