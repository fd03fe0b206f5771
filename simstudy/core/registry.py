"""The functions that expressions can call."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Literal, TypeAlias, TypeVar

Implementation = TypeVar("Implementation", bound=Callable[..., Any])
Group: TypeAlias = Literal[
    "distribution", "drawing", "statistic", "helper", "test", "model", "resampling", "user"
]


class Trait(Flag):
    """What the language and the engine may assume of a function."""

    NONE = 0
    PACKS = auto()  #: its numeric arguments may differ between the scenarios of a batch
    SPREADS = auto()  #: it may copy a shared argument into every row, which takes memory
    SUMMARISES = auto()  #: it reduces a sample, so a formula computes it once from the fitted data
    SAMPLES = auto()  #: its values come from the distribution or vector that is its first argument
    TESTS = auto()  #: it is a test, whose arguments may state a null hypothesis
    CALIBRATED = auto()  #: it takes a `reference`, for which a formula keeps the fitted data
    DROPS_MISSING = auto()  #: it leaves out the observations that are incomplete
    RESAMPLES = auto()  #: it evaluates an argument on other data, and checks its own variables
    READS_SOME = auto()  #: a failed element of a list fails it only if its result is missing
    COMPILES = auto()  #: it takes its arguments as written and a `compiler`, and gives a node
    OPAQUE = auto()  #: it may treat missing values in any way, and give any text


#: The traits that each group's functions have without declaring them.
_GROUP_TRAITS: dict[Group, Trait] = {
    "distribution": Trait.PACKS,
    "drawing": Trait.SAMPLES,
    "statistic": Trait.SPREADS | Trait.SUMMARISES,
    "helper": Trait.NONE,
    "test": Trait.PACKS | Trait.SPREADS | Trait.TESTS | Trait.DROPS_MISSING,
    "model": Trait.DROPS_MISSING,
    "resampling": Trait.RESAMPLES,
    "user": Trait.SPREADS | Trait.OPAQUE,
}


@dataclass(frozen=True, eq=False)
class Function:
    """A callable of the language. Its signature (see `core.parameters`) drives the checks.

    A keyword-only parameter of type `Context` or `Streams` is filled in by the caller. One that
    takes `Streams` is a random call. The function returns a value, or an array with the rows on
    its first axis. Each row of that must depend on the same row of the arguments alone.

    Attributes
    ----------
    group
        Its heading in the reference, which also gives it the usual traits of that group.
    example
        A call over the variables in `EXAMPLE_DATA`, for the reference, tests and benchmarks.
    elementwise
        It combines its arguments element by element.
    costly
        Validation checks its arguments without calling it.
    draws_unseen
        It takes streams only in case it draws, so it does not make its line a drawing one.
    has_drawn
        For such a function, whether any call so far has drawn.
    traits
        In place of those of its group.
    provider
        The study key that the user's function came from, such as `python`. Empty if built in.
    fingerprint
        For the user's function, a hash of its code and all the code that it reaches.
    fingerprint_of
        Hashes the code that it may reach by some names in text that it is passed, as in a formula.
    """

    name: str
    implementation: Callable[..., Any]
    group: Group
    example: str = ""
    elementwise: bool = False
    costly: bool = False
    draws_unseen: bool = False
    has_drawn: Callable[[], bool] = lambda: False
    traits: Trait | None = None
    provider: str = ""
    fingerprint: str = ""
    fingerprint_of: Callable[[Iterable[str]], str] | None = None

    def has(self, trait: Trait) -> bool:
        return trait in (_GROUP_TRAITS[self.group] if self.traits is None else self.traits)


#: The variables that examples may use, beside the sample size `n`.
EXAMPLE_DATA = {
    "x": "draw(normal(), n)",
    "y": "draw(normal(mean=x / 2))",
    "time": "draw(exponential(), n)",
    "hit": "draw(bernoulli(0.6), n)",
    "group": "arange(n) % 3",
    "successes": "draw(binomial(n, 0.3))",
}

#: The built-in functions imported so far. Only `core.builtin` reads this.
FUNCTIONS: dict[str, Function] = {}

#: For a prefix such as `scipy`, loaders of the functions under it, called on first use.
NAMESPACES: dict[str, list[Callable[[], Mapping[str, Function]]]] = {}


def register(
    group: Group,
    example: str,
    *,
    name: str = "",
    elementwise: bool = False,
    costly: bool = False,
    traits: Trait | None = None,
) -> Callable[[Implementation], Implementation]:
    """Make a function callable in expressions, under its own name less any trailing `_`."""

    def decorate(implementation: Implementation) -> Implementation:
        called = name or implementation.__name__.rstrip("_")
        FUNCTIONS[called] = Function(
            called, implementation, group, example, elementwise, costly, traits=traits
        )
        return implementation

    return decorate
