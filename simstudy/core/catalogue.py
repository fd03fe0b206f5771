"""All that the expressions and the measures of one study can name."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simstudy.core.registry import Function


@dataclass(frozen=True)
class Catalogue:
    """The built-in functions, extended by each provider of the user's code.

    Attributes
    ----------
    functions
        Looking one up is cheap. Listing them, or missing one, imports the whole library.
    namespace
        Gives the functions under a prefix such as `scipy`, by their names without it.
    measures
        The user's functions that are marked as measures.
    advice
        For a name that the user's code has but does not offer, how to offer it.
    """

    functions: Mapping[str, Function]
    namespace: Callable[[str], Mapping[str, Function]]
    measures: Mapping[str, Function] = field(default_factory=dict)
    advice: Mapping[str, str] = field(default_factory=dict)

    def extended(
        self,
        functions: Mapping[str, Function],
        measures: Mapping[str, Function] | None = None,
        advice: Mapping[str, str] | None = None,
    ) -> "Catalogue":
        """A copy with more functions, which hide any of the same name."""
        earlier: Any = self.functions  # a ChainMap writes only to its first mapping
        chained = ChainMap(dict(functions), earlier)
        measures, advice = {**self.measures, **(measures or {})}, {**self.advice, **(advice or {})}
        return Catalogue(chained, self.namespace, measures, advice)
