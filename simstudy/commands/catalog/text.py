"""Lists of the studies, functions and measures, made from their registries."""

import inspect
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simstudy.core.builtin import builtin_functions, namespace_functions
from simstudy.core.errors import InputError
from simstudy.core.registry import EXAMPLE_DATA, Function
from simstudy.language.binding import usage
from simstudy.language.r_hints import function_advice
from simstudy.language.signature import signature_of
from simstudy.measures.registry import MEASURES
from simstudy.study.catalog import list_studies

_HEADINGS = {
    "distribution": "Distributions",
    "drawing": "Drawing",
    "statistic": "Statistics",
    "test": "Tests and intervals",
    "model": "Models",
    "resampling": "Resampling",
    "helper": "Helpers",
}
_SCIPY = "SciPy's distributions, tests and statistics are `scipy.NAME(...)`."


def print_studies() -> None:
    listed = list_studies()
    for heading, bundled in (("In ./studies", False), ("Bundled", True)):
        rows = [(study.name, study.description) for study in listed if study.bundled == bundled]
        _print_list(heading, rows)


def print_functions() -> None:
    for group, heading in _HEADINGS.items():
        _print_list(heading, [(f.name, _description(f)) for f in _functions_of(group)])
    _print_list("Measures", [(name, measure.description) for name, measure in MEASURES.items()])
    print(
        f"{_SCIPY}\n`simstudy functions scipy` lists them; `simstudy functions NAME` explains one."
    )


def explain(name: str) -> str:
    """All that is known of a function, or a measure, or of both if they share the name."""
    if namespace_functions(name):
        return ", ".join(f"{name}.{member}" for member in sorted(namespace_functions(name)))
    prefix, _, member = name.rpartition(".")
    functions = namespace_functions(prefix) if prefix else builtin_functions()
    entries = []
    if function := functions.get(member):
        example = [f"Example: {function.example}"] if function.example else []
        entries += [usage(function), _description(function), *_choices(function), *example]
    if name in MEASURES:
        entries.append(f"The measure {name}: {MEASURES[name].description}")
    if not entries:
        known = [f"{prefix}.{each}" for each in functions] if prefix and functions else None
        advice = function_advice(name, known or [*builtin_functions(), *MEASURES])
        raise InputError(f"unknown function or measure {name!r}. {advice}")
    return "\n\n".join(entries)


def reference_page() -> str:
    data = ", ".join(f"`{name}: {text}`" for name, text in EXAMPLE_DATA.items())
    parts = [
        "# Functions",
        "Made by `simstudy functions --markdown`. [Expressions](expressions.md) gives the syntax.",
        f"{_SCIPY} The examples use a sample size `n` and these data: {data}.",
    ]
    for group, heading in _HEADINGS.items():
        parts.append(f"## {heading}")
        for function in _functions_of(group):
            parts += [f"### {function.name}", f"`{usage(function)}`", _description(function)]
            parts += [*_choices(function), f"Example: `{function.example}`"]
    return "\n\n".join(parts) + "\n"


def _functions_of(group: str) -> list[Function]:
    return [f for _, f in sorted(builtin_functions().items()) if f.group == group]


def _description(function: Function) -> str:
    return inspect.getdoc(function.implementation) or ""


def _choices(function: Function) -> list[str]:
    return [
        f"`{name}` is one of " + ", ".join(f'`"{choice}"`' for choice in choices) + "."
        for name, parameter in signature_of(function).parameters.items()
        if (choices := [choice for kind in parameter.accepted for choice in kind.choices])
    ]


def _print_list(heading: str, rows: Iterable[tuple[str, str]]) -> None:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    table.add_column(style="cyan", no_wrap=True)
    for name, description in rows:
        table.add_row(Text(name), Text(" ".join(description.split("\n\n")[0].split())))
    if table.row_count:
        Console().print(Text(heading, "bold"), table, "")
