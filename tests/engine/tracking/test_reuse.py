import shutil

import numpy as np
import pytest

import simstudy
from simstudy.engine import provenance

ALL = 4 * 2 * 30
CODE = """
    import os

    def own(x):
        from helpers.late import FACTOR

        print("called")
        return FACTOR * x.mean() + float(os.environ.get("UNSEEN", 0))
"""


def reused(run):
    return sum(run.record.get("reused", {}).values())


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["replicates=50"], ALL),
        (["replicates=10"], ALL // 3),
        (["+methods.average=mean(x)"], ALL),
        (["~methods.t"], ALL // 2),
        (["grid.n=7,9,5"], ALL),
        (["grid.noise=heavy"], ALL // 2),
        (["methods.middle=median( x )", "description=other"], ALL),
        (["+grid.trim=[0.1,0.2]", "+methods.trimmed=trimmed_mean(x, trim)"], 2 * ALL),
        (["+data.unused=2 * x"], ALL),
        (["measures=[bias]"], ALL),
        (["measures=[failure]"], ALL),
        (["methods.middle=mean(x)"], ALL // 2),
        (["grid.noise.heavy=t(df=4)"], ALL // 2),
        (["+grid.m=[3]", "+data.y=draw(normal(), m)"], 0),
        (["parameters.shift=1"], 0),
        (["truth=0"], 0),
        (["seed=1"], 0),
        (["confidence=0.9"], 0),
        (["share_draws=[n]"], 0),
    ],
)
def test_only_what_changed_is_computed(run, study, assert_as_fresh, overrides, expected):
    first = run(study)
    second = run(study, *overrides)
    assert reused(second) == expected
    assert len(first.replicates()) == ALL
    shutil.rmtree(first.folder)
    assert_as_fresh(second)


def test_whole_levels_become_fractions(run, study, assert_as_fresh):
    study |= {"grid": study["grid"] | {"shift": [0, 1]}, "parameters": {}}
    run(study)
    second = run(study, "grid.shift=0,1,0.5")
    assert reused(second) == 2 * ALL
    assert_as_fresh(second)


@pytest.mark.parametrize("first", ["[bias]", "[mean]", "[rejection]", "[coverage,model_se]"])
@pytest.mark.parametrize("second", ["[bias]", "[mean]", "[rejection]", "[width,mean(se)]"])
def test_other_measures_give_the_fields_and_messages_of_a_fresh_run(
    run, study, assert_as_fresh, first, second
):
    study["truth"] = "shift if n > 5 or x[1] < 1.5 else nan"
    study["methods"] |= {
        "gaps": "result(estimate=x[0] if x[0] > -2 else nan, se=1 if x[2] < 3 else nan)",
        "few": "t_test(x[x > 0])",
    }
    run(study, f"measures={first}")
    assert_as_fresh(run(study, f"measures={second}"))


def test_fresh_takes_nothing(run, study):
    run(study)
    assert reused(run(study, fresh=True)) == 0


def test_exact_studies_are_reused(run, assert_as_fresh):
    study = {"exact": True, "grid": {"n": [4, 6]}, "data": {"k": "draw(binomial(n, 0.3))"}}
    study |= {"methods": {"share": "k / n"}}
    run(study)
    second = run(study, "grid.n=6,5")
    assert reused(second) == 7
    assert_as_fresh(second)
    assert reused(run(study, "+data.other=draw(bernoulli(0.5))")) == 0


@pytest.mark.parametrize("package", ["numpy", "simstudy source"])
def test_another_environment_takes_nothing(run, study, monkeypatch, package):
    run(study)
    monkeypatch.setitem(provenance.packages(), package, "other")
    assert reused(run(study)) == 0


def test_an_edited_column_invalidates_what_reads_it(run, study, write, assert_as_fresh):
    study["datasets"] = {"d": str(write("d.csv", "a,b\n1,2\n3,4\n"))}
    study["methods"] = {"a": "mean(x) + mean(d.a)", "b": "mean(x) + mean(d.b)"}
    run(study)
    write("d.csv", "a,b\n1,2\n3,5\n")
    second = run(study)
    assert reused(second) == ALL // 2
    assert_as_fresh(second)


def test_the_users_python(run, study, write, monkeypatch, capsys, assert_as_fresh):
    study |= {"python": str(write("code/own.py", CODE)), "methods": {"o": "own(x)", "m": "mean(x)"}}
    late = write("code/helpers/late.py", "FACTOR = 2")
    first = run(study, jobs=1)
    assert "called" in (first.folder / "printed.log").read_text()
    assert capsys.readouterr().err.count("printed.log") == 1
    assert run(study, jobs=1).id == first.id

    late.write_text("FACTOR = 2  # a remark")
    assert reused(run(study, jobs=1)) == ALL
    late.write_text("FACTOR = 1 + 1")
    assert reused(run(study, jobs=1)) == ALL // 2

    monkeypatch.setenv("UNSEEN", "1")
    last = run(study, jobs=1)
    assert reused(last) == ALL // 2
    assert "the environment variable UNSEEN has changed" in capsys.readouterr().err
    assert np.allclose(last.summary.value[0], first.summary.value[0] + 1)
    shutil.rmtree(late.parent.parent)
    assert_as_fresh(last)


def test_a_module_that_one_replicate_loads_still_counts(run, study, write):
    source = """
        def own(x, largest):
            if x[0] == largest:
                from rare import VALUE
                return VALUE
            return 0.0
    """
    study |= {"grid": {}, "replicates": 2000, "data": {"x": "draw(normal(), 2)"}}
    values = run(study | {"methods": {"first": "x[0]"}}).replicates().estimate
    study |= {"python": str(write("own.py", source))}
    study |= {"methods": {"own": f"own(x, {float(values[1000:].max())!r})"}}
    write("rare.py", "VALUE = 1.0")
    run(study, jobs=1)
    copy = run(study, "description=again", jobs=1)
    assert reused(copy) == 2000
    assert (copy.folder / "rare.py").read_text() == "VALUE = 1.0"
    write("rare.py", "VALUE = 2.0")
    assert run(study, jobs=1).replicates().estimate.max() == 2


@pytest.mark.parametrize("damage", ["cut", "flip", "remove"])
def test_a_damaged_part_is_computed_again(run, study, assert_as_fresh, capsys, damage):
    part = next((run(study).folder / "replicates").iterdir())
    content = bytearray(part.read_bytes())
    content[len(content) // 4] ^= 1
    part.write_bytes(content[:100] if damage == "cut" else content)
    if damage == "remove":
        part.unlink()
    second = run(study)
    assert part.name in capsys.readouterr().err
    assert_as_fresh(second)


RARE = "def own(x):\n    return x + {} * (x > 3.3)"
BESIDE = "import os, runpy, sys\nup = os.path.join(os.path.dirname(__file__), '..')\n"


@pytest.fixture
def long_study():
    data = {"x": "draw(normal(), 4)", "y": "x + draw(normal(), 4)"}
    return {"replicates": 2000, "data": data, "methods": {"o": "mean(own(x))"}}


def test_the_order_of_draws_numbers_exact_outcomes(run, assert_as_fresh):
    data = {"x": "draw(binomial(3, 0.4))", "y": "draw(bernoulli(0.3))"}
    study = {"exact": True, "data": data, "methods": {"sum": "x + y"}}
    run(study)
    assert_as_fresh(run(study | {"data": dict(reversed(data.items()))}))


def test_python_within_a_formula_counts(run, long_study, write):
    long_study |= {"python": str(write("own.py", RARE.format(1)))}
    long_study["methods"] = {"fit": 'ols("y ~ own(x)")'}
    run(long_study, jobs=1)
    write("own.py", RARE.format(2))
    assert reused(run(long_study, jobs=1)) == 0


@pytest.mark.parametrize(
    ("place", "source"),
    [
        ("lib/h.py", "sys.path.append(up + '/lib')\nimport h\ninner = h.own"),
        ("lib/h.py", "sys.path.append(up)\nfrom lib import h\ninner = h.own"),
        ("lib/h.py", "sys.path.append(os.path.abspath(up))\nfrom lib.h import own as inner"),
        ("code/h.py", "inner = runpy.run_path(os.path.dirname(__file__) + '/h.py')['own']"),
    ],
)
def test_modules_loaded_in_other_ways(run, long_study, write, tmp_path, place, source):
    own = write("code/own.py", f"{BESIDE}{source}\ndef own(x):\n    return inner(x)")
    long_study["python"] = str(own)
    write(place, RARE.format(1))
    first = run(long_study, jobs=1)
    assert reused(run(long_study, "description=again", jobs=1)) == 2000
    module = write(place, RARE.format(2))
    assert reused(run(long_study, jobs=1)) == 0
    module.unlink()
    assert simstudy.verify(shutil.move(first.folder, tmp_path / "far/away"), jobs=1).passed


def test_damage_to_a_run_spares_those_that_reused_it(run, study, assert_as_fresh):
    first, second = run(study), run(study, "description=again")
    first.reader.paths[0].write_bytes(b"")
    assert_as_fresh(second)


@pytest.mark.parametrize("finished", [True, False])
def test_a_changed_footer_is_not_believed(run, study, interrupted, assert_as_fresh, finished):
    part, *_ = (run if finished else interrupted)(study).reader.paths
    part.write_bytes(part.read_bytes().replace(b'"p_value"', b'"p_valuf"'))
    assert_as_fresh(run(study, "replicates=31"))


def test_a_field_that_one_scenario_did_not_store_is_computed(run, write, assert_as_fresh):
    study = {
        "python": str(write("own.py", "def own(x): return x")),
        "replicates": 4,
        "grid": {"k": [1, 2, 3]},
        "data": {"x": "own(draw(normal(), 9))"},
        "truth": 0,
        "methods": {"t": "t_test(x)", "m": "t_test(x) if k == 2 else mean(x)", "plain": "mean(x)"},
    }
    run(study, "measures=[bias]", jobs=1)
    second = run(study, "measures=[bias, coverage]", jobs=1)
    assert reused(second) == 3 * 4
    assert_as_fresh(second)
