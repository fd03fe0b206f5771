"""Random files, overrides and references give what Hydra and OmegaConf make of them.

The differences that docs/study-file.md lists are left out of what is generated.
"""

import tempfile
from pathlib import Path

import hydra
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hypothesis import Phase, assume, example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from simstudy.core.errors import InputError, Problems
from simstudy.study.compose import compose
from simstudy.study.interpolation import escaped, interpolate
from simstudy.study.override_syntax import Override
from simstudy.study.overrides import apply_overrides
from simstudy.study.yaml_text import dump_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def examples(count):
    phases = [Phase.explicit, Phase.generate]  # shrinking would compose for minutes
    return settings(derandomize=True, deadline=None, max_examples=count, phases=phases)


def one_of(*choices):
    return st.sampled_from(choices)


def hydra_composes(files, overrides):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            (Path(folder) / f"{name}.yaml").write_text(text)
        with hydra.initialize_config_dir(folder, version_base="1.3"):
            try:
                return OmegaConf.to_container(hydra.compose("study", overrides))
            except HydraException:
                assume(False)


NAMES = one_of("a", "b")
TREES = st.dictionaries(
    NAMES, st.integers(0, 9) | st.dictionaries(one_of("x", "y"), st.integers(0, 9), min_size=1)
)
ENTRIES = one_of(
    "base",
    "_self_",
    {"g": "p"},
    {"g": None},
    {"g": "???"},
    {"g": ["p", "q"]},
    {"g@other": "q"},
    {"h": "p"},
    {"h": "${g}"},
    {"optional h": "absent"},
    {"optional g": "q"},
    {"override h": "q"},
)


@examples(20)
@given(
    st.lists(ENTRIES, min_size=1, max_size=3, unique_by=lambda entry: next(iter(entry))),
    st.lists(one_of("g=q", "+g=q", "~g", "h=q", "g@other=p", "g=[q,p]"), max_size=1),
    one_of("", "# @package _global_\n", "# @package top.below\n"),
)
@example([{"g": None}], ["g=q"], "")
@example([{"g": ["p", "q"]}], ["g=q"], "")
@example([{"optional h": "absent"}, {"g": "p"}], [], "")
@example([{"g": "q"}, {"h": "${g}"}], [], "")
def test_defaults_lists(defaults, choices, header):
    files = {"base": "defaults: [{h: p}]\nseed: 1\nown: {base: 1}\nneeded: 4"}
    for option in "g/p", "g/q", "h/p", "h/q":
        files[option] = f"{header}last: {option}\nown: {{{option[::2]}: 1}}"
    study = {"defaults": defaults, "seed": 2, "own": {"study": 1}, "needed": "???"}
    expected = hydra_composes(files | {"study": dump_study(study)}, choices)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for option, text in files.items():
            (folder / "conf" / option).parent.mkdir(parents=True, exist_ok=True)
            (folder / "conf" / f"{option}.yaml").write_text(text)
        ours = compose(study, folder, list(map(Override.parse, choices)))
    if choices and "_global_" in header:  # the chosen option's settings win
        ours["last"] = expected["last"] = None
    assert ours == expected


@examples(20)
@given(
    TREES,
    one_of("", "+", "++", "~"),
    one_of("parameters", "parameters.a", "parameters.a.x"),
    st.integers(0, 9) | TREES | st.just({"x": 7}),
)
@example({"a": 1}, "+", "parameters", {"b": 2})
@example({"a": {"x": 1, "y": 2}}, "", "parameters", {"a": {"x": 7}})
def test_overrides(tree, prefix, key, value):
    text = f"~{key}" if prefix == "~" else f"{prefix}{key}={value}".replace("'", "")
    expected = hydra_composes({"study": dump_study({"parameters": tree})}, [text])
    ours = apply_overrides({"parameters": tree}, [Override.parse(text)], [], problems := Problems())
    assert problems or ours == expected


def joined(pattern, parts):
    return st.lists(parts, min_size=1, max_size=3).map(lambda each: pattern.format(",".join(each)))


ATOMS = one_of(
    *("3", "-1", "2.5", "1e3", "1_000", "true", "null", "inf", "a", "a b", "a:b", "../x.csv"),
    *("'3'", '"a,b"', "''", r"a\,b", r"\[a\]", r"'it\'s'", r"C:\data", "${a.b}", r"\${a}"),
)
ELEMENTS = st.recursive(
    ATOMS, lambda inner: joined("[{}]", inner) | inner.map("{{k: {}}}".format), max_leaves=4
)
NUMBERS = one_of("3", "1", "2.5")
VALUES = st.one_of(
    ELEMENTS,
    joined("{}", ELEMENTS),
    joined("choice({})", ELEMENTS),
    *(joined(call, NUMBERS) for call in ("sort({})", "sort([{}],reverse=true)", "int({})")),
    *(joined(call, NUMBERS) for call in ("range({})", "str({})", "tag(a,choice({}))")),
)


@examples(200)
@given(VALUES)
def test_values_and_sweeps(text):
    def hydra_reads(value):
        return OverridesParser.create().parse_overrides([f"key={value}"])[0]

    try:
        theirs = hydra_reads(text)
    except HydraException:
        assume(False)
    ours = Override.parse(f"key={text}")
    assert ours.is_sweep == theirs.is_sweep_override()
    if ours.is_sweep:
        expected = [hydra_reads(value).value() for value in theirs.sweep_string_iterator()]
        assert [Override.parse(f"key={x}").value() for x in ours.alternatives()] == expected
    else:
        assert ours.value() == theirs.value()


PATHS = one_of(
    *("n", "l", "m", "l[0]", "l.1", "m.x", "m[x]", "m.y", "link.x", "t", "absent", " n "),
    *(".x", ".y", ".n", "..n", "..l[1]", "...n"),
)
TEXTS = st.lists(PATHS.map("${{{}}}".format) | one_of("\\", "a ", "$", "}"), min_size=1, max_size=3)


@examples(200)
@given(TEXTS.map("".join), TEXTS.map("".join))
@example("${.x}", r"\${n}")
@example("${l[0]}", "${link.x}")
def test_references(inner, outer):
    config = {"n": 1, "l": [2.5, True], "m": {"x": "w"}, "link": "${m}", "t": outer}
    config["other"] = {"x": 3, "y": inner}
    try:
        expected = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except (OmegaConfBaseException, RecursionError):
        expected = None
    try:
        ours = interpolate(config, problems := Problems())
        problems.raise_any()
    except InputError:
        ours = None
    assert ours == expected
    assert ours is None or interpolate(escaped(ours), problems) == ours
