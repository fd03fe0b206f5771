"""What to show where there is no room for all."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Ints

_FOREMOST = ("rejection", "coverage", "rate", "bias", "rmse", "empirical_se")


def spaced(count: int, most: int) -> Ints:
    """At most `most` of `count` positions, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def by_interest(measures: Sequence[str]) -> list[str]:
    return sorted(measures, key=lambda name: (*_FOREMOST, name).index(name))
