import warnings

import pytest

from simstudy.core.errors import InputError
from simstudy.language.syntax import parse
from simstudy.providers.python.reachable import imported_names
from simstudy.study.sequences import generate


def test_python_prints_no_warning_of_its_own_about_users_text():
    with warnings.catch_warnings(record=True, action="always") as caught:
        parse(r'1if x else "\d"')
        with pytest.raises(InputError):
            generate("range(1if 2 else 3)")
        assert imported_names([rb'import re; re.compile("\d")']) == {"re"}
    assert not caught
