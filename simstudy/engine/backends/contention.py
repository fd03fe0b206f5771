"""Telling from the use of the cores that threads are waiting for the GIL."""

import os
import time
from dataclasses import dataclass

_SECONDS_IN_WINDOW = 0.75
_SECONDS_SAVED = 2.0  # well over what starting the processes costs
_LEAST_CORES_USED = 0.8  # less, and nothing holds the GIL all the time
_LEAST_GAIN = 1.4


@dataclass(frozen=True)
class Usage:
    """Running totals: the clock, this process's CPU seconds, idle core seconds, and cost done."""

    seconds: float
    busy: float
    idle: float
    cost: int


class Contention:
    def __init__(self) -> None:
        self._next_look = time.monotonic() + _SECONDS_IN_WINDOW
        self._last: Usage | None = None

    def calls_for_processes(self, jobs: int, cost_left: int) -> bool:
        if jobs == 1 or (now := time.monotonic()) < self._next_look:
            return False
        usage = Usage(now, time.process_time(), _idle_seconds(), -cost_left)
        before, self._last, self._next_look = self._last, usage, now + _SECONDS_IN_WINDOW
        return before is not None and processes_pay(before, usage, jobs, cost_left)


def processes_pay(before: Usage, after: Usage, jobs: int, cost_left: int) -> bool:
    """Cores must stand idle: on a machine that is busy otherwise, processes get no more."""
    seconds = after.seconds - before.seconds
    used, idle = (after.busy - before.busy) / seconds, (after.idle - before.idle) / seconds
    if used < _LEAST_CORES_USED or after.cost <= before.cost:
        return False
    gain = min(jobs, used + idle) / used
    seconds_left = cost_left * seconds / (after.cost - before.cost)
    return gain >= _LEAST_GAIN and seconds_left * (1 - 1 / gain) >= _SECONDS_SAVED


def _idle_seconds() -> float:
    import psutil

    times = psutil.cpu_times(percpu=True)
    ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
    return sum(core.idle for number, core in enumerate(times) if number in ours)
