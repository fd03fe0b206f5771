"""One language's code, as functions that expressions can call."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError
from simstudy.core.registry import Function
from simstudy.providers.child.assemble import assemble
from simstudy.providers.child.binding import as_constant, as_function
from simstudy.providers.child.inputs import Inputs
from simstudy.providers.child.language import Language, Runner
from simstudy.providers.child.messages import BY_CHANCE, CallRequest, CallResult, Description, Read
from simstudy.providers.child.pool import Pool
from simstudy.providers.child.process import Died
from simstudy.providers.child.recovery import recover
from simstudy.providers.child.state_check import StateCheck
from simstudy.providers.study_code import StudyCode

_MOST_TRACEBACKS = 1000


class Provider:
    """Lists a language's functions, and calls them in child processes. Any thread may use it.

    Attributes
    ----------
    auditing
        While true, calls also refuse a function that reseeds a global generator. A vectorized
        one that mixes replicates is refused then, and in its first batch in any case.
    may_draw
        While false, a call that draws from a global generator is refused.
    tracebacks
        The user's traceback for each error.
    """

    def __init__(
        self,
        language: Language,
        code: StudyCode,
        timeout: float | None,
        debug: bool,
        on_output: Callable[[str], None] | None,
    ) -> None:
        self.language = language
        self.auditing = False
        self.may_draw = True
        self.tracebacks: dict[str, str] = {}
        self._files = code.files.get(language.key, ())
        folders = [*(file.parent for file in self._files), *code.import_folders]
        self.inputs = Inputs(code.working_folder or Path.cwd(), folders)
        self.inputs.add(language.given_files(code), ())
        new_pool = partial(Pool, language, code, self.inputs, timeout)
        debugger = language.debugger(code) if debug else None
        self._runner: Runner = debugger or new_pool(on_output)
        self._state = None if debugger else StateCheck(new_pool(None))
        self._lock = threading.Lock()
        self._descriptions: list[Description] | None = None
        self._seeded: set[str] = set()
        self._proven: set[str] = set()

    def extend(self, catalogue: Catalogue) -> Catalogue:
        """Add the functions and measures. The code is loaded on first use."""
        functions, measures, advice = {}, dict[str, Function](), {}
        for described in self.describe():
            if described.mark == "hidden":
                advice[described.name] = described.doc
            elif described.mark == "object":
                functions[described.name] = as_constant(described, self.language.key)
            else:
                function = as_function(described, self.language.key, partial(self._run, described))
                (measures if described.mark == "measure" else functions)[described.name] = function
        return catalogue.extended(functions, measures, advice)

    def describe(self) -> list[Description]:
        with self._lock:
            if self._descriptions is None:
                for file in self._files:
                    if file not in self.inputs.sources and not file.is_file():
                        raise InputError(f"there is no {self.language.name} file {file}")
                self._descriptions = self._runner.describe()
            return self._descriptions

    def located(self, read: Read) -> Read:
        """A read from another run or machine, whose packages may lie elsewhere."""
        if read.kind != "package":
            return read
        name, loaded = Path(read.name).name, self.inputs.found.copy()
        here = (own for own in loaded if own.kind == "package" and Path(own.name).name == name)
        found = next(here, None)
        return found or replace(read, name=str(self.language.find_package(Path(read.name))))

    def warm(self, count: int) -> None:
        self._runner.warm(count)

    def close(self) -> None:
        self._runner.close()
        if self._state is not None:
            self._state.close()

    def _run(self, description: Description, call: CallRequest) -> CallResult:
        vectorized = description.mark == "vectorized"
        # Mixing shows only among several replicates, which a short pilot may never reach.
        unproven = vectorized and len(call.rows) > 1 and call.name not in self._proven
        auditing = self.auditing or unproven
        seeded = self.language.always_seeds or call.name in self._seeded
        call = replace(call, seeded=seeded, auditing=auditing, reports_state=auditing)
        try:
            outcome = self._runner.call(call)
        except Died as death:
            if death.timed_out and not vectorized:
                self._seeded.add(call.name)  # so that no later hang is waited out twice
            outcome = recover(call, death, self._runner.call)
        if isinstance(outcome.value, list):
            outcome.value = assemble(outcome.value, call.rows, len(call.states), outcome.shape)
        if unproven:
            self._proven.add(call.name)
        if outcome.state and self._state is not None:
            self._state.check(call, outcome, row_by_row=not vectorized)
        self._note(call.name, outcome)
        return outcome

    def _note(self, function: str, outcome: CallResult) -> None:
        if outcome.drew_globally and not self.may_draw:
            raise InputError("it draws random numbers, which an exact study cannot list")
        if outcome.drew_globally:
            self._seeded.add(function)
        if any(map(BY_CHANCE.search, set(outcome.errors.values()))):
            self.inputs.unlucky.add(function)
        if len(self.tracebacks) < _MOST_TRACEBACKS:
            self.tracebacks.update(outcome.tracebacks)
