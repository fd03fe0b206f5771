"""The functions that the user's R files offer, under names that expressions can spell."""

import inspect
import keyword
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.providers.child.digests import digest
from simstudy.providers.child.messages import Default, Description

_Parameter = inspect.Parameter
_DOTS = "..."


@dataclass(frozen=True)
class RFunction:
    """`name` is R's, and `parameters` gives R's name for each of the description's."""

    name: str
    parameters: Mapping[str, str]
    description: Description

    def argument_names(self, count: int, keywords: Sequence[str]) -> tuple[list[str], list[str]]:
        """For a call whose last arguments are `keywords`: a variable for each, and its keyword."""
        unnamed = count - len(keywords)
        own = self.description.signature.parameters.values()
        leading = [self.parameters[p.name] for p in own if p.kind is p.POSITIONAL_OR_KEYWORD]
        named = [self.parameters.get(name, name) for name in keywords]
        return [*leading, *["x"] * unnamed][:unnamed] + named, [""] * unnamed + named


def functions_in(reply: Mapping[str, Any]) -> dict[str, RFunction]:
    """The functions in the reply to a `Load`, by their names in expressions."""
    digests = {name: digest(content) for name, content in dict(reply["contents"]).items()}
    offered = dict(reply["functions"])
    functions: dict[str, RFunction] = {}
    for name, found in offered.items():
        if re.fullmatch(r"[\w.]+", name):  # operators and such are for R alone
            spelled = _spelled(name, {*offered, *functions} - {name})
            reached = sorted((other, digests[other]) for other in found["reached"])
            fingerprint = digest(repr([name, reached, reply["settings"]]).encode())
            signature, parameters = _signature(dict(found["defaults"]))
            description = Description(spelled, signature, fingerprint=fingerprint)
            functions[spelled] = RFunction(name, parameters, description)
    return functions


def _spelled(name: str, taken: Container[str]) -> str:
    spelled = re.sub(r"\W|^(?=\d)", "_", name)
    while keyword.iskeyword(spelled) or spelled in taken:
        spelled += "_"
    return spelled


def _signature(defaults: Mapping[str, list[str]]) -> tuple[inspect.Signature, dict[str, str]]:
    """Every parameter is optional, since R minds a missing argument only when it is used."""
    names: dict[str, str] = {}
    parameters = []
    kind: Any = _Parameter.POSITIONAL_OR_KEYWORD
    for name, (default,) in defaults.items():
        if name == _DOTS:
            kind = _Parameter.KEYWORD_ONLY
            continue
        spelled = _spelled(name, {*defaults, *names} - {name} | {"rng"})
        names[spelled] = name
        default_value = Default(default or "missing")
        parameters.append(_Parameter(spelled, kind, default=default_value, annotation=object))
    if _DOTS in defaults:
        for name, kind in (("args", _Parameter.VAR_POSITIONAL), ("kwargs", _Parameter.VAR_KEYWORD)):
            parameters.append(_Parameter(_spelled(name, names), kind, annotation=object))
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind)), names
