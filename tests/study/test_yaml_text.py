import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.errors import InputError
from simstudy.study.yaml_text import dump_study, parse_yaml, read_text

BOMB = "a0: &a0 [x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("-.5", -0.5),
        ("inf", math.inf),
        ("-.inf", -math.inf),
        ("010", 10),
        ("10_000", 10000),
        ("1:10", "1:10"),
        ("[no, on, y, true]", ["no", "on", "y", True]),
        ("2024-01-31", "2024-01-31"),
        ("'10'", "10"),
        ("{null: 0, 0.10: 1}", {"null": 0, "0.10": 1}),
        ("[&b {p: 1, q: 1}, {<<: *b, q: 2}]", [{"p": 1, "q": 1}, {"p": 1, "q": 2}]),
    ],
)
def test_values_are_those_meant(text, value):
    assert repr(parse_yaml(f"a: {text}", "f")) == repr({"a": value})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' appears twice"),
        ("a:\n\tb: 1", "tabs"),
        ("a: {b: t_test(x, y)}", "comma splits an expression"),
        ("a: [500, 1,000]", "comma splits a number"),
        ("a: [1, 2] * n", "single quotes"),
        ('a: f({"x": 1})', "single quotes"),
        ("a: ! b", "tags"),
        ("a: !!python/object/apply:os.system [ls]", "tags"),
        ("a: &a [*a]", "anchor"),
        ("a: 1\n---\nb: 1", "second document"),
        ("- a", "keys and values"),
        ("a: \0", "UTF-8"),
        pytest.param("a: " + "[" * 100_000, "nesting", id="deep"),
        pytest.param(BOMB, "aliases repeat", id="aliases"),
    ],
)
def test_traps_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "f")


def test_files_as_editors_save_them(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_bytes("\ufeffa: é\r\nb: 2\r\n".encode())
    assert parse_yaml(read_text(path), path) == {"a": "é", "b": 2}
    path.write_text("a: 1", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        read_text(path)
    path.write_text("#" * 10_000_001)
    with pytest.raises(InputError, match="limit"):
        read_text(path)


WORDS = st.text() | st.text("01e.-_:,()[]{}<#'inf ", max_size=6) | st.sampled_from(["<<", "1e3"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(WORDS, VALUES, max_size=3))
def test_a_dump_reads_back(config):
    assert repr(parse_yaml(dump_study(config), "f")) == repr(config)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("a1:-[]{},&*!?|>'\"\n\t\r\x85 <", max_size=20))
def test_any_text_is_read_or_refused(text):
    try:
        document = parse_yaml(text, "f")
    except InputError:
        return
    assert isinstance(document, dict)
