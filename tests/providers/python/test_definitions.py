"""Which edits of a file change the fingerprint of its function `fit`."""

from textwrap import dedent

import pytest

from simstudy.providers.child.messages import LoadRequest
from simstudy.providers.python.definitions import Definitions
from simstudy.providers.python.importer import Importer

SOURCE = '''
    """About the file."""
    import math

    CUT, SPARE = 3, 4
    LIMIT = 1
    UNUSED = 2
    TABLE = {}

    def register(function):
        TABLE[function.__name__] = function

    @register
    def registered(x):
        return x * 5

    class Model:
        def predict(self, x):
            return x * 6

    def helper(x):
        return Model().predict(x) if x > LIMIT else math.exp(7)

    def fit(x):
        """About the function."""
        return helper(x) + CUT  # a remark

    def other(x):
        return x * 8

    if __name__ == "__main__":
        print(other(9))
'''


@pytest.fixture
def fingerprint(tmp_path):
    def of(source):
        file = tmp_path / "methods.py"
        importer = Importer(LoadRequest((file,), {file: dedent(source).encode()}))
        importer.source(file)
        return Definitions(importer).fingerprint(["fit"])

    return of


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("a remark", "another", False),
        ("About the", "On the", False),
        ("x * 8", "x * 80", False),
        ("other(9)", "other(90)", False),
        ("UNUSED = 2", "UNUSED = 20", False),
        ("import math", "import math\n    import json", False),
        ("LIMIT = 1", "LIMIT = 10", True),
        ("= 3,", "= 30,", True),
        ("x * 5", "x * 50", True),
        ("x * 6", "x * 60", True),
        ("exp(7)", "exp(70)", True),
        ("import math", "import cmath as math", True),
        ("UNUSED = 2", "UNUSED = setattr(math, 'exp', abs)", True),
    ],
)
def test_edits(fingerprint, old, new, counts):
    assert (fingerprint(SOURCE.replace(old, new)) != fingerprint(SOURCE)) == counts


@pytest.mark.parametrize(
    "call", ["globals()['oth' + 'er'](x)", "eval('oth' + 'er')(x)", "__import__('late').run(x)"]
)
def test_code_that_computes_names_depends_on_the_whole_file(fingerprint, call):
    source = SOURCE.replace("helper(x) + CUT", call)
    assert fingerprint(source) != fingerprint(source.replace("x * 8", "x * 80"))


def test_a_formula_reaches_the_globals_that_it_names_but_a_docstring_does_not(fingerprint):
    def counts(source):
        return fingerprint(source) != fingerprint(source.replace("UNUSED = 2", "UNUSED = 20"))

    assert counts(SOURCE.replace("helper(x) + CUT", "ols('y ~ I(x - UNUSED)')"))
    assert not counts(SOURCE.replace("About the function", "It needs no UNUSED"))
