"""Reading a study's history."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from simstudy.commands.common.arguments import texts
from simstudy.commands.history.main import History, history_of
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path


def history(
    study: str,
    measures: Sequence[str] | str | None = None,
    *,
    where: str | None = None,
    limit: int | None = None,
    out: str | Path = "outputs",
) -> History:
    """A study's runs in order, or the latest `limit`: what changed, and which cells moved.

    Examples
    --------
    >>> simstudy.history("estimators", "variance", where="n == 25").plot()
    """
    if limit is not None and not (isinstance(limit, Integral) and limit >= 1):
        raise InputError(f"limit: give 1 or more, or None for every version, not {limit!r}")
    name = Path(study).stem if str(study).endswith((".yaml", ".yml")) else study
    return history_of(name, given_path("out", out), texts("measures", measures), where, limit)
