"""What is resampled, what is refused, and the promises of reproducibility and memory."""

import threading
import tracemalloc
from functools import partial
from typing import get_args

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.builtin import BUILTIN
from simstudy.core.errors import InputError, Problems
from simstudy.language.compiler import Compiler, Vocabulary
from simstudy.language.program import Program
from simstudy.language.scope import Line, Scope, Setting
from simstudy.language.standalone import evaluate
from simstudy.library.resampling import blocks, significance
from simstudy.library.resampling.intervals import Interval
from simstudy.library.resampling.roles import ResamplingCall, describe_resampling
from tests.library.resampling.helpers import FIRST, SECOND, Found, simulate

LINES = {
    "noise": "draw(normal(), 10)",
    "noisy": "x + draw(normal(), 10)",
    "centre": "mean(y)",
    "design": "arange(10)",
    "head": "x[:5]",
    "low": 'extra[drug == "a"]',
}
REFUSED = {
    "bootstrap(cor(x, y))": r"rows=\[x, y\].*samples=\[x, y\]",
    "bootstrap(cor(x, noise), rows=x)": r"needs noise.*fixed=\[noise\]",
    "bootstrap(mean(x) - centre, rows=x)": "needs y",
    "bootstrap(cor(x, design))": "needs design",
    "bootstrap(mean(noisy), rows=x)": "needs noisy",
    "bootstrap(mean(y), rows=x, fixed=y)": "does not change with x",
    "bootstrap(cor(x, design), fixed=design)": "in a resample: .*not by .bc",
    "bootstrap(3)": "no vector",
    'bootstrap(mean(extra[drug == "a"]), samples=[extra, drug])': "drug subsets extra",
    "bootstrap(mean(low), samples=[extra, drug])": "drug subsets extra",
    "bootstrap(mean(x) - mean(head), samples=[x, head])": "head is computed from x",
    "bootstrap(mean(x), rows=[x, extra])": "differ in length: x 10, extra 20",
    "bootstrap(mean(x), strata=drug)": "differ in length",
    "bootstrap(mean(x), rows=x, samples=x)": "not both",
    "bootstrap(mean(x), rows=x, fixed=x)": "both resampled and fixed",
    "bootstrap(t_test(x, y), samples=[x, y], strata=design)": "go with rows=",
    "bootstrap(mean(x), rows=[x + 1])": "only variables",
    'bootstrap(mean(x), rows=["x"])': "without quotes",
    "bootstrap(mean(x), rows=[x, x])": "listed twice",
    "bootstrap(centre, rows=centre)": "only vectors and matrices",
    "bootstrap(sort(x))": "must give a number",
    "bootstrap(anova(extra, drug), rows=[extra, drug])": "no estimate. Pick a field",
    "bootstrap(mean(x), resamples=1)": "resamples must be from 2",
    "bootstrap(mean(x), resamples=1e12)": "resamples must be from 2",
    'bootstrap(mean(x), interval="BCa")': "Did you mean 'bca'",
    "bootstrap(mean(per_group(mean, extra * patient, patient)), cluster=patient)": "new label",
    "permutation_test(t_test(x, y))": "exactly one of",
    "permutation_test(t_test(x, y), pool=x)": "two or more",
    "permutation_test(mean(x), pool=[x, y])": "alternative=",
    "permutation_test(t_test(noisy, y), flip=x)": "does not change",
    "permutation_test(t_test(2 * x, y, mu=1), pool=[x, y])": "null value",
    "permutation_test(t_test(low, y, mu=1), shuffle=drug)": "null value",
    "permutation_test(variance_test(x, y, ratio=2), pool=[x, y])": "null value",
    "permutation_test(anova(extra, drug), flip=drug)": "not text",
    'parametric_bootstrap(mean(x), {"x": noise})': "draws nothing",
    'parametric_bootstrap(mean(x), {"xx": draw(normal(), 10)})': "unknown variable 'xx'",
    'parametric_bootstrap(mean(x), {"x": draw(normal())})': "Give the draw a size",
    'parametric_bootstrap(mean(x), {"x": draw(normal(), 10)}, interval="bca")': "bca",
    "monte_carlo_test(t_test(x), draw(normal(), 10))": "must map",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Found(text, LINES)


def test_a_sample_may_be_cut_at_a_summary_of_another():
    assert Found("bootstrap(sum(x[x > median(y) - 3]), samples=[x, y])").error is None


def test_a_fixed_line_is_not_computed_again():
    lines = {"centre": "mean(x)"}
    assert Found("bootstrap(mean(x) - centre)", lines).se == 0
    assert Found("bootstrap(mean(x) - centre, fixed=centre)", lines).se > 0.4


def compiled(text, lines, **setting):
    problems = Problems()
    vocabulary = Vocabulary([*lines, "x", "y"], catalogue=BUILTIN)
    nodes = {n: Compiler(vocabulary, problems, n, n).compile_text(t) for n, t in lines.items()}
    program = Program([Line("data", name, node) for name, node in nodes.items()], problems)
    node = Compiler(vocabulary, problems, "method", "method").compile_text(text)
    values = {"x": Batch.shared(FIRST), "y": Batch.shared(SECOND)}
    Scope(Setting(program.variables, problems=problems, **setting), values).outcome(node)
    problems.raise_any()
    return node, program


def test_descriptions_name_the_resampled_the_recomputed_and_the_fixed():
    lines = {"shift": "draw(normal(mean(x)))", "d": "x - shift", "m": "mean(d)", "unused": "2 * x"}
    text = 'bootstrap(m).se + permutation_test(cor(d, y), shuffle=y, alternative="less").p_value'
    assert describe_resampling(*compiled(text, lines, checking=True)) == [
        ResamplingCall("bootstrap", ("x",), ("d", "m"), ("shift",)),
        ResamplingCall("permutation_test", ("y",), (), ("d",)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bootstrap(cor(x, y), rows=x)", "needs y"),
        ("bootstrap(quantile(x, 2))", "between 0 and 1"),
        ("permutation_test(mean(x), flip=x)", "alternative="),
        ('monte_carlo_test(t_test(x), {"x": draw(normal(sd=-1), 9)})', "sd must be"),
    ],
)
def test_validation_finds_mistakes_without_resampling(text, message):
    with pytest.raises(InputError, match=message):
        compiled(text, {}, checking=True)


def test_a_long_call_can_be_stopped():
    stop = threading.Event()
    stop.set()
    with pytest.raises(KeyboardInterrupt):
        compiled("bootstrap(mean(x))", {}, stop=stop)


DATA = {
    "n": "draw(integers(1, 14))",
    "x": "draw(normal(), n)",
    "y": "where(draw(bernoulli(0.03), n), nan, x + draw(normal(), n))",
    "w": "draw(lognormal(), 6)",
    "long": "draw(lognormal(), 70)",
    "g": "draw(integers(0, 3), n)",
}


@pytest.mark.parametrize(
    "text",
    [
        "bootstrap(mean(x) + median(w), samples=[x, w], resamples=70)",
        "bootstrap(t_test(x, y, paired=True), rows=[x, y], resamples=70)",
        'bootstrap(ols("y ~ x"), rows=[x, y], resamples=70)',
        *(f'bootstrap(t_test(w), interval="{name}", resamples=70)' for name in get_args(Interval)),
        "bootstrap(mean(w), resamples=40 + n).se",
        "quantile(bootstrap(mean(x), resamples=40).resampled, 0.3)",
        "result(p_value=(t_test(w) if n > 5 else bootstrap(mean(w), resamples=70)).p_value)",
        "bootstrap(sd(x), strata=g, resamples=70)",
        "bootstrap(mean(x), cluster=g, resamples=70)",
        "bootstrap(mean(w + draw(normal(), length(w))), resamples=70)",
        'bootstrap(mean(x), interval="studentized", resamples=40, inner_resamples=5)',
        'bootstrap(mean(x), cluster=g, interval="studentized", resamples=40, inner_resamples=5)',
        "bootstrap(permutation_test(t_test(w), flip=w, resamples=9).p_value, resamples=40)",
        "jackknife(mean(x) / mean(w), samples=[x, w])",
        "permutation_test(t_test(y, w), pool=[y, w], resamples=300)",
        "permutation_test(t_test(x, w, equal_var=sd(x) < 1), pool=[x, w], resamples=300)",
        "permutation_test(t_test(x, long), pool=[x, long], resamples=70)",
        "permutation_test(cor_test(y, g), shuffle=g, resamples=70)",
        "permutation_test(t_test(y), flip=y, resamples=70)",
        'parametric_bootstrap(sd(x), {"x": draw(normal(sd=max(abs(x))), n)}, 40, "studentized", '
        "inner_resamples=5)",
        'monte_carlo_test(t_test(x), {"x": draw(normal(), n)}, 70)',
    ],
)
def test_results_depend_on_neither_the_batch_nor_the_block(text, monkeypatch):
    together, faults = simulate(text, DATA, 12)
    assert faults.failed.sum() < 6
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 300)
    monkeypatch.setattr(significance, "CHUNK_VALUES", 256)
    for first, rows in ((0, 5), (5, 1), (6, 1), (7, 5)):
        part, sound = slice(first, first + rows), ~faults.failed[first : first + rows]
        if sound.any():
            apart, own = simulate(text, DATA, rows, first)
            np.testing.assert_array_equal(own.failed, ~sound)
            for name, values in together.items():
                np.testing.assert_array_equal(apart[name][sound], values[part][sound], name)


def test_each_replicate_has_its_own_resamples():
    values = {"x": Batch.shared(FIRST)}
    assert len(set(evaluate("bootstrap(mean(x))", values, rows=50).value["se"])) == 50


def test_a_study_keeps_no_resampled_values():
    assert (
        evaluate("bootstrap(mean(x))", {"x": Batch.shared(FIRST)}, rows=2).value.resampled is None
    )


@pytest.mark.parametrize(
    ("text", "size", "rows"),
    [
        ("permutation_test(t_test(x, y), pool=[x, y], resamples={})", 20, 1),
        ('bootstrap(sd(x), interval="basic", resamples={} / 5000)', 20_000, 1),
        ('bootstrap(mean(x), interval="basic", resamples={} / 1000)', 20, 1000),
    ],
)
def test_memory_does_not_grow_with_the_work(text, size, rows):
    lines = dict.fromkeys("xy", f"draw(normal(), {size})")
    evaluate(text.format(50_000), lines=lines)
    tracemalloc.start()
    evaluate(text.format(5_000_000), lines=lines, rows=rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


def test_a_study_resamples_columns_and_the_users_python(run_study, write):
    rows = "".join(f"{a},{b}\n" for a, b in zip(FIRST, SECOND, strict=True))
    write("sleep.csv", f"first drug,second\n{rows}")
    write(
        "own.py",
        """
        def gap(a, b):
            return (a - b).mean()

        def table_gap(table):
            return (table["first drug"] - table["second"]).mean()
        """,
    )
    study = write(
        "study.yaml",
        """
        replicates: 2
        python: own.py
        datasets: {sleep: sleep.csv}
        grid: {weights: [[1, -1]]}
        parameters:
          a: sleep["first drug"]
        methods:
          columns: bootstrap(weights @ [mean(a), mean(sleep.second)], rows=sleep, resamples=300)
          python: bootstrap(gap(a, sleep.second), rows=[a, sleep.second], resamples=300)
          table: bootstrap(table_gap(sleep), resamples=300)
        measures: [mean, model_se]
        """,
    )
    found = run_study(study, jobs=1).replicates()
    assert found["estimate"].tolist() == pytest.approx([-1.58] * 6)
    assert found["se"].tolist() == pytest.approx([np.std(FIRST - SECOND) / 10**0.5] * 6, rel=0.2)
    assert (found["failed_resamples"] == 0).all()


def test_a_jackknife_that_builds_its_data_only_late_takes_smaller_blocks():
    x = np.random.default_rng(0).normal(size=4000)
    x[-1] = 1000
    text = "jackknife(mean(x) if mean(x) > 0.1 else max(x))"
    evaluate(text, {"x": Batch.shared(x[-9:])})
    tracemalloc.start()
    found = evaluate(text, {"x": Batch.shared(x)}).value.resampled
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, np.r_[(x.sum() - x[:-1]) / 3999, x[:-1].max()])
    assert peak < 8 * blocks.MOST_BLOCK_VALUES


@pytest.mark.parametrize("name", ["mean", "sum", "median", "var", "max"])
def test_the_jackknife_of_two_samples_leaves_out_a_value_of_either(name):
    x, y = np.random.default_rng(0).normal(size=(2, 3, 9))
    of = partial(getattr(np, name), **({"ddof": 1} if name == "var" else {}))
    text = f"jackknife({name}(x) - {name}(y), samples=[x, y]).resampled"
    found = evaluate(text, {"x": Batch(x), "y": Batch(y)}, rows=3).value.data
    for a, b, values in zip(x, y, found, strict=True):
        first = [of(np.delete(a, place)) - of(b) for place in range(9)]
        second = [of(a) - of(np.delete(b, place)) for place in range(9)]
        np.testing.assert_allclose(values, first + second, atol=1e-13)


@pytest.mark.parametrize("size", [2, 3, 8, 33, 200])
@pytest.mark.parametrize("statistic", ["median({})", "iqr({})", "quantile({}, 0.99)"])
def test_order_statistics_from_ranks_are_those_of_the_built_resamples(statistic, size):
    x = np.random.default_rng(0).normal(size=size).round(1)
    quick, built = (
        Found(f'bootstrap({statistic.format(data)}, interval="basic")', x=x).resampled
        for data in ("x", "x + 0")
    )
    np.testing.assert_array_equal(quick, built)


@pytest.mark.parametrize("function", ["parametric_bootstrap", "monte_carlo_test"])
def test_a_line_can_be_held_while_its_inputs_are_drawn_again(function):
    options = "redraw={'x': draw(normal(), 9)}, resamples=39, alternative='less'"
    lines = {"x": "draw(normal(), 9)", "centre": "mean(x)"}

    def gaps(more):
        text = f"{function}(centre - mean(x), {options}{more}).resampled"
        return evaluate(text, lines=lines).value.data

    assert not gaps("").any()
    assert gaps(", fixed=[centre]").all()
