"""Matching the arguments of a call, as written, to a function's parameters."""

import ast
import inspect

from simstudy.core.errors import InputError, unknown
from simstudy.core.registry import Function
from simstudy.language.signature import Parameter, signature_of

_KIND = inspect.Parameter
_STARS: dict[int, str] = {_KIND.VAR_POSITIONAL: "*", _KIND.VAR_KEYWORD: "**"}

#: A parameter, its keyword (empty if passed by position) and its tree (`None` for its default).
Bound = tuple[Parameter, str, ast.expr | None]


def bind(function: Function, call: ast.Call) -> list[Bound]:
    """List the arguments in the order written, then the defaults that need converting."""
    signature = signature_of(function)
    keywords = _keywords(function, call)
    try:
        given = signature.public.bind(*call.args, **keywords).arguments
    except TypeError as error:
        raise InputError(f"{function.name}: {error}. It is called as {usage(function)}") from None
    declared, parameters = signature.public.parameters, signature.parameters
    by_position = [name for name, p in declared.items() if p.kind <= _KIND.VAR_POSITIONAL]
    rest = next((name for name, p in declared.items() if p.kind is _KIND.VAR_KEYWORD), "")
    bound: list[Bound] = [
        (parameters[by_position[min(place, len(by_position) - 1)]], "", tree)
        for place, tree in enumerate(call.args)
    ]
    bound += [(parameters.get(name) or parameters[rest], name, t) for name, t in keywords.items()]
    omitted = [p for name, p in parameters.items() if name not in given and p.default is not None]
    return bound + [(parameter, parameter.name, None) for parameter in omitted]


def usage(function: Function) -> str:
    """The call with its parameters and their defaults, as the reference shows it."""
    signature = signature_of(function)
    shown = []
    for name, declared in signature.public.parameters.items():
        stars = _STARS.get(declared.kind, "")
        converted = signature.parameters[name].default
        default = repr(declared.default).replace("'", '"')
        if converted is not None and converted.ndim == 0:
            default = f"{converted.data[0]:g}"
        shown.append(stars + (name if declared.default is _KIND.empty else f"{name}={default}"))
    return f"{function.name}({', '.join(shown)})"


def _keywords(function: Function, call: ast.Call) -> dict[str, ast.expr]:
    declared = signature_of(function).public.parameters
    keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if len(keywords) < len(call.keywords) or any(isinstance(a, ast.Starred) for a in call.args):
        raise InputError(f"{function.name}: write each argument out once, without * or **")
    if all(parameter.kind is not _KIND.VAR_KEYWORD for parameter in declared.values()):
        strays = [unknown("argument", name, declared) for name in keywords if name not in declared]
        if strays:
            raise InputError(f"{function.name}: {' '.join(strays)}")
    return keywords
