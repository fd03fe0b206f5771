import io

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import stats

from simstudy import InputError
from simstudy.render.plots.sheet import picture_bytes
from simstudy.render.plots.style import text

ONE = "noise == 'normal' and n == 5"


@pytest.fixture
def rows(tests_run):
    return tests_run.replicates().query(f"{ONE} and method == 'z'")


def test_intervals_mark_the_misses(tests_run, rows):
    (axes,) = tests_run.plot("intervals", where=ONE, method="z").axes
    misses = rows.head(100).query("lower > 1 or upper < 1")
    drawn = np.array(axes.collections[1].get_segments())
    assert drawn[:, :, 0].tolist() == misses[["lower", "upper"]].to_numpy().tolist()
    assert drawn[:, 0, 1].tolist() == misses.replicate.tolist()
    assert axes.get_title() == f"{len(misses)} of 100 miss"


def test_running_values_start_and_end_right(tests_run, rows):
    (axes,) = tests_run.plot("running", measure="bias", where=ONE, method="z").axes
    counts, values = axes.lines[0].get_data()
    assert counts[-1] == 200
    assert np.allclose(values, [rows.estimate[:count].mean() - 1 for count in counts])


def test_p_values_give_their_distribution_function(tests_run, rows):
    (axes,) = tests_run.plot("p-values", where=ONE, method="z").axes
    levels, shares = axes.lines[0].get_data()
    assert np.allclose(shares, stats.ecdf(rows.p_value).cdf.evaluate(levels))


def test_versus_pairs_by_replicate(tests_run, rows):
    (axes,) = tests_run.plot("versus", x="median", y="z", where=ONE).axes
    medians = tests_run.replicates().query(f"{ONE} and method == 'median'").estimate
    assert np.array_equal(axes.collections[0].get_offsets(), np.c_[medians, rows.estimate])


def test_a_box_has_the_quartiles(tests_run, rows):
    (axes,) = tests_run.plot("box", where=ONE, method="z").axes
    edges = np.unique(axes.patches[0].get_path().vertices[:, 1])
    assert edges.tolist() == np.sort(rows.estimate)[[49, 149]].tolist()


def test_exact_outcomes_are_weighted(exact_run):
    wald, wilson = exact_run.plot("zip").axes
    assert (wald.get_title(), wilson.get_title()) == ("wald: 78.2% cover", "wilson: 93.9% cover")
    assert len(wald.collections[1].get_segments()) == round(500 * (1 - 0.7820788))
    (axes,) = exact_run.plot("histogram", method="wald").axes
    at, height = np.array(axes.collections[0].get_segments())[:, 1].T
    assert np.allclose(height, stats.binom.pmf(np.rint(30 * at), 30, 0.95))
    with pytest.raises(InputError, match="exact run"):
        exact_run.plot("running")


def test_what_is_left_out_is_told(run_study, words):
    lines = {"data": {"x": "draw(cauchy())"}, "methods": {"m": "x if x < 1 else nan"}}
    run = run_study({"replicates": 1000, "grid": {"a": "range(40)"}, **lines})
    failed = run.replicates().query("a == 0").estimate.isna().sum()
    text = words(run.plot("histogram"))
    assert "12 of 40 panels" in text
    assert f"Left out as failed: {12 * failed:,} replicates" in text
    assert "Beyond the axes" in text


def test_an_interval_without_a_truth_does_not_count_as_covering(run_study):
    study = {"replicates": 200, "data": {"u": "draw(uniform())"}, "truth": "u if u < 0.5 else nan"}
    run = run_study(study | {"methods": {"m": "result(lower=0.25, upper=1)"}})
    coverage = run.summary.query("measure == 'coverage'").value.item()
    assert run.plot("zip").axes[0].get_title() == f"{coverage:.1%} cover"


def test_a_narrow_histogram_shows_beside_a_wide_one(run_study):
    methods = {"narrow": "5 + x / 1000", "wide": "10 * x"}
    study = {"data": {"x": "draw(normal())"}, "truth": 0, "methods": methods}
    figure = run_study(study).plot("histogram")
    pixels = imread(io.BytesIO(picture_bytes(figure, dpi=figure.dpi)))
    box = figure.axes[0].bbox
    panel = pixels[:, int(box.x0) : int(box.x1)]
    assert (panel[..., 2] - panel[..., 0] > 0.1).sum() > 50  # blue


def test_a_label_keeps_a_level_with_its_factor():
    assert text("n = 200, size = 0.5", 16, 2) == "n = 200,\nsize = 0.5"
