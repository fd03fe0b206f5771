"""Making a class of distributions callable in expressions."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, PROBABILITY, Numeric, Rule
from simstudy.core.registry import register
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.size import Sampler, Size
from simstudy.streams.address import Streams

Finite: TypeAlias = Annotated[Numeric, FINITE]
Probability: TypeAlias = Annotated[Numeric, PROBABILITY]
Positive: TypeAlias = Annotated[
    Numeric, Rule("positive and finite", lambda values: (values > 0) & (values < np.inf))
]
NotNegative: TypeAlias = Annotated[
    Numeric, Rule("0 or more, and finite", lambda values: (values >= 0) & (values < np.inf))
]

Class = TypeVar("Class", bound=type[Distribution])


class Sampled(Distribution):
    """A family with a kernel of its own, which takes its one or two parameters in order."""

    sampler: ClassVar[Sampler]

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        return size.batch(size.filled(type(self).sampler, streams, *self.parameters), self.kind)


@dataclass_transform(frozen_default=True, eq_default=False)
def family(example: str) -> Callable[[Class], Class]:
    """Register a class under its name in lower case. Its fields are the arguments."""

    def decorate(cls: Class) -> Class:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        parameters = list(inspect.signature(cls).parameters.values())
        build = constructor(cls, parameters, cls.__doc__ or "")
        register("distribution", f"draw({example}, n)", name=cls.__name__.lower())(build)
        return cls

    return decorate


def constructor(
    make: Callable[..., Distribution], parameters: Sequence[inspect.Parameter], doc: str
) -> Callable[..., Distribution]:
    """A function of the language with these parameters, which makes and checks a distribution."""

    def build(*positional: Any, context: Context, **named: Any) -> Distribution:
        distribution = make(*positional, **named)
        distribution.check(context)
        return distribution

    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    signature = inspect.Signature([*parameters, context])
    build.__signature__ = signature  # type: ignore[attr-defined]
    build.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    build.__doc__ = doc
    return build


def check_order(low: Batch, high: Batch, context: Context) -> None:
    crossed = elementwise(np.greater, low, high, context=context)
    context.reject(crossed.any_in_row(crossed.data > 0), "min must not be greater than max")
