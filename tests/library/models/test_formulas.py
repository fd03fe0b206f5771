import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.batch import Batch
from simstudy.core.builtin import BUILTIN
from simstudy.core.errors import InputError, Problems
from simstudy.language.compiler import Compiler, Vocabulary
from simstudy.language.standalone import evaluate
from simstudy.library.models.formulas import parsing
from tests.library.models.helpers import numbers, on

RNG = np.random.default_rng(1)
DATA = {
    "y": RNG.normal(size=300),
    "x": RNG.normal(size=300),
    "odd name": RNG.uniform(1, 2, 300),
    "Sepal.Length": RNG.normal(size=300),
    "a": RNG.choice(["low", "high", "mid"], 300),
    "g": RNG.integers(1, 4, 300),
    "b": RNG.random(300) < 0.5,
    "c": RNG.random(300) < 0.5,
}
MATRIX = RNG.normal(size=(300, 2))


def assert_same_design(formula):
    expected = model_matrix(formula, pd.DataFrame(DATA), context={"M": MATRIX}).rhs
    model = on(f'ols("{formula}")', **DATA, M=MATRIX).models[0]
    assert list(model.estimates.terms) == list(expected.columns)
    coef = np.linalg.lstsq(expected.to_numpy(float), DATA["y"])[0]
    np.testing.assert_allclose(model.estimates.coef[0], coef, rtol=1e-8)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x * a",
        "0 + a + C(g)",
        "a:C(g) - 1",
        "a:C(g)",
        "a / x",
        "(a + C(g) + b)**2",
        "C(b) * C(c) * a",
        "0 + b + b:x",
        "log(`odd name`) + `odd name` + I(x**2) + {x + g} + Sepal.Length",
        "M * a",
        "C(a, Sum) * C(g, Sum, levels=[3, 1, 2]) + x:C(a, Sum)",
        "0 + C(a, Sum) * C(g)",
        "2:x + C(g, levels=[3, 1, 2])",
    ],
)
def test_designs_are_those_of_formulaic(terms):
    assert_same_design(f"y ~ {terms}")


TERMS = st.lists(
    st.sampled_from(["x", "a", "C(g)", "C(b)", "c", "M"]), min_size=1, max_size=3, unique=True
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(TERMS.map(":".join), min_size=1, max_size=4), st.sampled_from(["0", "1"]))
def test_any_interactions_are_coded_as_formulaic_does(terms, intercept):
    assert_same_design(f"y ~ {intercept} + {' + '.join(terms)}")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("xg01~+-*:/^|.()[]{}`,'C ", max_size=9))
def test_any_text_gives_a_fit_or_a_message(text):
    try:
        evaluate(f'ols("y ~ {text}")', {name: Batch.shared(v) for name, v in DATA.items()})
    except InputError as error:
        message = str(error)
    else:
        message = "fitted"
    assert message
    assert "\x1b" not in message


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ols('y ~ xx')", "unknown variable 'xx'. Did you mean 'x'"),
        ("ols('y ~ open(x)')", "unknown function 'open'"),
        ("ols('y ~ I(x.__class__)')", "has no field"),
        ("ols('y ~ I([v for v in x])')", "Name it on its own line"),
        ("ols('y ~ np.log(x)')", "write log"),
        ("ols('y ~ I(x^2)')", "for a power"),
        ("ols('y ~ x + x**2')", r"write I\(x\*\*2\)"),
        ("ols('y ~ log(g)^3')", r"write I\(log\(g\)\*\*3\)"),
        ("ols('y ~ x * x')", r"write I\(x\*\*2\)"),
        ("ols('y ~ x - g')", r"write I\(x - g\)"),
        ("ols('y ~ x / g')", r"only numbers \(x, g\). For a ratio, write I"),
        ("ols('y ~ a + (x + g) / 2')", "For a ratio"),
        ("ols('y - g ~ x')", "one response"),
        ("ols('y - 1 ~ x')", "one response"),
        ("cox('Surv(x, y, b) ~ g')", "entry=start"),
        ("ols('y ~ draw(normal(), 300)')", "cannot draw"),
        ("ols('y ~ x + offset(g)')", "takes an argument, offset="),
        ("ols('x')", "needs a response"),
        ("lmm('y ~ x | g')", r"Write \(1 \| g\) in brackets"),
        ("ols('y ~ x + (1 | g)')", "only lmm and glmm"),
        ("ols('y + x ~ g')", "one response"),
        ("ols('y ~ 0')", "no terms"),
        ("ols('a ~ x')", "must be a vector of numbers"),
        ("ols('y ~ (x + g + a + b)**40')", "more than 10,000 terms"),
        ("ols(y ~ x)", "in quotes"),
        ("ols(x)", "formula must be"),
        ("ols('y ~ x', weights=-1)", "weights must be 0 or more"),
        ("ols('y ~ x', cov='classic', cluster=g)", "with cluster"),
        ("ols('y ~ x')['z']", "unknown term 'z'"),
        ("ols('y ~ x').r2", "unknown field"),
        ("glm('b ~ x', 'poisson', link='logit')", "has no link"),
        ("cox('y ~ 1')", "needs a term"),
        ("predict(ols('y ~ x + g'), {'x': x})", "lack 'g'"),
        ("predict(ols('y ~ x', offset=g), {'x': x})", "offset"),
        ("predict(ols('y ~ a'), {'a': 1})", "must be text"),
        ("predict(glm('b ~ x', 'binomial'), interval='prediction')", "needs a Gaussian"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        on(call, **DATA)


def names_read(text):
    problems = Problems()
    vocabulary = Vocabulary(
        ["x", "z", "CL", "crabs"], {"crabs": ["CL", "RW", "FL"]}, catalogue=BUILTIN
    )
    node = Compiler(vocabulary, problems, "", "").compile_text(text)
    problems.raise_any()
    return node.names


def test_a_formula_depends_on_just_what_it_names():
    assert names_read("ols('x ~ log(crabs.CL) + crabs.RW')") == {"x", "crabs.CL", "crabs.RW"}
    assert names_read("ols('CL ~ RW + z', data=crabs)") == {"crabs.CL", "crabs.RW", "z"}
    assert names_read("ols('CL ~ .', crabs)") == {"crabs.CL", "crabs.RW", "crabs.FL"}


def test_a_dotted_name_needs_no_backticks():
    plain, quoted = (
        on(f"ols('y ~ exp({n})').coef", **DATA) for n in ("Sepal.Length", "`Sepal.Length`")
    )
    assert numbers(plain).tolist() == numbers(quoted).tolist()


def test_a_mapping_comes_before_the_variables():
    mapped = on("ols('u ~ x + g', data={'u': y, 'x': x**2}).coef", **DATA)
    assert numbers(mapped).tolist() == numbers(on("ols('y ~ I(x**2) + g').coef", **DATA)).tolist()


@pytest.mark.parametrize("line", ["y ~ x", "'y ~ x'", "'y ~ 1' if 1 > 2 else 'y ~ x'"])
def test_a_formula_can_be_named(line):
    values = {name: Batch.shared(DATA[name]) for name in "xy"}
    named = evaluate("ols(model).coef", values, lines={"model": line}).value
    assert numbers(named).tolist() == numbers(on("ols('y ~ x').coef", **DATA)).tolist()


def test_a_formula_seen_before_needs_no_formulaic():
    on("ols('y ~ x - 1')", **DATA)
    script = (
        "import sys; from simstudy.library.models.formulas.parsing import parse_formula;"
        "print(parse_formula('y ~ x - 1')[0].text, 'formulaic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"y", b"False"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["y", "x", "x1", "_a", "C", "in", "True", "e5"]), min_size=2),
    st.sampled_from(["", " ", "  "]),
)
def test_a_plain_sum_is_read_as_formulaic_reads_it(names, gap):
    text = f"{gap}{names[0]}{gap}~{gap}" + f"{gap}+{gap}".join(names[1:]) + gap
    response, terms = parsing.parse_formula(text)
    assert [[response], *map(list, terms)] == parsing._parsed(text, ())


def test_a_damaged_cache_is_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "cache_root", lambda: tmp_path)
    parsed = parsing.parse_formula.__wrapped__("y ~ a * b")
    (file,) = tmp_path.glob("*/*")
    file.write_text("[[")
    assert parsing.parse_formula.__wrapped__("y ~ a * b") == parsed
    assert file.read_text() != "[["
