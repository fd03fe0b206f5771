"""The rules for the names that a study defines."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping

from simstudy.core.errors import Problems
from simstudy.core.result import EVENT, RESULT_FIELDS

RESULT_COLUMNS = (
    *("method", "target", "replicate", "error", "warning", "truth", "null", "weight", EVENT),
    *("measure", "value", "mcse", "used", "failed", "on_failure"),
    *(field for field in RESULT_FIELDS if field != "df"),  # too natural a factor to refuse
)
#: Settings that expressions can read, and that may be factors.
LEVEL_SETTINGS = ("significance", "confidence")

_FACTOR_SECTIONS = ("grid", "cases")
_OTHER_NAME = {"lambda": "lam", "error": "noise", "method": "variant"}


def check_names(sections: Mapping[str, Iterable[str]], problems: Problems) -> None:
    """Report names that expressions or results could not use, and those defined twice."""
    defined: dict[str, str] = {}
    for section, names in sections.items():
        for name in names:
            if mistake := _mistake(name, section in _FACTOR_SECTIONS):
                problems.add(f"{section}.{name}", mistake)
            elif defined.setdefault(name, section) != section:
                problems.add(f"{section}.{name}", f"{name!r} is already defined in {defined[name]}")


def _mistake(name: str, is_factor: bool) -> str | None:
    rename = f"Call it {_OTHER_NAME.get(name, name + '_')!r}, say"
    if keyword.iskeyword(name):
        return f"{name!r} is a word of the expression syntax, so it cannot be a name. {rename}"
    if not name.isidentifier():
        tidy = re.sub(r"\W+|^(?=\d)", "_", name)
        return f"a name has letters, digits and _, and starts with no digit. Call it {tidy!r}, say"
    # Python's parser would turn the name in an expression into this form.
    if (normal := unicodedata.normalize("NFKC", name)) != name:
        return f"expressions read {name!a} as {normal!a}. Write it as {normal}"
    if is_factor and name in RESULT_COLUMNS:
        return f"{name!r} is a column of the results, so it cannot be a factor. {rename}"
    if not is_factor and name in LEVEL_SETTINGS:
        return f"{name!r} is a setting. Give it at the top of the file, or as a factor"
    return None
