"""Mathematics in labels: the part of TeX that LaTeX, Matplotlib, HTML and a terminal can all show.

Inside simstudy a formula stands between two noncharacters, so a dollar sign is always just that.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from simstudy.core.errors import InputError, unknown

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
# As in Pandoc, no space stands just inside the dollar signs, so "$5 or $10" is text.
_WRITTEN = re.compile(r"\\\$|\$(?=\S)([^$]+)(?<![\s\\])\$(?!\d)")
_TOKEN = re.compile(r"\\text\{[A-Za-z0-9 .,;:()=+/-]+\}|\\[A-Za-z]+|\\.|\S")
_LONGEST = 200  # characters in a formula, which bounds its nesting too

GREEK = {
    name: unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbda', 'mda')}"
    )
    for name in re.split(
        " ",
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
        "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
    )
}
_SIGNS = (
    "varepsilon ε varphi φ vartheta ϑ ell \u2113 infty ∞ partial ∂ nabla ∇ sum ∑ prod ∏ int ∫ pm ± "
    "times \xd7 cdot · circ ∘ ast * star ⋆ dagger † prime \u2032 top \u22a4 perp ⊥ ldots … leq ≤ "
    "geq ≥ neq ≠ approx ≈ sim ~ equiv ≡ propto ∝ ll ≪ gg ≫ in ∈ cap ∩ cup \u222a mid | "
    "rightarrow → leftarrow ← % % { { } } | ‖"
)
SYMBOLS = {
    **GREEK,
    **dict(re.findall(r"(\S+) (\S+)", _SIGNS)),
    **{name: name for name in ("log", "ln", "exp", "min", "max", "Pr", "det", "sin", "cos")},
    **dict.fromkeys([",", ";", " ", "quad"], " "),
}
#: What each command with one argument puts after it in plain text.
DECORATIONS = {
    "hat": "\u0302",
    "widehat": "\u0302",
    "bar": "\u0304",
    "overline": "\u0304",
    "tilde": "\u0303",
    "widetilde": "\u0303",
    "dot": "\u0307",
    **dict.fromkeys(["mathrm", "mathit", "mathbf", "mathsf", "mathcal", "mathbb"], ""),
    **dict.fromkeys(["boldsymbol", "operatorname"], ""),
}
_SPELLINGS = {r"\le": r"\leq", r"\ge": r"\geq", r"\ne": r"\neq", r"\to": r"\rightarrow"} | {
    r"\dots": r"\ldots",
    **{letter: f"\\{name}" for name, letter in GREEK.items()},
}
_SCRIPTS = {
    "^": ("sup", dict(zip("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", strict=True))),
    "_": ("sub", dict(zip("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋", strict=True))),
}


@dataclass(frozen=True)
class MathText:
    tex: str
    plain: str
    html: str


def marked(label: str) -> str:
    """A label as the user wrote it, with each `$formula$` checked and marked."""

    def mark(found: re.Match[str]) -> str:
        return "$" if found[1] is None else f"{_OPEN}{_parse(found[1]).tex}{_CLOSE}"

    return _WRITTEN.sub(mark, label)


def converted(text: str, words: Callable[[str], str], formula: Callable[[MathText], str]) -> str:
    """Text in another form, given how to write its words and its marked formulas."""
    if _OPEN not in text:
        return words(text)
    parts = []
    for place, part in enumerate(_MARKED.split(text)):
        try:
            parts.append(formula(_parse(part, 10 * _LONGEST)) if place % 2 else words(part))
        except InputError:  # the marks came with someone's own text
            parts.append(words(part))
    return "".join(parts)


def plain_text(text: str) -> str:
    """Marked text for a terminal, such as `τ² = 0.1`."""
    return converted(text, str, lambda formula: formula.plain)


def words_of(text: str) -> list[str]:
    """Marked text, split at the spaces outside its formulas."""
    return re.findall(rf"(?:{_OPEN}[^{_OPEN}{_CLOSE}]*{_CLOSE}|\S)+", text)


@lru_cache(maxsize=1024)
def _parse(source: str, longest: int = _LONGEST) -> MathText:
    if len(source) > longest or source.count("{") > _LONGEST // 2:
        raise InputError(f"a formula is past the limit of {_LONGEST} characters")
    tokens = [_SPELLINGS.get(token, token) for token in reversed(_TOKEN.findall(source))]
    try:
        formula = _sequence(tokens)
        if tokens:
            raise InputError("a } closes nothing")
    except InputError as error:
        raise InputError(f"in ${source}$, {error}") from error
    return formula


def _sequence(tokens: list[str]) -> MathText:
    """All up to a closing brace. The next token is the list's last."""
    parts, scripts = list[MathText](), set[str]()
    while tokens and tokens[-1] != "}":
        if tokens[-1] not in _SCRIPTS:
            parts.append(_atom(tokens))
            scripts = {"^"} if parts[-1].tex == "'" else set()
        elif (sign := tokens.pop()) in scripts:
            raise InputError(f"two {sign} in a row need braces")
        else:
            scripts.add(sign)
            parts.append(_script(sign, _argument(tokens)))
    return _joined(parts)


def _argument(tokens: list[str]) -> MathText:
    if tokens[-1:] != ["{"]:
        return _atom(tokens)
    tokens.pop()
    inner = _sequence(tokens)
    if not tokens or not inner.tex:
        raise InputError("a { is empty, or is not closed")
    tokens.pop()
    return inner


def _atom(tokens: list[str]) -> MathText:
    if not tokens or tokens[-1] in ("}", *_SCRIPTS):
        raise InputError("an argument is missing")
    if tokens[-1] == "{":
        inner = _argument(tokens)
        return MathText(f"{{{inner.tex}}}", inner.plain, inner.html)
    if (token := tokens.pop()).startswith("\\"):
        return _command(token[1:], tokens)
    if not token.isascii() or not token.isprintable() or token in '#%&~`"@':
        raise InputError(f"{token!r} cannot stand in mathematics. Put it outside the dollar signs")
    shown = f" {token} " if token in "=<>" else token
    return MathText(token, shown, html.escape(shown))


def _command(name: str, tokens: list[str]) -> MathText:
    if name.startswith("text{"):
        return MathText(f"\\{name}", name[5:-1], name[5:-1])
    if name in SYMBOLS:
        return MathText(f"\\{name} " if name.isalpha() else f"\\{name}", *[SYMBOLS[name]] * 2)
    if name in DECORATIONS:
        inner, mark = _argument(tokens), DECORATIONS[name]
        return MathText(f"\\{name}{{{inner.tex}}}", inner.plain + mark, inner.html + mark)
    if name == "sqrt":
        inner = _bracketed(_argument(tokens))
        return MathText(f"\\sqrt{inner.tex}", f"√{inner.plain}", f"√{inner.html}")
    if name == "frac":
        top, bottom = _bracketed(_argument(tokens)), _bracketed(_argument(tokens))
        tex = f"\\frac{top.tex}{bottom.tex}"
        return MathText(tex, f"{top.plain}/{bottom.plain}", f"{top.html}/{bottom.html}")
    if name == "text":
        raise InputError("\\text takes plain words in braces")
    known = [f"\\{name}" for name in (*SYMBOLS, *DECORATIONS, "sqrt", "frac", "text")]
    raise InputError(unknown("command", f"\\{name}", known).replace("\\\\", "\\"))


def _script(sign: str, inner: MathText) -> MathText:
    tag, small = _SCRIPTS[sign]
    plain = sign + inner.plain if inner.plain.isalnum() else sign + _bracketed(inner).plain
    if set(inner.plain) <= small.keys():
        plain = "".join(map(small.__getitem__, inner.plain))
    return MathText(f"{sign}{{{inner.tex}}}", plain, f"<{tag}>{inner.html}</{tag}>")


def _bracketed(inner: MathText) -> MathText:
    pattern = "{}" if len(inner.plain) == 1 or inner.plain.isdigit() else "({})"
    return MathText(f"{{{inner.tex}}}", pattern.format(inner.plain), pattern.format(inner.html))


def _joined(parts: Iterable[MathText]) -> MathText:
    forms = [(part.tex, part.plain, part.html) for part in parts] or [("", "", "")]
    tex, plain, marked_up = map("".join, zip(*forms, strict=True))
    return MathText(re.sub(r"(\\[A-Za-z]+) (?![A-Za-z])", r"\1", tex), plain, marked_up)
