"""Finishing a batch in which a call hung or ended its process."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import RunError
from simstudy.providers.child.assemble import assemble
from simstudy.providers.child.messages import NO_ROW, CallRequest, CallResult
from simstudy.providers.child.process import Died

_MOST_BLAMELESS_DEATHS = 5  # in a row, outside any call of the function


def recover(call: CallRequest, death: Died, run: Callable[[CallRequest], CallResult]) -> CallResult:
    """Do the rows again in parts, seeded, so that all but the guilty ones keep their values."""
    whole = CallResult()
    returns: dict[int, Any] = {}
    suspects: set[int] = set()

    def remaining(rows: Ints, death: Died, seeded: bool) -> list[Ints]:
        if death.row == NO_ROW:
            return [rows]
        # A first death may come from outside, and an unseeded call is not the replicate's own.
        if death.row in suspects or (death.timed_out and seeded):
            whole.errors[death.row] = f"{call.name} {death}"
            rows = rows[rows != death.row]
        suspects.add(death.row)
        parts = np.split(rows, np.searchsorted(rows, [death.row, death.row + 1]))
        return [part for part in parts if len(part)]

    waiting, blameless = remaining(call.rows, death, call.seeded), 0
    while waiting:
        rows = waiting.pop()
        try:
            part = run(replace(call, rows=rows, seeded=True, partial=True))
        except Died as again:
            blameless = blameless + 1 if again.row == NO_ROW else 0
            if blameless == _MOST_BLAMELESS_DEATHS:
                raise RunError(f"between calls, {call.name} {again}\n{again.last_output}") from None
            waiting += remaining(rows, again, seeded=True)
            continue
        returns.update(zip(rows.tolist(), part.value, strict=True))
        whole.errors |= part.errors
        whole.warnings |= part.warnings
        whole.tracebacks |= part.tracebacks
    places = sorted(returns)
    whole.value = assemble([returns[row] for row in places], places, len(call.states), whole.shape)
    return whole
