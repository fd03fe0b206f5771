"""How often the 95% Monte Carlo limits of a run stopped by `until` hold the true value.

    python benchmarks/until_coverage.py [--copies 4000]

Each copy is a scenario with its own random numbers, and so an independent run. Beside it stands
a run without `until` whose fixed number of replicates is the mean of those stopped.
"""

import argparse
import tempfile

import simstudy

RATES = [(0.5, 0.02), (0.05, 0.005), (0.02, 0.005), (0.01, 0.005), (0.005, 0.005), (0.002, 0.005)]
RATES += [(0.01, 0.002), (0.005, 0.002), (0.002, 0.002), (0.0005, 0.002), (0.0, 0.002)]
#: A name, what a replicate gives, the measure, its true value, and the SE to stop at.
CASES = [
    *((f"a rate of {p}", f"draw(uniform(min=zero)) < {p}", "rate", p, se) for p, se in RATES),
    ("a normal mean", "draw(normal(zero))", "mean", 0, 0.03),
    ("a lognormal mean", "exp(draw(normal(zero)))", "mean", 1.6487212707, 0.05),
    ("an MSE", "draw(normal(zero))", "mse", 1, 0.04),
]


def study_of(value, measure, copies):
    return {
        "grid": {"copy": list(range(copies))},
        "parameters": {"zero": "0 * copy"},  # which gives each copy its own streams
        "data": {"x": value},
        "truth": 0,
        "methods": {"m": "x"},
        "measures": [measure],
    }


def coverage(study, truth):
    """The share of the copies whose limits hold the truth, and their mean replicates."""
    with tempfile.TemporaryDirectory() as out:
        summary = simstudy.run(study, out=out, progress=False).summary
    return ((summary["lower"] <= truth) & (truth <= summary["upper"])).mean(), summary[
        "used"
    ].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--copies", type=int, default=4000)
    copies = parser.parse_args().copies
    print("| | SE | replicates | coverage | with fixed replicates |\n|---|---|---|---|---|")
    for name, value, measure, truth, se in CASES:
        study = study_of(value, measure, copies)
        stopped, count = coverage(study | {"replicates": 10**6, "until": {measure: se}}, truth)
        fixed, _ = coverage(study | {"replicates": round(count)}, truth)
        print(f"| {name} | {se} | {count:,.0f} | {stopped:.3f} | {fixed:.3f} |", flush=True)


if __name__ == "__main__":
    main()
