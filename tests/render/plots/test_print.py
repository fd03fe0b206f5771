from itertools import combinations

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure

import simstudy
from simstudy import InputError

LABELS = {
    "n": "Observations in each sample, $n$",
    "noise": r"Distribution of $\varepsilon_i$",
    "heavy": "Student's $t$ with 3 degrees of freedom",
    "methods.t": "One-sample $t$ interval",
    "z": "Normal approximation",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    noise = {"normal": "normal()", "heavy": "t(df=3)"}
    study = {"replicates": 50, "grid": {"noise": noise, "n": [5, 1000, 1100]}, "truth": 0}
    study |= {"data": {"x": "draw(noise, n)"}, "methods": {"t": "t_test(x)", "z": "z_test(x)"}}
    return simstudy.run(study | {"labels": LABELS}, out=tmp_path_factory.mktemp("outputs"))


def drawn_texts(figure, monkeypatch):
    found, draw = {}, mpl.text.Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text():
            found[id(text)] = text
        draw(text, renderer)

    monkeypatch.setattr(mpl.text.Text, "draw", noting)
    figure.draw_without_rendering()
    return list(found.values())


@pytest.mark.parametrize("kind", ["curve", "lollipop", "heatmap", "nested-loop"])
def test_a_column_wide_figure_is_legible(run, kind, monkeypatch):
    figure = run.plot(kind, measure="coverage", width=3.4)
    texts = drawn_texts(figure, monkeypatch)
    assert figure.get_figwidth() == 3.4
    assert min(text.get_fontsize() for text in texts) >= 6.5
    assert not figure.get_suptitle()
    assert "50 replicates" in figure.caption
    assert "--" not in figure.caption + "".join(text.get_text() for text in texts)
    boxes = {text: text.get_window_extent() for text in texts}
    page = figure.bbox.padded(1)
    assert [
        t for t, box in boxes.items() if not all(page.contains(*p) for p in box.corners())
    ] == []
    level = [text for text in texts if text.get_rotation() % 90 == 0]
    assert [(a, b) for a, b in combinations(level, 2) if boxes[a].overlaps(boxes[b])] == []


def test_a_figure_that_cannot_be_read_is_refused(run):
    with pytest.raises(InputError, match="cannot be read at 2 by 1 inches"):
        run.plot(measure="bias", figsize=(2, 1))


def test_a_figure_of_one_cell_is_as_tall_as_its_text_needs(run):
    one = {"where": "noise == 'heavy' and n == 5", "method": "t", "measure": "bias"}
    figure = run.plot(width=3.4, **one)
    assert figure.axes[0].bbox.height / figure.dpi >= 0.4


def test_ones_own_axes_title_and_style(run):
    figure = Figure(figsize=(5, 2))
    other, axes = figure.subplots(1, 2)
    style = {"axes.prop_cycle": mpl.cycler(color=["red", "blue"]), "font.size": 13}
    with mpl.rc_context(style):
        options = {"measure": "width", "where": "noise == 'heavy'"}
        assert run.plot(ax=axes, title="$a$", **options) is figure
        assert run.plot(**options).axes[0].xaxis.label.get_fontsize() == 13
    assert (axes.get_title(), axes.get_xlabel()) == (r"\$a\$", LABELS["n"])
    assert {line.get_color() for line in axes.lines} == {"#ff0000", "#0000ff"}
    assert (other.has_data(), figure.get_figwidth(), figure.get_suptitle()) == (False, 5, "")
    with pytest.raises(InputError, match="2 panels, and `ax` has 1"):
        run.plot(measure="width", ax=other)


def test_a_method_under_another_shows_in_grey(run):
    figure = run.plot(measure="bias", where="noise == 'heavy'")
    _, marks, line, other_marks, other_line = figure.axes[0].lines
    assert marks.get_marker() != other_marks.get_marker()
    assert other_marks.get_markerfacecolor() == "none"
    assert (line.is_dashed(), other_line.is_dashed()) == (False, True)
    assert "The same values: One-sample t interval and Normal approximation." in figure.caption


def test_targets_on_other_scales_get_their_own_axes(run_study):
    study = {"replicates": 20, "grid": {"a": "range(4)", "b": "range(5)"}, "measures": ["mean"]}
    study |= {"data": {"x": "draw(normal(5))"}, "methods": {"m": {"low": "x", "high": "1e3 * x"}}}
    run = run_study(study)
    for kind in ("curve", "lollipop"):
        low, high = run.plot(kind).axes
        assert max(low.dataLim.max) < 20 < 1000 < max(high.dataLim.max)
    assert run.plot("nested-loop").axes[0].dataLim.y1 < 20


def test_a_mean_has_its_target_s_name_and_its_truth(run_study):
    value = '{"slope": 1 + mean(x), "far": 50 + mean(x)}'
    study = {"grid": {"n": [5, 9], "sd": [1, 2]}, "data": {"x": "draw(normal(0, sd), n)"}}
    run = run_study(study | {"methods": {"m": value}, "truth": 1, "measures": ["mean"]})
    near, wider = run.plot(x="n", facet="sd", target="slope", scale="free").axes
    far, _ = run.plot(x="n", facet="sd", target="far").axes
    assert near.get_ylabel() == "slope (mean)"
    assert [list(line.get_ydata()) for line in near.lines].count([1, 1]) == 1
    assert near.get_ylim() != wider.get_ylim()
    assert far.get_ylim()[0] > 40


@pytest.mark.parametrize("kind", ["box", "heatmap", "overview"])
def test_an_axis_names_the_factors_that_change_together(run_study, kind):
    study = {"cases": [{"n": 4, "m": 9}, {"n": 8, "m": 2}], "data": {"x": "draw(normal(m), n)"}}
    run = run_study(study | {"methods": {"a": "mean(x)"}, "replicates": 20})
    axes = run.plot(kind, **{"box": {}, "heatmap": {"y": "method"}}.get(kind, {})).axes[0]
    assert axes.get_xlabel() == "n, m"
    assert [label.get_text() for label in axes.get_xticklabels()] == ["4, 9", "8, 2"]


def test_the_points_of_an_irregular_design_are_not_joined(run_study):
    cases = [{"a": 1, "b": 9}, {"a": 2, "b": 1}, {"a": 3, "b": 5}]
    study = {"replicates": 20, "cases": cases, "methods": {"m": "draw(normal(b))"}}
    (axes,) = run_study(study).plot(measure="mean", x="a").axes
    assert [line.get_linestyle() for line in axes.lines] == ["None"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1, 9", "2, 1", "3, 5"]
