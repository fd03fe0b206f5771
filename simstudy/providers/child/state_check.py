"""Refusing functions whose state between calls depends on which replicates came before.

A child that has just loaded the code repeats a call. A cache of exact values, or a workspace that
each call overwrites, then holds the same in both children. A simulated value, a generator or a
warm start does not.
"""

import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from simstudy.core.errors import InputError
from simstudy.providers.child.messages import CallRequest, CallResult, State
from simstudy.providers.child.pool import Pool
from simstudy.providers.child.process import Died

_WHOLE_CHECKS = 3  # for each variable, of the first batches that change it
_FREE_SECONDS = 1.0  # for the other checks, after which they get a share of the time
_SHARE_OF_TIME = 0.03
_OTHER_STREAMS = np.uint64(0x9E3779B97F4A7C15)


class StateCheck:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._checked: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._began = time.perf_counter()
        self._spent = 0.0

    def check(self, call: CallRequest, outcome: CallResult, row_by_row: bool) -> None:
        """`row_by_row` says that what a call leaves behind is the work of its last row alone."""
        call = replace(call, seeded=call.seeded or outcome.drew_globally, partial=True)
        with self._lock:
            self._pool.describe()  # the first start is no part of the cost
            began = time.perf_counter()
            if any(self._checked[name] < _WHOLE_CHECKS for name in outcome.newly_kept):
                self._checked.update(outcome.newly_kept.keys())
                earlier = replace(call, states=call.states ^ _OTHER_STREAMS)
                self._compare(outcome.newly_kept, [earlier, call])
            if self._spent < _FREE_SECONDS + _SHARE_OF_TIME * (began - self._began):
                last = replace(call, rows=call.rows[-1:]) if row_by_row else call
                self._compare(outcome.state, [last])
            self._spent += time.perf_counter() - began

    def close(self) -> None:
        self._pool.close()

    def _compare(self, state: State, calls: list[CallRequest]) -> None:
        self._pool.reload()
        try:
            *_, again = [
                self._pool.call(replace(call, auditing=False, reports_state=True)) for call in calls
            ]
        except Died:
            return
        for name, parts in again.state.items():
            if any(state.get(name, {}).get(part, found) != found for part, found in parts.items()):
                raise InputError(
                    f"{name} keeps something between calls that depends on which replicates came "
                    "before, so the results would change with the number of jobs. Compute a "
                    "simulated value under `parameters` and pass it in, draw from a parameter "
                    "named rng, and make anything else anew in each call"
                )
