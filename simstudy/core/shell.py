"""Commands for the user to paste into a shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_text(words: Iterable[str]) -> str:
    return " ".join(map(quoted, words))


def quoted(word: str) -> str:
    """One word of a command. On Windows, only double quotes serve both cmd and PowerShell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\~-]+", word):
        return word
    # The two shells escape a double quote differently, and expressions take either kind.
    inner = word.replace('"', '\\"' if "'" in word else "'")
    return f'"{inner}"'
