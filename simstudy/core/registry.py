"""The functions that expressions can call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

Implementation = TypeVar("Implementation", bound=Callable[..., Any])
Group: TypeAlias = Literal[
    "distribution", "drawing", "statistic", "helper", "test", "model", "resampling", "python"
]


@dataclass(frozen=True, eq=False)
class Function:
    """A callable of the language. Its signature (see `core.parameters`) drives the checks.

    A keyword-only parameter of type `Context` or `Streams` is filled in by the caller. One that
    takes `Streams` is a random call. The function returns a value, or an array with the rows on
    its first axis. Each row of that must depend on the same row of the arguments alone.

    Attributes
    ----------
    example
        A call over the variables in `EXAMPLE_DATA`, for the reference, tests and benchmarks.
    elementwise
        It combines its arguments element by element.
    costly
        Validation checks its arguments without calling it.
    draws_unseen
        It takes streams only in case it draws, so it does not make its line a drawing one.
    """

    name: str
    implementation: Callable[..., Any]
    group: Group
    example: str = ""
    elementwise: bool = False
    costly: bool = False
    draws_unseen: bool = False


#: The variables that examples may use, beside the sample size `n`.
EXAMPLE_DATA = {
    "x": "draw(normal(), n)",
    "y": "draw(normal(mean=x / 2))",
    "time": "draw(exponential(), n)",
    "hit": "draw(bernoulli(0.6), n)",
    "group": "arange(n) % 3",
    "successes": "draw(binomial(n, 0.3))",
}

FUNCTIONS: dict[str, Function] = {}

#: For a prefix such as `scipy`, loaders of the functions under it, called on first use.
NAMESPACES: dict[str, list[Callable[[], Mapping[str, Function]]]] = {}


def register(
    group: Group, example: str, *, name: str = "", elementwise: bool = False, costly: bool = False
) -> Callable[[Implementation], Implementation]:
    """Make a function callable in expressions, under its own name less any trailing `_`."""

    def decorate(implementation: Implementation) -> Implementation:
        called = name or implementation.__name__.rstrip("_")
        FUNCTIONS[called] = Function(called, implementation, group, example, elementwise, costly)
        return implementation

    return decorate
