"""Each measure's Monte Carlo SE against its real spread over many independent copies of a study.

python -m benchmarks.measure_errors [COPIES]
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import simstudy


@simstudy.measure
def correlation(estimate, se):
    return np.corrcoef(estimate, se)[0, 1]


STUDY = {
    "replicates": 1000,
    "data": {"x": "draw(exponential(), 15) - 1 + effect + 0 * copy"},  # each copy draws anew
    "truth": "effect",
    "methods": {
        "t": "t_test(x)",
        "sign": "sign_test(x)",
        "fragile": "t_test(x if x[0] < 1.5 else x[:1])",
    },
    "measures": [
        "rejection(0.01)",
        "adjusted_power(effect=0)",
        "mean(abs(estimate - truth) < se)",
        "sd((estimate - truth) / se)",
        "quantile(upper - lower, 0.9)",
        "bias(given=p_value <= 0.05)",
        "coverage(given=p_value <= 0.05)",
        "bias_eliminated_coverage",
    ],
}
VARIANTS = {
    "drop": {},
    "count": {"on_failure": "count"},
    "drop_all, shared draws": {"on_failure": "drop_all", "share_draws": ["effect"]},
    "own measure": {
        "python": [correlation],
        "measures": ["correlation"],
        "methods": {"t": "t_test(x)"},
    },
}


def held_to_spread(cells):
    """The root mean square SE over the real SD, and how often the limits hold the overall mean."""
    centre = cells.value.mean()
    ratio = np.sqrt(np.mean(cells.mcse**2)) / cells.value.std()
    covered = np.mean((cells.lower <= centre) & (centre <= cells.upper))
    return pd.Series({"value": centre, "SE / SD": ratio, "limits cover": covered})


def main(copies=1000):
    grid = {"effect": [0, 0.5], "copy": list(range(copies))}
    for name, keys in VARIANTS.items():
        with tempfile.TemporaryDirectory() as out:
            summary = simstudy.run({**STUDY, "grid": grid, **keys}, out=out, jobs=1).summary
        cells = summary.query("effect > 0").groupby(["method", "measure"], sort=False)
        print(f"\n{name}\n{cells.apply(held_to_spread).round(3).to_string()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
