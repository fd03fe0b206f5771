"""Reading the `functions` and the `require` of a study."""

from collections.abc import Mapping
from typing import Any

from simstudy.core.errors import InputError, Problems
from simstudy.language.definitions import Definition, parse_head
from simstudy.study.names import check_names
from simstudy.study.plain import PLACEHOLDER, checked_expression


def read_functions(written: Mapping[str, Any], problems: Problems) -> dict[str, Definition]:
    """Each function by its name."""
    definitions: dict[str, Definition] = {}
    for head, body in written.items():
        with problems.at(f"functions.{head}"):
            name, parameters = parse_head(head)
            if name in definitions:
                raise InputError(f"{definitions[name].head} has that name already")
            definitions[name] = _definition(name, head, parameters, body, problems)
    return definitions


def read_conditions(written: Any, key: str, problems: Problems) -> tuple[str, ...]:
    """One condition, or a list of them. YAML splits `[max(a, b) > 1]` at its comma."""
    parts = written if isinstance(written, list) else [] if written is None else [written]
    conditions: list[str] = []
    for text in (checked_expression(part, key, problems) for part in parts):
        is_open = conditions and conditions[-1].count("(") > conditions[-1].count(")")
        conditions.append(f"{conditions.pop()}, {text}" if is_open else text)
    return tuple(conditions)


def _definition(
    name: str, head: str, parameters: Mapping[str, str | None], body: Any, problems: Problems
) -> Definition:
    key = f"functions.{name}"
    parts = dict(body) if isinstance(body, dict) else {"value": body}
    if "value" not in parts:
        advice = "To give a mapping, write `value: {low: ..., high: ...}`"
        problems.add(key, f"a function with steps needs its answer under `value`. {advice}")
    value = checked_expression(parts.pop("value", PLACEHOLDER), key, problems)
    conditions = read_conditions(parts.pop("require", None), f"{key}.require", problems)
    check_names({key: parts}, problems)
    for step in parts.keys() & parameters.keys():
        problems.add(f"{key}.{step}", f"{step!r} is a parameter already. Give it another name")
    steps = {step: checked_expression(x, f"{key}.{step}", problems) for step, x in parts.items()}
    return Definition(name, head, parameters, value, steps, conditions)
