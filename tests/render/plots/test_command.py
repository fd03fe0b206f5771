import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import pytest

from simstudy.commands.plot.main import main_figures
from simstudy.render.plots.kinds import KINDS
from simstudy.render.plots.sheet import picture_bytes
from tests import manual

PAGE = manual.text("paper#plots")
SCRIPT = (manual.DOCS / "examples/plots.sh").read_text("utf-8")
COMMANDS = [shlex.split(line, comments=True)[1:] for line in re.findall("(?m)^simstudy .*", SCRIPT)]
PNG = b"\x89PNG"
NEED_MORE = {  # than one scenario of two plain methods
    "solution": "was not made by solve",
    "lineup": "needs the real data",
    "scatter": "needs two expressions",
    "lines": "needs --y",
    "resamples": "no method here gives a bootstrap",
    "nested-loop": "no factor varies",
    "overview": "no factor varies",
}


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: " ".join(words[:4]))
def test_the_published_pictures(cli, words):
    verb, name, *options = words
    exact = name in ("binomial_coverage", "clopper_pearson_width")
    few = [] if exact or verb == "analyze" else ["replicates=100"]
    if verb == "plot":
        assert cli("run", name, *few).exit_code == 0
    done = cli(verb, name, *few * (verb != "plot"), *options)
    assert done.exit_code == 0, done.output
    assert Path(done.stdout.strip() if verb == "plot" else options[-1]).read_bytes()[:4] == PNG


def test_the_manual_and_the_help_list_every_kind(cli):
    usage = cli("plot", "--help").output
    for name, kind in KINDS.items():
        assert name in usage
        assert f"`{name}`" in PAGE
        if row := re.search(rf"(?m)^\| `{name}` \|.*\|(.*)\|$", PAGE):
            assert re.findall(r"--(\w+)", row[1]) == kind.options
    images = {manual.DOCS / name for name in re.findall(r"images/[\w-]+\.png", PAGE)}
    assert images == set(manual.DOCS.glob("images/*.png"))


@pytest.mark.parametrize(("name", "start"), [("a/b.SVG", b"<?xml"), ("b.pdf", b"%PDF")])
def test_formats(cli, tests_run, name, start):
    assert cli("plot", tests_run.folder, "--measure", "bias", "--to", name).exit_code == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--to a.jpg", "Choices: png, svg, pdf"),
        ("--kind lolipop", "Did you mean 'lollipop'"),
        ("--measure power", "Did you mean 'rejection'"),
        ("--measure rate", "what rate needs: event"),
        ("--method zz", "unknown method 'zz'"),
        ("--facet nose", "Did you mean 'noise'"),
        ("--x n --facet n", "n is named twice"),
        ("--where n>99", "no scenario has n>99"),
        ("--kind zip --x n", "--kind zip has no use for --x"),
        ("--kind box --field sd", "unknown stored field 'sd'"),
        ("--kind versus --method t", "needs two methods"),
        ("--kind intervals --count 0", "at least 1"),
        ("--measure bias --scale log", "values of 0 or less"),
        ("--x xx", "Did you mean 'x'"),
        ("--x noise+1", "must give numbers, not a distribution"),
        ("--x x --method t", "no use for --method"),
        ("--x x --y x[1:]", "vectors of one length"),
        ("--x x --replicate 200", "not among 0 to 199"),
        ("--x x --against 3", "must be one distribution"),
        ("--x u --observed u", "differs between replicates"),
        ("--kind resamples", "no method here gives a bootstrap"),
    ],
)
def test_mistakes(cli, tests_run, options, message):
    done = cli("plot", tests_run.folder, *options.split())
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize("kind", ["curve", "lollipop", "heatmap", "nested-loop", "box", "zip"])
def test_names_stay_text_whatever_the_settings(run_study, kind):
    names = ["$\\nope{$", "_a $x$ \\$"]
    lines = {"data": {"x": "draw(normal(), 4)"}, "methods": dict.fromkeys(names, "t_test(x)")}
    run = run_study({"replicates": 5, "grid": {"g": names}, "truth": 0, **lines})
    with mpl.rc_context({"text.usetex": True}):
        figure = run.plot(kind, **{"measure": "bias"} if "measure" in KINDS[kind].options else {})
        svg = picture_bytes(figure, "svg").decode()
    assert "nope" in svg
    assert "Oblique" not in svg  # the font of mathematics


@pytest.mark.parametrize("value", ["nan * x", "inf"])
def test_degenerate_results_give_a_picture_or_a_message(cli, write, value):
    methods = dict.fromkeys("ab", "result(estimate=v, lower=v, upper=v, p_value=v * 0)")
    data = {"x": "draw(normal())", "v": f"x if n == 1 else {value}"}
    study = {"replicates": 3, "grid": {"n": [1, 2]}, "truth": 0, "data": data, "methods": methods}
    assert cli("run", write("s.yaml", str(study))).exit_code == 0
    for name, kind in KINDS.items():
        x = ["--x", "v"] * (name in ("sample", "qq", "predictive"))
        one = ["--measure", "bias"] * ("measure" in kind.options)
        done = cli(
            "plot", "s", "--kind", name, "--where", "n == 2", "--to", f"{name}.svg", *x, *one
        )
        if name in NEED_MORE:
            assert done.exit_code == 2
            assert NEED_MORE[name] in done.stderr
        else:
            assert done.exit_code == 0, done.stderr
            assert Path(f"{name}.svg").read_bytes().startswith(b"<?xml")


def test_python_gets_a_figure_and_keeps_its_state(tests_run):
    before = mpl.rcParams.copy()
    assert tests_run.plot(measure="bias")._repr_png_()[:4] == PNG
    assert len(main_figures(tests_run)) == 4
    assert mpl.rcParams.copy() == before


def test_matplotlib_loads_only_for_a_plot_and_pyplot_never(tests_run):
    script = (
        "import sys, simstudy, simstudy.commands.main;"
        "run = simstudy.load(sys.argv[1]); run.table();"
        "assert 'matplotlib' not in sys.modules; run.plot(measure='bias');"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, tests_run.folder]).returncode == 0
