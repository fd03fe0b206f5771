from collections import defaultdict

import pytest

from simstudy.store import writer
from simstudy.store.tallies import Tally

SOURCE = """
    import warnings

    def noisy(x):
        warnings.warn("common")
        warnings.warn(f"value {x[0]:.2f}")
        if x[1] > 0.5:
            raise ValueError(f"{x[1]:.2f}\\nis too large")
        return x[0]

    def two(x):
        return {name: value if value < 0.5 else float("nan") for name, value in zip("ab", x)}
"""


@pytest.mark.parametrize("rows_in_part", [1, 10**6])
def test_counts_are_those_of_the_replicates(run_study, write, monkeypatch, rows_in_part):
    monkeypatch.setattr(writer, "ROWS_IN_PART", rows_in_part)
    study = {
        "python": str(write("own.py", SOURCE)),
        "replicates": 200,
        "grid": {"n": [2, 3]},
        "data": {"x": "draw(normal(), n)"},
        "methods": {"noisy": "noisy(x)", "two": "two(x)"},
    }
    run = run_study(study, jobs=1)
    rows, places = run.replicates(), defaultdict(set)
    for row in rows[rows.error.notna()].itertuples():
        places["error", row.method, row.error].add((row.n - 2, row.replicate))
    for row in rows[rows.warning.notna()].itertuples():
        for line in row.warning.split("\n"):
            places["warning", row.method, line].add((row.n - 2, row.replicate))
    tallies = run.tallies()
    assert len(tallies) == len(places) > 200
    assert set(tallies) == {Tally(*key, len(own), *min(own)) for key, own in places.items()}
    assert (tallies[0].method, tallies[0].message) == ("two", "the result is missing")
