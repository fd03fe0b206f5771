import pytest

import simstudy

FIRST = {
    "name": "demo",
    "replicates": 300,
    "parameters": {"n": 20},
    "data": {"x": "draw(normal(), n)"},
    "truth": 0,
    "methods": {"a": "mean(x)", "b": "median(x)"},
    "measures": ["bias"],
}
SHIFTED = FIRST | {"methods": {"a": "mean(x) + 1", "b": "median(x)"}}
GRID = SHIFTED | {"parameters": {}, "grid": {"n": [10, 20]}, "measures": {"miss": "rmse"}}


@pytest.fixture
def runs(cli):
    return [simstudy.run(FIRST, tag="draft"), simstudy.run(SHIFTED), simstudy.run(GRID)]


def test_the_log_says_what_changed_and_what_moved(runs, cli):
    simstudy.run(GRID)
    simstudy.run(FIRST)
    found = simstudy.history("demo")
    assert list(found.table.id) == [run.id for run in (*runs, runs[0])]
    assert list(found.table.moved[1:3]) == [1, 0]
    assert found.table.changes[1] == "~ methods.a: mean(x) -> mean(x) + 1"
    shown = cli("history", "demo").stdout
    assert shown == f"{found!r}\n"
    for text in ("(draft)", "* bias of a: ", "by 1 (0)", "Repeated unchanged", "Back to version 1"):
        assert text in shown
    assert list(simstudy.history("demo", limit=2).table.moved) == list(found.table.moved[2:])


def test_a_measure_is_followed_from_a_parameter_to_a_factor(runs, cli):
    found = simstudy.history("demo", "bias", where="n == 20")
    expected = [simstudy.summary(run, "bias").query("method == 'a'").value.iloc[-1] for run in runs]
    assert list(found.summary.query("method == 'a'").value) == expected
    assert list(found.table.cells[1:]) == [2, 2]
    assert any(list(line.get_ydata()) == expected for line in found.plot().axes[0].lines)
    assert set(simstudy.history("demo", "miss").summary.version) == {3}
    assert "1 draft" in cli("history", "demo", "--measure", "bias").stdout
    for wrong in (["--measure", "bais"], ["--where", "m == 1"]):
        assert cli("history", "demo", *wrong).exit_code == 2
    assert cli("history", "other").exit_code == 2


def test_a_damaged_run_is_named_and_passed_over(runs):
    runs[1].reader.paths[0].write_bytes(b"")
    found = simstudy.history("demo")
    assert list(found.table.id) == [runs[0].id, runs[2].id]
    assert runs[1].id in found.notes[0]


def test_tables_of_several_runs_show_their_tags(runs, cli):
    assert set(simstudy.summary(runs[:2]).tags) == {"draft", ""}
    assert "(draft)" in cli("compare", "draft", "demo").stdout


def test_a_sweep_is_drawn_with_its_overrides_as_factors(cli):
    swept = simstudy.sweep(FIRST, "parameters.n=5,10,20", tag="sweep")
    lines = simstudy.plot("sweep", measure="rmse", x="n", method="a").axes[0].lines
    expected = list(simstudy.summary(swept, "rmse").query("method == 'a'").value)
    assert any(list(line.get_ydata()) == expected for line in lines)
    for kind in ("box", "sample"):
        assert "name one run" in cli("plot", "sweep", "--kind", kind).stderr
    assert simstudy.plot([swept[0], simstudy.run(SHIFTED, "parameters.n=5")], x="run").axes
