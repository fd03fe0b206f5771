from contextlib import ExitStack
from textwrap import dedent

import pytest

from simstudy.language.standalone import evaluate
from simstudy.providers.study_code import StudyCode
from simstudy.providers.user_code import UserCode

IMPORTS = "import os, random, sys, time, warnings\nimport numpy as np\nimport simstudy\n"


class Code(UserCode):
    def __init__(self, files, **options):
        super().__init__(StudyCode(files[0].parent, {"python": tuple(files)}), **options)
        self.provider = self.providers["python"]

    @property
    def functions(self):
        offered = [each.name for each in self.provider.describe() if each.mark != "hidden"]
        return {name: self.catalogue.functions[name] for name in offered}

    def __call__(self, text, rows=1, first=0, lines=None, **values):
        return evaluate(text, values, rows, lines=lines, first=first, catalogue=self.catalogue)


def loader(folder):
    with ExitStack() as stack:

        def load(source, name="users_methods.py", **options):
            (folder / name).write_text(IMPORTS + dedent(source))
            return stack.enter_context(Code([folder / name], **options))

        yield load


@pytest.fixture
def load(tmp_path):
    """Turns source into user code that can be called with an expression."""
    yield from loader(tmp_path)


@pytest.fixture(scope="module")
def code(request, tmp_path_factory):
    """The user code in the test module's SOURCE."""
    for load in loader(tmp_path_factory.mktemp("code")):
        yield load(request.module.SOURCE)
