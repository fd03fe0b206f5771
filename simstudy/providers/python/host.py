"""Holds the user's imported code and answers requests, in whichever process that is."""

import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.providers.python.assemble import assemble
from simstudy.providers.python.calls import Caller, Surroundings
from simstudy.providers.python.discover import describe, public_functions
from simstudy.providers.python.importer import Importer
from simstudy.providers.python.marks import is_vectorized
from simstudy.providers.python.messages import Call, Description, Load, Outcome, Reply
from simstudy.providers.python.randomness import RESTING_STATE, seed_globals
from simstudy.providers.python.vectorized import VectorizedCaller
from simstudy.providers.python.wording import user_traceback
from simstudy.streams.generator import ReplicateGenerator

_NUMPY_DEFAULTS: Any = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


class Host:
    def __init__(
        self, load: Load, progress: memoryview, on_error: Callable[[BaseException], None]
    ) -> None:
        self.importer = Importer(load.files, load.sources)
        self._around = Surroundings(progress, ReplicateGenerator(), on_error)
        self._functions: dict[str, Callable[..., Any]] = {}
        self._reported = set(load.sources)
        # What the files set as they are imported holds for each batch, whatever earlier calls set.
        self._filters: list[Any] = []
        self._numpy_errors = _NUMPY_DEFAULTS
        self.importer.install()

    def answer(self, request: Load | Call) -> Reply:
        answer: object
        try:
            with warnings.catch_warnings(), np.errstate(**self._numpy_errors):
                warnings.resetwarnings()
                answer = self._load(request) if isinstance(request, Load) else self._call(request)
        except InputError as error:
            answer = type(error)(str(error))
        sources = self.importer.sources
        fresh = {path: sources[path] for path in sources.keys() - self._reported}
        self._reported.update(fresh)
        return Reply(answer, fresh, self.importer.packages())

    def _load(self, load: Load) -> list[Description]:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # these come when garbage is collected
        seed_globals(RESTING_STATE)
        self._functions = public_functions({file: self._import(file) for file in load.files})
        self._filters, self._numpy_errors = list(warnings.filters), np.geterr()
        return [describe(name, function) for name, function in self._functions.items()]

    def _import(self, file: Path) -> ModuleType:
        try:
            return self.importer.load(file)
        except (Exception, SystemExit) as error:
            raise InputError(f"{file} could not be imported:\n{user_traceback(error)}") from None

    def _call(self, call: Call) -> Outcome:
        warnings.filters = list(self._filters)
        function = self._functions[call.name]
        caller = VectorizedCaller if is_vectorized(function) else Caller
        outcome = caller(function, call, self._around).run()
        if not call.partial:
            outcome.value = assemble(outcome.value, call.rows, len(call.states), outcome.shape)
        return outcome
