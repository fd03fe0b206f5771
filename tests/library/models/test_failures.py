import numpy as np
import pytest
from scipy.optimize import linprog

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import failure, numbers, on

X = [1.0, 2, 3, 4, 5, 6]
Y = [2.0, 1, 4, 3, 7, 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ols('y ~ x + I(2 * x + 1)')", "rank deficiency: I(2 * x + 1)"),
        ("glm('y ~ I(0 * x)', 'poisson')", "rank deficiency"),
        ("ols('y[:1] ~ x[:1]')", "fewer observations than terms"),
        ("ols('I(y * nan) ~ x')", "no complete observations"),
        ("cox('y[:0] ~ x[:0]')", "no complete observations"),
        ("ols('y ~ log(x - 1)')", "infinite"),
        ("ols('log(y - 1) ~ x')", "infinite"),
        ("glm('y ~ x', 'poisson', offset=log(x - 1))", "infinite"),
        ("ols('y ~ C(x % 2, levels=[0, 1, 2])')", "level 2 of"),
        ("ols('y ~ C(x % 3, levels=[0, 1])')", "not one of its levels"),
        ("ols('y ~ C(x > 9)')", "level True of"),
        ("ols('y ~ C(0 * x)')", "only one level"),
        ("ols('y ~ I(x == 1)', cov='HC3')", "leverage 1"),
        ("ols('y ~ C(x % 3)', cov='HC2', cluster=x % 3)", "leverage 1"),
        ("ols('y ~ x', cluster=0 * x)", "fewer than two clusters"),
        ("wald_test(ols('y ~ x + I(x**2)', cluster=x % 2))", "singular"),
        ("glm('I(x > 3) ~ x', 'binomial')", "separation"),
        ("glm('I(x > 3) ~ I(x > 4)', 'binomial')", "separation"),
        ("glm('I(y * (x > 2)) ~ I(x > 2)', 'poisson')", "separation"),
        ("glm('I(x > 9) ~ x', 'binomial')", "no events"),
        ("glm('I(x > 0) ~ x', 'binomial')", "only events"),
        ("glm('y ~ x', 'binomial')", "between 0 and 1"),
        ("glm('I(x != 2) ~ x', 'binomial', link='log')", "did not converge"),
        ("cox('y ~ x', event=x > 9)", "no events"),
        ("cox('y ~ x', event=x)", "event must be"),
        ("cox('x ~ I(x > 3)')", "monotone likelihood"),
        ("cox('y ~ I(x % 2)', strata=x % 2)", "rank deficiency"),
        ("survival_regression('y ~ I(x > 3)', event=x > 3)", "monotone likelihood"),
        ("survival_regression('y ~ 1', event=y == 7)", "monotone likelihood"),
        ("survival_regression('I(y - 1) ~ x')", "must be positive"),
        ("logrank_test(y, x > 3, event=x > 9)", "no events"),
        ("logrank_test(y, x > 9)", "fewer than two groups"),
        ("predict(ols('y ~ C(x % 2)'), {'x': 0.5})", "not one of its levels"),
    ],
)
def test_a_replicate_fails_with_its_reason(call, message):
    assert message in failure(call, x=X, y=Y)


def test_a_perfect_fit_has_estimates_but_no_test():
    value, faults = evaluate("ols('I(0 * x + 0.1) ~ x')['x']", {"x": Batch.shared(X)})
    assert value["estimate"] == pytest.approx(0, abs=1e-15)
    assert np.isnan(value["p_value"])
    assert "perfect" in faults.warnings[0]


def has_no_maximum(rising, level=None):
    """Whether some direction lowers none of `rising`, raises one, and leaves `level` alone."""
    equalities = {} if level is None else {"A_eq": level, "b_eq": np.zeros(len(level))}
    best = linprog(-rising.sum(0), -rising, np.zeros(len(rising)), bounds=(-1, 1), **equalities)
    return -best.fun > 1e-7


def small_samples(rows=150, n=12):
    rng = np.random.default_rng(2)
    x, d = rng.standard_t(3, (rows, n)), rng.permuted(np.tile(np.arange(n) < 4, (rows, 1)), axis=1)
    y = rng.permuted(np.tile(np.arange(n) < 2, (rows, 1)), axis=1) | (
        x + rng.normal(size=x.shape) > 1
    )
    return {"x": x, "d": d, "y": y, "time": np.ceil(4 * rng.exponential(np.exp(-x / 2)))}


def assert_fails_just_where(call, data, unbounded):
    errors = evaluate(call, {k: Batch.of(v) for k, v in data.items()}, len(unbounded)).faults.errors
    assert 5 < sum(unbounded) < len(unbounded) - 5
    infinite = np.array(["estimate is infinite" in str(error) for error in errors])
    # A likelihood that is flat in some direction, exactly or to rounding, fails in other words.
    flat = errors.astype(bool) & ~infinite
    assert flat.sum() <= 2
    assert infinite[~flat].tolist() == np.array(unbounded)[~flat].tolist()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_is_what_a_linear_program_finds(link):
    data = small_samples()
    designs = np.stack([np.ones_like(data["x"]), data["x"], data["d"]], axis=2)
    unbounded = [has_no_maximum(rows) for rows in designs * (2 * data["y"][..., None] - 1)]
    assert_fails_just_where(f"glm('y ~ x + d', 'binomial', link='{link}')", data, unbounded)


def test_zero_counts_are_what_a_linear_program_finds():
    data = small_samples()
    designs = np.stack([np.ones_like(data["x"]), data["x"], data["d"]], axis=2)
    unbounded = [has_no_maximum(-X[~y], X[y]) for X, y in zip(designs, data["y"], strict=True)]
    assert_fails_just_where("glm('y ~ x + d', 'poisson')", data, unbounded)


def test_monotone_likelihood_is_what_a_linear_program_finds():
    data = small_samples()
    designs, unbounded = np.stack([data["x"], data["d"]], axis=2), []
    for design, time, event in zip(designs, data["time"], data["y"], strict=True):
        pairs = event[:, None] & (time[:, None] <= time)
        unbounded.append(has_no_maximum((design[:, None] - design)[pairs]))
    assert_fails_just_where("cox('time ~ x + d', event=y)", data, unbounded)


def test_a_slight_overlap_is_no_separation():
    x = [-3, -2, -1, 1e-4, -1e-4, 1, 2, 3]
    y = np.arange(8) > 3
    fitted = numbers(on("glm('y ~ x', 'binomial').fitted", x=x, y=y))
    assert np.dot(x, y - fitted) == pytest.approx(0, abs=1e-12)


def test_a_rare_group_with_a_large_effect_converges():
    d = np.arange(20_000) < 4
    y = np.isin(np.arange(20_000), [0, 1, 2, 10, 11])
    slope = numbers(on("glm('y ~ d', 'binomial').coef", d=d, y=y))[1]
    assert slope == pytest.approx(np.log(3 * 19_994 / 2), rel=1e-9)


@pytest.mark.parametrize("line", ["draw(integers(0, 2), 7)", "sample(arange(30) % 3, 7)"])
def test_the_levels_of_a_draw_are_known(line):
    lines = {"g": line, "y": "draw(normal(), 7)"}
    fit, faults = evaluate("ols('y ~ C(g)')", rows=100, lines=lines)
    incomplete = [len(set(g)) < 3 for g in evaluate("g", rows=100, lines=lines).value.data]
    assert list(fit.targets()) == ["Intercept", "C(g)[T.1]", "C(g)[T.2]"]
    assert faults.failed.tolist() == incomplete
    assert any(incomplete)


def test_terms_that_can_differ_between_replicates_are_no_targets():
    lines = {"g": "draw(poisson(1), 20)", "y": "draw(normal(), 20)"}
    fit = evaluate("ols('y ~ C(g)')", lines=lines).value
    with pytest.raises(InputError, match="levels="):
        fit.targets()


@pytest.mark.parametrize(
    ("formula", "shifting", "steady"),
    [
        ("y ~ x + C(g)", ["Intercept", "C(g)[T.2]", "C(g)[T.19]"], "x"),
        ("y ~ z + x * C(g)", ["x", "x:C(g)[T.2]"], "z"),
    ],
)
def test_a_term_whose_reference_can_shift_is_refused(formula, shifting, steady):
    lines = {"g": "draw(poisson(1), 90)"} | dict.fromkeys("xyz", "draw(normal(), 90)")
    fit = evaluate(f"ols('{formula}')", lines=lines).value
    assert "estimate" in fit.item(steady)
    for name in shifting:
        with pytest.raises(InputError, match="depends on the levels of C"):
            fit.item(name)


def test_the_mean_of_a_level_that_does_not_occur_is_missing():
    lines = {"g": "draw(poisson(1), 20)", "y": "draw(normal(), 20)"}
    fit = evaluate("ols('y ~ 0 + C(g)')", lines=lines).value
    assert np.isnan(fit.item("C(g)[19]")["estimate"])


def test_a_risk_set_of_two_cannot_inform_two_terms():
    lines = dict.fromkeys("xz", "draw(normal(), 3)") | {"time": "ones(3)"}
    faults = evaluate("cox('time ~ x + z', strata=[0, 1, 0])", rows=20_000, lines=lines).faults
    assert all("rank deficiency" in str(error) for error in faults.errors)


@pytest.mark.parametrize("cov", ["HC0", "HC1"])
@pytest.mark.parametrize("call", ["ols('y ~ g'", "glm('y ~ g', 'poisson'"])
def test_a_clustered_variance_of_zero_is_a_failure(call, cov):
    data = {"y": [1, 4, 2, 7, 3, 9, 8], "g": [0, 0, 0, 1, 1, 1, 1]}
    assert "the clustered variance is 0" in failure(f"{call}, cluster=g, cov='{cov}')", **data)


def test_only_a_term_that_rests_on_one_cluster_loses_its_test():
    data = {"y": [1.1, 4, 2, 7, 3, 9, 8], "g": [0, 0, 0, 1, 1, 1, 1], "id": [0, 0, 0, 1, 1, 2, 2]}
    fit = on("ols('y ~ g', cluster=id)", **data)
    assert np.isnan(fit.item("Intercept")["p_value"]).all()
    assert 0 < fit.item("g")["p_value"][0] < 1
