from contextlib import ExitStack

import pytest

from simstudy.language.standalone import evaluate
from simstudy.providers.study_code import StudyCode
from simstudy.providers.user_code import UserCode
from tests.providers.r.installed import require_r


class Code(UserCode):
    def __call__(self, text, rows=1, first=0, lines=None, **values):
        return evaluate(text, values, rows, lines=lines, first=first, catalogue=self.catalogue)


def loader(folder):
    require_r()
    with ExitStack() as stack:

        def load(source, **options):
            file = folder / "methods.R"
            file.write_bytes(source if isinstance(source, bytes) else source.encode())
            return stack.enter_context(Code(StudyCode(folder, {"r": (file,)}), **options))

        yield load


@pytest.fixture
def load(tmp_path):
    """Turns R source into user code that can be called with an expression."""
    yield from loader(tmp_path)


@pytest.fixture(scope="module")
def code(request, tmp_path_factory):
    """The user code in the test module's SOURCE."""
    for load in loader(tmp_path_factory.mktemp("code")):
        yield load(request.module.SOURCE)
