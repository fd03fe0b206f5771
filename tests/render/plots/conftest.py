import pytest

import simstudy

TESTS = {
    "replicates": 200,
    "grid": {"noise": {"normal": "normal()", "heavy": "t(df=3)"}, "n": [20, 5, 10]},
    "data": {"x": "1 + 2 * draw(noise, n)", "u": "draw(uniform())"},
    "truth": 1,
    "methods": {"t": "t_test(x, mu=1)", "z": "z_test(x, mu=1)", "median": "median(x)"},
}
EXACT = {
    "exact": True,
    "data": {"x": "draw(binomial(30, 0.95))"},
    "truth": 0.95,
    "methods": {"wald": "proportion(x, 30, 'wald')", "wilson": "proportion(x, 30)"},
}


@pytest.fixture(scope="session")
def tests_run(tmp_path_factory):
    return simstudy.run(TESTS, out=tmp_path_factory.mktemp("tests"))


@pytest.fixture(scope="session")
def exact_run(tmp_path_factory):
    return simstudy.run(EXACT, out=tmp_path_factory.mktemp("exact"))


@pytest.fixture
def words():
    """All the text of a figure, on one line."""
    from matplotlib.text import Text

    return lambda figure: " ".join(" ".join(t.get_text() for t in figure.findobj(Text)).split())
