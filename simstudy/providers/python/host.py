"""Holds the user's imported code and answers requests, in whichever process that is."""

import importlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.memory import collecting_paused
from simstudy.providers.child.assemble import assemble
from simstudy.providers.child.digests import digest
from simstudy.providers.child.messages import (
    CallRequest,
    CallResult,
    Description,
    LoadRequest,
    Opaque,
)
from simstudy.providers.python.calls import Caller, Surroundings
from simstudy.providers.python.definitions import REFLECTION, Definitions
from simstudy.providers.python.discover import describe, hidden_functions, public_functions
from simstudy.providers.python.given import PickledObject, unpack
from simstudy.providers.python.importer import Importer
from simstudy.providers.python.marks import mark_of
from simstudy.providers.python.randomness import RESTING_STATE, seed_globals
from simstudy.providers.python.state import StateWatch
from simstudy.providers.python.values import ValueHasher
from simstudy.providers.python.vectorized import VectorizedCaller
from simstudy.providers.python.wording import user_traceback
from simstudy.providers.study_code import OBJECTS_FILE
from simstudy.streams.generator import ReplicateGenerator

_NUMPY_DEFAULTS: Any = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


class Host:
    def __init__(
        self, load: LoadRequest, progress: memoryview, on_error: Callable[[BaseException], None]
    ) -> None:
        self.importer = Importer(load)
        self._around = Surroundings(progress, ReplicateGenerator(), on_error)
        self._functions: dict[str, Callable[..., Any]] = {}
        # What the files set as they are imported holds for each batch, whatever earlier calls set.
        self._filters: list[Any] = []
        self._numpy_errors = _NUMPY_DEFAULTS
        self.importer.install()

    def answer(
        self, request: LoadRequest | CallRequest
    ) -> list[Description] | CallResult | InputError:
        try:
            with warnings.catch_warnings(), np.errstate(**self._numpy_errors):
                warnings.resetwarnings()
                return (
                    self._load(request) if isinstance(request, LoadRequest) else self._call(request)
                )
        except InputError as error:
            return type(error)(str(error))

    def _load(self, load: LoadRequest) -> list[Description]:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # these come when garbage is collected
        seed_globals(RESTING_STATE)
        self.importer.forget()
        modules, given = {}, []
        for listed in list[Path | str]([*load.files, *load.modules]):
            with _importing(listed):
                if isinstance(listed, str):
                    modules[listed] = importlib.import_module(listed)
                elif listed.name == OBJECTS_FILE:
                    given += unpack(self.importer.source(listed))
                else:
                    modules[str(listed)] = self.importer.load(listed)
        self._filters, self._numpy_errors = list(warnings.filters), np.geterr()
        self._functions = public_functions(modules)
        definitions = Definitions(self.importer)
        described = [
            describe(n, f, definitions.fingerprint([n])) for n, f in self._functions.items()
        ]
        described += [self._adopt(entry, value, definitions) for entry, value in given]
        for function in self._functions.values():
            _caller(function)  # so that all children import Numba at once, and not in turn
        self._state = StateWatch(modules.values(), self._functions)
        described = [replace(each, fingerprint_of=definitions.fingerprint) for each in described]
        return [*hidden_functions(modules), *described]

    def _adopt(self, given: PickledObject, value: Any, definitions: Definitions) -> Description:
        """Take in a function or an object that was given from Python."""
        if given.name in self._functions:
            raise InputError(f"{given.name} is both given and defined in a file. Rename one")
        hasher = ValueHasher()
        held = hasher.hash(value)
        names = hasher.names if hasher.holds_own_module else hasher.names - REFLECTION
        fingerprint = digest(f"{held} {definitions.fingerprint(names)}".encode())
        if given.called:
            self._functions[given.name] = value
            return describe(given.name, value, fingerprint)
        constant = Opaque(np.array([given.content], object), type(value).__name__)
        return Description(given.name, fingerprint=fingerprint, mark="object", value=constant)

    def _call(self, call: CallRequest) -> CallResult:
        warnings.filters = list(self._filters)
        function = self._functions[call.name]
        outcome = _caller(function)(function, call, self._around).run()
        outcome.state, outcome.newly_kept = self._state.changes(urgent=call.reports_state)
        if not call.partial:
            outcome.value = assemble(outcome.value, call.rows, len(call.states), outcome.shape)
        return outcome


def _caller(function: Callable[..., Any]) -> type[Caller]:
    if mark_of(function) == "compiled":
        with collecting_paused():  # Numba is slow to import
            from simstudy.providers.python.compiled import CompiledCaller

        return CompiledCaller
    return VectorizedCaller if mark_of(function) == "vectorized" else Caller


@contextmanager
def _importing(listed: Path | str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{listed}.".startswith(f"{error.name}."):
            raise InputError(f"there is no file or module {listed}") from None
        raise InputError(f"{listed} could not be imported:\n{user_traceback(error)}") from None
