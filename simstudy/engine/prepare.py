"""From a study's source to work that is known to be sound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from simstudy.core.errors import Problems
from simstudy.engine.blas import one_blas_thread
from simstudy.engine.capacity import default_jobs
from simstudy.engine.pilot import pilot
from simstudy.engine.printed import Printed
from simstudy.engine.provenance import processor
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.providers.study_code import LANGUAGES
from simstudy.providers.user_code import UserCode
from simstudy.study.design import Design
from simstudy.study.read import read_study
from simstudy.study.validate import Survey, validate

StudySource: TypeAlias = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Prepared:
    design: Design
    survey: Survey
    worker: Worker
    code: UserCode
    printed: Printed = field(default_factory=Printed)
    processors: set[str] = field(default_factory=lambda: {processor()})  # of all that have worked

    def spans(self) -> list[Span]:
        """All the work of the study."""
        design = self.design
        return [
            Span(pack, methods, 0, int(design.replicates[pack[0]]), footprint)
            for pack, footprint in zip(design.packs, self.survey.footprints, strict=True)
            if (methods := design.methods_in(pack[0]))
        ]


@contextmanager
def prepare(
    source: StudySource, overrides: Sequence[str] = (), jobs: int | None = 1
) -> Iterator[Prepared]:
    """Read, compile, validate and pilot a study. The user's code stays loaded in the block.

    It is started for `jobs` threads of this process, or with `None` for the default number.

    Raises
    ------
    InputError
        With every mistake found.
    """
    problems, printed = Problems(), Printed()
    with load_design(source, overrides, problems, jobs=jobs, on_output=printed.add) as loaded:
        design, code = loaded
        survey = validate(design, problems)
        problems.raise_any()
        worker = Worker(design)
        code.audit(True)
        pilot(worker, survey, code.traceback_of, problems)
        code.audit(False)
        problems.raise_any()
        yield Prepared(design, survey, worker, code, printed)


@contextmanager
def load_design(
    source: StudySource,
    overrides: Sequence[str] = (),
    problems: Problems | None = None,
    *,
    jobs: int | None = 1,
    debug: bool = False,
    on_output: Callable[[str], None] | None = None,
) -> Iterator[tuple[Design, UserCode]]:
    """Read and compile a study, evaluating nothing. Without `problems`, mistakes are raised."""
    found = Problems() if problems is None else problems
    study = read_study(source, overrides, found)
    code = UserCode(
        study.code, study.timeout, may_draw=not study.exact, debug=debug, on_output=on_output
    )
    with code:
        for key, provider in code.providers.items():
            with found.at(key):
                provider.warm(1)  # it starts while the jobs are counted
                provider.warm(jobs or default_jobs(processes=True))
        for key, provider in code.providers.items():
            with found.at(key):
                provider.describe()
        if any(problem.key in LANGUAGES for problem in found.found):
            found.raise_any()  # else each call of the user's functions would count as a mistake
        design = Design(study, code.catalogue, found)
        if problems is None:
            found.raise_any()
        with one_blas_thread():  # only now, as a study that calls SciPy has loaded a second BLAS
            yield design, code
