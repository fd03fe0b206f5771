"""All the code that a study brings, whatever its languages."""

import importlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from simstudy.core.builtin import BUILTIN
from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError
from simstudy.providers.child.language import Language
from simstudy.providers.study_code import StudyCode

if TYPE_CHECKING:
    from simstudy.providers.child.provider import Provider


class UserCode:
    """A provider for each language, and the catalogue that they make. It is true if it has any.

    Parameters
    ----------
    timeout
        The seconds that one call may take.
    may_draw
        If false, a call that draws from a global generator is refused.
    debug
        Open the debugger where a Python function raises. It then runs in this process.
    on_output
        Receives what children print, in the thread that made the call.
    """

    def __init__(
        self,
        listed: StudyCode,
        timeout: float | None = None,
        *,
        may_draw: bool = True,
        debug: bool = False,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.listed = listed
        self.providers: dict[str, Provider] = {}
        for key in listed.languages:
            from simstudy.providers.child import provider  # most studies need none

            self.providers[key] = provider.Provider(
                _language(key), listed, timeout, debug, on_output
            )
            self.providers[key].may_draw = may_draw

    def __bool__(self) -> bool:
        return bool(self.providers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def catalogue(self) -> Catalogue:
        """The built-in functions and the user's, whose code is loaded on first use."""
        catalogue, homes = BUILTIN, dict[str, str]()
        for key, provider in self.providers.items():
            catalogue = provider.extend(catalogue)
            for name in (own.name for own in provider.describe() if own.mark != "hidden"):
                if homes.setdefault(name, key) != key:
                    raise InputError(
                        f"{name} is defined under both {homes[name]} and {key}. Rename one"
                    )
        return catalogue

    def audit(self, auditing: bool) -> None:
        """Turn on or off the checks that are too slow for every call."""
        for provider in self.providers.values():
            provider.auditing = auditing

    def close(self) -> None:
        """Kill all children at once. Calls in flight, and later ones, raise `RunError`."""
        for provider in self.providers.values():
            provider.close()

    def traceback_of(self, message: str) -> str | None:
        """The user's traceback for a recorded error, which may have gained a prefix."""
        known = {e: t for own in self.providers.values() for e, t in own.tracebacks.copy().items()}
        endings = (text for error, text in known.items() if message.endswith(error))
        return known.get(message) or next(endings, None)

    def versions(self) -> dict[str, dict[str, str]]:
        """For each language, those of the packages that it has loaded so far."""
        return {
            key: own.language.versions([r for r in own.inputs.found.copy() if r.kind == "package"])
            for key, own in self.providers.items()
        }


def _language(key: str) -> Language:
    """`providers/python/language.py` has the class `Python`, and so on."""
    module = importlib.import_module(f"simstudy.providers.{key}.language")
    language: Language = getattr(module, key.title())()
    return language
