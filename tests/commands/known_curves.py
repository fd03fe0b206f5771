"""The search on curves whose true answer is known, with binomial noise in place of a study."""

import math

import numpy as np
from scipy import special, stats

from simstudy.commands.solve.answer import conclude
from simstudy.commands.solve.curve import LIMIT, Curve, Point, Question
from simstudy.commands.solve.search import Search, first_request
from simstudy.library.inference.proportion import proportion_limits

_SIZES = np.arange(201)
BINOMIAL_POWER = stats.binom.sf(stats.binom.isf(0.05, _SIZES, 0.2), _SIZES, 0.4)
_Z = LIMIT + special.ndtri(0.8)


def z_power(shift):
    return special.ndtr(shift - LIMIT)


#: The curve, its range, whether it is whole and stepped, and where it reaches 0.8 for good.
CURVES = {
    "size": (lambda n: z_power(0.2 * n**0.5), 5, 500, True, False, math.ceil((_Z / 0.2) ** 2)),
    "large": (lambda n: z_power(0.02 * n**0.5), 5, 1e5, True, False, math.ceil((_Z / 0.02) ** 2)),
    "effect": (lambda d: z_power(5 * d), 0, 2, False, False, _Z / 5),
    "falling": (lambda sd: z_power(5 / sd), 0.5, 10, False, False, 5 / _Z),
    "sawtooth": (lambda n: BINOMIAL_POWER[int(n)], 5, 200, True, True, 38),
}


def solve_known(name, replicates, rng):
    rate, low, high, whole, stepped, _ = CURVES[name]
    question = Question("x", low, high, whole, "rejection", "=", 0.8, False, replicates)

    def measure(values, count):
        hits = rng.binomial(count, [rate(at) for at in values])
        share, limits = hits / count, proportion_limits(hits, np.array(count), "wilson", 0.025)
        columns = share, np.sqrt(share * (1 - share) / count), *limits
        rows = zip(values, *(column.tolist() for column in columns), strict=True)
        return [Point(*row, count, 0) for row in rows]

    search = Search(curve := Curve(question))
    curve.stepped = stepped
    curve.tried |= {point.at: point for point in measure(*first_request(question))}
    for request in search.requests():
        curve.tried |= {point.at: point for point in measure(*request)}
    final = measure(search.final_values(), replicates)
    return conclude(search, final, np.diag([point.mcse**2 for point in final]))
