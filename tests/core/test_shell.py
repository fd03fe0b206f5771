import sys

import pytest

from simstudy.core.shell import command_text

WORDS = ["replay", r"outputs\a", "--where", 'noise == "heavy" and n > 2']


@pytest.mark.parametrize(
    ("system", "text"),
    [
        ("linux", r"""replay 'outputs\a' --where 'noise == "heavy" and n > 2'"""),
        ("win32", r'''replay outputs\a --where "noise == 'heavy' and n > 2"'''),
    ],
)
def test_a_command_suits_the_systems_shell(monkeypatch, system, text):
    monkeypatch.setattr(sys, "platform", system)
    assert command_text(WORDS) == text
