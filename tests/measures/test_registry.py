import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.errors import InputError
from simstudy.measures.registry import MEASURES, parse_measure, usual_measures
from tests import manual


@pytest.mark.parametrize(
    ("text", "name", "fields"),
    [
        (" bias ", "bias", ("estimate",)),
        ("quantile( .90 )", "quantile(0.9)", ("estimate",)),
        ("quantile(p=0.9)", "quantile(0.9)", ("estimate",)),
        ("mean()", "mean", ("estimate",)),
        ("mean(se)", "mean(se)", ("se",)),
        ("sd('run time (s)')", "sd(run time (s))", ("run time (s)",)),
        ("failure", "failure", ()),
        ("mean(p.adj)", "mean(p.adj)", ("p.adj",)),
        ("mean('F-value')", "mean('F-value')", ("F-value",)),
        ("mean(`F-value`>se)", "mean(`F-value` > se)", ("F-value", "se")),
        ("mean(p_value<significance)", "mean(p_value < significance)", ("p_value",)),
        ("quantile(.9, abs(se))", "quantile(abs(se), 0.9)", ("se",)),
        ("rejection(level=1e-2)", "rejection(0.01)", ("p_value",)),
        ("bias( given = p_value<=.05)", "bias(given=p_value <= 0.05)", ("estimate", "p_value")),
        ("adjusted_power(b=x, a=0.0)", "adjusted_power(a=0, b='x')", ("p_value",)),
    ],
)
def test_names_are_canonical(text, name, fields):
    measure = parse_measure(text)
    assert (measure.name, measure.fields) == (name, fields)
    assert parse_measure(name) == measure == pickle.loads(pickle.dumps(measure))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("covrage", "Did you mean 'coverage'"),
        ("power", "Did you mean 'rejection'"),
        ("quantile", r"as in quantile\(0.9\)"),
        ("quantile(90)", "not '90'"),
        ("quantile(nan)", "between 0 and 1"),
        ("bias(se)", "takes no argument"),
        ("bias(when=se > 1)", "takes no argument but given="),
        ("rejection(5)", "between 0 and 1"),
        ("bias(given=se)", "needs a condition"),
        ("mean(se >)", "cannot read"),
        ("mean([se, se])", "must give a number"),
        ("mean(1)", "reads no result field"),
        ("mean(isnan(se))", "use the measure failure"),
        ("mean(otherwise(p_value, 1) <= 0.05)", "use the measure failure"),
        ("mean((estimate - mean(estimate))**2)", r"mean\(estimate\) would see one replicate"),
        ("bias(given=se < max(se))", "would see one replicate"),
        ("mean(se + draw(normal()))", "cannot call draw"),
        ("mean(sqr(se))", "unknown function 'sqr'"),
        ("quantile(se", "put a measure with a comma in quotes"),
        ("adjusted_power", r"as in adjusted_power\(effect=0\)"),
        ("bias: rmse", "built-in measure"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_measure(text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(MEASURES)), st.text("()0.5e-ps= ',<`", max_size=8))
def test_any_text_is_refused_or_named_stably(name, argument):
    try:
        measure = parse_measure(f"{name}({argument})")
    except InputError:
        return
    assert parse_measure(measure.name) == measure


@pytest.mark.parametrize(
    ("fields", "has_truth", "names"),
    [
        (["estimate"], False, "mean empirical_se"),
        (["estimate"], True, "mean bias empirical_se rmse"),
        (["lower", "upper", "p_value"], True, "coverage width rejection"),
        (["event"], True, "rate"),
        (["statistic"], False, "mean(statistic)"),
    ],
)
def test_usual_measures_are_those_that_apply(fields, has_truth, names):
    assert [measure.name for measure in usual_measures(fields, has_truth)] == names.split()


def test_every_measure_is_documented():
    page = manual.text("measures")
    for name, measure in MEASURES.items():
        assert measure.description
        assert f"`{name}`" in page or f"`{name}(" in page
