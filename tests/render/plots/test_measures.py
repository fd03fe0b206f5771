import re
import shlex

import numpy as np
import pytest

from simstudy import InputError
from simstudy.commands.plot.main import main_figures
from simstudy.render.plots.style import PALETTE

HEAVY = "noise == 'heavy'"


def study(grid, **more):
    lines = {"data": {"x": "draw(normal(), 3)"}, "truth": 0, "methods": {"t": "t_test(x)"}}
    return {"replicates": 5, "grid": grid, "measures": ["coverage"], **lines, **more}


def test_a_curve_shows_the_summary_in_rising_order_with_its_band_and_level(tests_run):
    (axes,) = tests_run.plot(measure="coverage", where=HEAVY, method="z").axes
    rows = tests_run.summary.query(f"{HEAVY} and method == 'z' and measure == 'coverage'")
    rows = rows.sort_values("n")
    nominal, *_, line = axes.lines
    assert line.get_xydata().tolist() == rows[["n", "value"]].to_numpy().tolist()
    assert line.get_color() == PALETTE[1].lower()  # that of the second method, though it is alone
    assert nominal.get_ydata()[0] == 0.95
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert set(band) == {*rows.lower, *rows.upper}


def test_a_heatmap_puts_each_value_in_its_tile(tests_run):
    axes = tests_run.plot(measure="mae", x="n", y="noise", method="median").axes[0]
    estimates = tests_run.replicates().query("method == 'median'")
    errors = abs(estimates.estimate - 1).groupby([estimates.noise.astype(str), estimates.n]).mean()
    assert np.allclose(axes.images[0].get_array(), errors.unstack().loc[["normal", "heavy"]])


def test_lollipops_and_steps_follow_their_labels(tests_run):
    rows = tests_run.summary.query("method == 't' and measure == 'width'")
    value = {f"noise = {r.noise}, n = {r.n}": r.value for r in rows.itertuples()}
    (axes,) = tests_run.plot("lollipop", measure="width", method="t").axes
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert {labels[round(y)]: x for x, y in axes.lines[-1].get_xydata()} == value
    top, _ = tests_run.plot("nested-loop", measure="width", method="t").axes
    assert top.lines[0].get_ydata()[::2].tolist() == [value[label] for label in labels]


def test_an_overview_gives_medians_over_the_other_factors(tests_run):
    panels = tests_run.plot("overview", measure="width", method="t").axes
    [by_noise] = [axes for axes in panels if axes.get_xlabel() == "noise"]
    rows = tests_run.summary.query("method == 't' and measure == 'width'")
    medians = rows.groupby("noise").value.median()[["normal", "heavy"]]
    assert np.allclose(by_noise.lines[0].get_ydata(), medians)


def test_the_nominal_level_follows_a_factor(run_study):
    (axes,) = run_study(study({"confidence": [0.8, 0.9, 0.99]})).plot().axes
    assert axes.lines[-1].get_ydata().tolist() == [0.8, 0.9, 0.99]


@pytest.mark.parametrize(
    ("grid", "title"),
    [
        ({"a": ["p", "q"]}, "Coverage (t)"),
        ({"a": "range(500)"}, "Coverage by a (t)"),
        ({"a": [f"level {i}" for i in range(100)]}, "Coverage by a (t)"),
        ({"a": "range(30)", "b": "range(20)"}, "Coverage by a and b (t)"),
        ({name: [0, 1] for name in "abcdef"}, "Coverage by scenario (t)"),
        (
            dict.fromkeys("abcd", "range(5)"),
            "Coverage by each factor, over 625 scenarios (t)",
        ),
    ],
)
def test_the_default_suits_the_grid(run_study, grid, title):
    ((name, figure),) = main_figures(run_study(study(grid)))
    assert (name, figure.get_suptitle().replace("\n", " ")) == ("Coverage", title)


def test_the_advice_on_a_crowded_picture_works(run_study):
    run = run_study(study({"a": "range(9)", "b": [[1, n] for n in range(8)], "c": "range(7)"}))
    options = {"x": "a", "facet": ["b", "c"]}
    with pytest.raises(InputError, match="56 panels") as caught:
        run.plot(**options)
    _, where = shlex.split(re.search("`where`.*", str(caught.value))[0])
    assert len(run.plot(where=where, **options).axes) == 7


def test_gaps_and_failures_are_told(run_study, words):
    data = {"x": "draw(normal(), a)"}
    run = run_study(study({"a": [1, 2, 3, 4], "b": [1, 2]}, where="a != 3 or b == 1", data=data))
    assert "up to 100% of a cell (t). Not drawn: 2 missing" in words(run.plot())
    assert "Grey tiles" in words(run.plot("heatmap"))


def test_a_report_gets_pictures_of_any_number_of_methods(run_study, words):
    run = run_study(study({"a": [1, 2, 3]}, methods={f"m{i}": "t_test(x)" for i in range(30)}))
    assert "The first 24 of 30 methods" in words(main_figures(run)[0][1])


def test_a_mean_that_may_be_zero_keeps_the_axis_linear(run_study):
    study = {
        "replicates": 100,
        "grid": {"n": [1, 2, 3]},
        "data": {"x": "draw(normal())"},
        "methods": {"small": "0.01 + x", "large": "100 * n + x"},
        "measures": ["mean"],
    }
    shift = run_study(study).summary.query("method == 'small'").value.iloc[0] - 0.01
    run = run_study(study, f"methods.small=0.01 + x - {shift:.6f}")
    assert run.summary.value.min() > 0
    assert run.plot().axes[0].get_yscale() == "linear"
