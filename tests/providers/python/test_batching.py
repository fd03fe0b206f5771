"""What is stored from the user's Python does not depend on which replicates share a batch."""

import pandas as pd
import pytest

import simstudy
from simstudy.engine.pace import Pace

SOURCE = """
def truth_then_number(u): return True if u < 0.5 else u
def number_then_dict(u): return u if u < 0.5 else {"a": u}
def number_then_result(u): return u if u < 0.5 else {"estimate": u, "se": 1.0}
def vector_then_matrix(u): return {"x": [u, u] if u < 0.5 else [[u], [u]]}
def as_asked(u, nested): return {"estimate": u} if nested else u
def both(u): return {"a": u, "b": 2 * u}
def omits_target(u, first): return both(u) if u == first or u < 0.5 else {"a": u}
def omits_field(u, first):
    return {"estimate": u, "se": 1.0} if u == first or u < 0.5 else {"estimate": u}
def adds_target(u, first): return both(u) if u != first and u < 0.5 else {"a": u}
def adds_field(u, first): return {"estimate": u} | ({"se": 1.0} if u != first and u < 0.5 else {})
def answers_late(u, first):
    return {"a": u, "b": None if u == first else {"estimate": u, "se": 1.0}}
def never_answers(u): return {"a": u, "b": None}
def received(value): return float(value)
"""


@pytest.fixture
def stored(write, run_study, monkeypatch):
    study = {"replicates": 24, "data": {"u": "draw(uniform())"}, "truth": 0.5}
    first = run_study(study | {"methods": {"m": "u"}}).replicates()["estimate"][0]
    monkeypatch.setattr("simstudy.engine.pilot._SECONDS_FOR_REPEATS", 0)  # it tries single rows
    study |= {"python": str(write("own.py", SOURCE)), "parameters": {"first": float(first)}}

    def run(method, rows, *overrides, **options):
        monkeypatch.setattr(Pace, "rows", lambda self, span: rows)
        return run_study(study | {"methods": {"m": method}}, *overrides, jobs=1, **options)

    return run


@pytest.mark.parametrize(
    ("method", "rows", "failures"),
    [
        ("omits_target(u, first)", 48, "the result is missing"),
        ("omits_field(u, first)", 24, "se is missing"),
        ("answers_late(u, first)", 48, "the result is missing"),
        ("never_answers(u)", 48, "the result is missing"),
        ("isnan(omits_target(u, first)['b'])", 24, "unknown key 'b'. Choices: a."),
    ],
)
def test_a_key_left_out_is_stored_alike_in_any_batch(stored, method, rows, failures):
    together = stored(method, 24).replicates()
    pd.testing.assert_frame_equal(stored(method, 1).replicates(), together)
    assert len(together) == rows
    assert set(together["error"].dropna()) == {failures}


@pytest.mark.parametrize("method", ["adds_target(u, first)", "adds_field(u, first)"])
def test_a_key_that_comes_late_is_stored_alike_in_any_batch(stored, method):
    singly, together = stored(method, 1), stored(method, 24)
    pd.testing.assert_frame_equal(singly.replicates(), together.replicates())
    pd.testing.assert_frame_equal(singly.summary, together.summary)
    late = together.summary.query("target == 'b' or measure == 'model_se'").iloc[0]
    assert 0 < late.failed == 24 - late.used
    assert simstudy.verify(together, all=True).passed


@pytest.mark.parametrize("rows", [1, 24])
@pytest.mark.parametrize(
    "method",
    [
        "truth_then_number(u)",
        "number_then_dict(u)",
        "number_then_result(u)",
        "number_then_result(u)['se']",
        "wald(sum(vector_then_matrix(u)['x']), 1)",
    ],
)
def test_another_form_stops_the_run_in_any_batch(stored, method, rows):
    with pytest.raises(simstudy.SimstudyError, match="Return the same form in all"):
        stored(method, rows)


def test_a_shard_is_held_to_the_form_of_the_first_replicate(stored):
    other = stored("u", 24).replicates()["estimate"].lt(0.5).diff().fillna(False).argmax()
    with pytest.raises(simstudy.RunError, match="a dict in some replicates and a number"):
        stored("number_then_result(u)", 1, shard=f"{other + 1}/24")


def test_the_form_may_differ_between_calls_and_scenarios(stored):
    by_call = stored("as_asked(u, False) + as_asked(u, True)['estimate']", 1)
    by_scenario = stored("as_asked(u, k)", 1, "+grid.k=0,1", "share_draws=[k]")
    assert not by_call.summary.failed.any()
    assert not by_scenario.summary.failed.any()


def test_a_fraction_from_whole_numbers_is_not_cut_to_an_integer(stored):
    assert set(stored("received(2 ** -1)", 24).replicates()["estimate"]) == {0.5}
