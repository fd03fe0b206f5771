"""Exact studies, against sums over outcomes made with SciPy."""

import itertools
import re

import numpy as np
import pytest
import yaml
from scipy import stats

import simstudy
from simstudy import InputError
from tests import manual

PAGE = manual.text("planning#exact-studies")
EXAMPLES = manual.studies("planning#exact-studies")
LISTED = [
    pair
    for line in re.findall(r"^\| .*? \| (`draw.*) \|$", PAGE, re.MULTILINE)
    for draws, counts in [line.split(" | ")]
    for pair in zip(
        re.findall(r"`(.*?)`", draws), itertools.cycle(re.findall(r"[\d,]+", counts)), strict=False
    )
]


def exact(data, method="sum(x)", **keys):
    return {"exact": True, "data": data, "methods": {"m": method}, **keys}


def values(run, *keys):
    return run.summary.set_index(list(keys))["value"]


def test_published_coverage_and_its_curves(run_study):
    run = run_study("binomial_coverage")
    found = values(run, "method", "p")
    assert [round(found[method, 0.95], 7) for method in ("wald", "wilson", "bootstrap")] == [
        0.7820788,
        0.9392284,
        0.7820788,
    ]
    x = np.arange(31)
    limits = {
        "wilson": np.array([stats.binomtest(k, 30).proportion_ci(method="wilson") for k in x]).T,
        "bootstrap": stats.binom.ppf([[0.025], [0.975]], 30, x / 30) / 30,
    }
    for (method, (lower, upper)), p in itertools.product(limits.items(), np.arange(50, 100) / 100):
        expected = stats.binom.pmf(x, 30, p) @ ((lower <= p) & (p <= upper))
        assert found[method, p] == pytest.approx(expected, abs=1e-12)
    assert (run.summary["mcse"] == 0).all()


def test_expected_width_where_scenarios_differ_in_their_outcomes(run_study):
    run = run_study("clopper_pearson_width", "grid.n=10,50", "grid.p=0.3")
    for n in (10, 50):
        widths = [np.diff(stats.binomtest(k, n).proportion_ci())[0] for k in range(n + 1)]
        expected = stats.binom.pmf(range(n + 1), n, 0.3) @ widths
        assert values(run, "measure", "n")["width", n] == pytest.approx(expected, abs=1e-9)
    weights = run.replicates().groupby("n")["weight"]
    assert weights.size().tolist() == [11, 51]
    np.testing.assert_allclose(weights.sum(), 1)


def test_the_manuals_examples(run_study):
    simple, staged = (values(run_study(study), "method", "p") for study in EXAMPLES)
    first = stats.binom(10, 0.1)
    success = sum(first.pmf(k) * stats.binom.sf(5 - k, 19, 0.1) for k in range(2, 11))
    assert staged["success", 0.1] == pytest.approx(success)
    assert staged["patients", 0.1] == pytest.approx(10 + 19 * first.sf(1))
    for value in (*simple[:, 0.95], *staged[:, 0.1]):
        assert f"{value:.7g}" in PAGE


@pytest.mark.parametrize(("draw", "count"), LISTED)
def test_the_manuals_counts_of_outcomes(run_study, draw, count):
    weights = run_study(exact({"x": draw}, "1", parameters={"p": 0.3})).replicates()["weight"]
    assert f"{len(weights):,}" == count
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("data", "method", "mean", "variance"),
    [
        ({"x": "draw(bernoulli([0.1, 0.5, 0.9]))"}, "sum(x)", 1.5, 0.43),
        ({"x": "draw(bernoulli([0.1, 0.5]), [3, 2])"}, "sum(x[:, 0])", 0.3, 0.27),
        ({"x": "draw(integers(1, 6)) + draw(integers(1, 6))"}, "x", 7, 35 / 6),
        ({"x": 'draw(categorical(["b", "a"], [0.3, 0.7]), 4)'}, 'sum(x == "a")', 2.8, 0.84),
        ({"n": "draw(binomial(4, 0.5))", "x": "draw(bernoulli(0.3), n)"}, "sum(x)", 0.6, 0.51),
        ({"x": "draw(binomial(draw(binomial(4, 0.5)), 0.3))"}, "x", 0.6, 0.51),
        (
            {"g": "draw(bernoulli(0.5), 3)", "x": "draw(bernoulli(0.2 + 0.4 * g))"},
            "sum(x)",
            1.2,
            0.72,
        ),
        ({"y": "draw(bernoulli(0.5), 2)", "x": "draw(empirical(y), 2)"}, "sum(x)", 1, 0.75),
        ({"g": "draw(bernoulli(0.5))", "x": "draw(binomial(2, 0.5)) if g else 5"}, "x", 3, 4.25),
        (
            {"x": "draw(mixture([bernoulli(0.5), integers(1, 1)], [0.4, 0.6]), 2)"},
            "sum(x)",
            1.6,
            0.32,
        ),
        ({"x": "draw(scipy.hypergeom(10, 4, 5))"}, "x", 2, 2 / 3),
        ({"x": "draw(normal()) if 1 > 2 else draw(bernoulli(1), 40)"}, "sum(x)", 40, 0),
    ],
)
def test_moments(run_study, data, method, mean, variance):
    run = run_study(exact(data, method, measures=["mean", "variance"]))
    assert run.summary["value"].tolist() == pytest.approx([mean, variance])


def test_a_test_that_fails_in_its_first_outcomes(run_study):
    data = {"x": "draw(bernoulli(0.5), 2)", "y": "draw(integers(1, 20), 2)"}
    run = run_study(exact(data, "t_test(x).estimate + mean(y)", measures=["mean", "failure"]))
    assert run.summary["value"].tolist() == pytest.approx([11, 0.5])


def test_a_failed_draw_fails_only_its_outcomes(run_study):
    data = {"k": "draw(integers(1, 4))", "x": "draw(binomial(2, k / 3))"}
    run = run_study(exact(data, "x", measures=["mean", "failure"]))
    assert run.summary["value"].tolist() == pytest.approx([4 / 3, 0.25])


def test_jobs_change_nothing_and_an_outcome_replays(run_study, cli):
    study = exact({"x": "draw(integers(0, 2), n)"}, grid={"n": [2, 9]})
    one, two = run_study(study, jobs=1), run_study(study, jobs=2)
    assert one.replicates().equals(two.replicates())
    replay = ("replay", one.folder, "--where", "n == 2", "--replicate")
    assert re.search(r"\[1,? 2\]", cli(*replay, 5).output)
    assert "not among 0 to 8" in cli(*replay, 9).output


def test_shards_verify_and_reuse(run_study, cli, write):
    study = exact({"x": "draw(binomial(n, 0.3), 2)"}, grid={"n": [1, 7, 40]}, measures=["mean"])
    path, whole = write("s.yaml", yaml.safe_dump(study)), run_study(study)
    for shard in ("1/2", "2/2"):
        cli("run", path, "--shard", shard, "--fresh")
    assert cli("merge", "s", "s~1").exit_code == 0
    assert simstudy.load("s").replicates().equals(whole.replicates())
    assert cli("verify", "s").exit_code == 0
    grown = simstudy.run(path, ["grid.n=7,9", "+methods.top=max(x)", "replicates=3"])
    assert grown.record["reused"]
    assert values(grown, "method", "n")["m"].tolist() == pytest.approx([4.2, 5.4])
    assert simstudy.run(path, ["exact=false", "replicates=4"]).summary["mcse"].iloc[-1] > 0


@pytest.mark.parametrize(
    ("draw", "method", "message"),
    [
        ("draw(normal(), 3)", "sum(x)", "data.x: a continuous distribution"),
        ("draw(mixture([bernoulli(0.5), normal()], [0.5, 0.5]))", "x", "continuous"),
        ("draw(poisson(3))", "x", "endless outcomes. Cut it with truncated"),
        ("draw(bernoulli(0.5), 1000000)", "sum(x)", "too many to list.*binomial"),
        ("draw(integers(1, 3000)) * draw(integers(1, 3000))", "x", "more than 5,000,000"),
        ("sample([1, 2, 3], 2)", "sum(x)", "not of sample"),
        ("draw(bernoulli(0.5), 3)", "bootstrap(mean(x))", "methods.m: a method .* cannot draw"),
        ("draw(bernoulli(0.5))", "x + draw(bernoulli(0.5))", "cannot draw"),
    ],
)
def test_refusals(run_study, tmp_path, draw, method, message):
    with pytest.raises(InputError, match=message):
        run_study(exact({"x": draw}, method))
    assert not list(tmp_path.iterdir())


def test_python_may_compute_but_not_draw(run_study, write):
    source = """
        import numpy as np
        def half(x): return x / 2
        def own(x, rng): return x + rng.normal()
        def hidden(x): return x + np.random.normal()
    """
    keys = {"python": str(write("f.py", source)), "measures": ["mean"]}
    data = {"x": "draw(binomial(10, 0.3))"}
    assert run_study(exact(data, "half(x)", **keys)).summary["value"][0] == pytest.approx(1.5)
    for method in ("own(x)", "hidden(x)"):
        with pytest.raises(InputError, match="exact study"):
            run_study(exact(data, method, **keys))
