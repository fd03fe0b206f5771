"""What `solve` found. It is kept in the folder of the run that it made."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from simstudy.commands.solve.answer import Crossing
from simstudy.commands.solve.curve import Point, Question
from simstudy.core.errors import InputError, RunError
from simstudy.core.run_files import SOLUTION_FILE
from simstudy.render.tables.printing import table_text
from simstudy.store.files import write_file
from simstudy.store.folder import StoredRun

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_TEXTS = ("status", "note")


@dataclass(frozen=True)
class Answer:
    """The crossing for one scenario, method and target.

    Attributes
    ----------
    levels
        Those of the other factors, with a list as its text.
    points
        Every value tried, in rising order. Those far from the answer had few replicates.
    """

    levels: Mapping[str, Any]
    method: str
    target: str
    crossing: Crossing
    points: Sequence[Point]


@dataclass(frozen=True, repr=False)
class Solution:
    """The answers, and the `run` near them."""

    run: StoredRun
    question: Question
    answers: Sequence[Answer]

    def save(self) -> None:
        saved = {"question": asdict(self.question), "answers": list(map(asdict, self.answers))}
        write_file(self.run.folder / SOLUTION_FILE, json.dumps(_strict(saved), indent=1).encode())

    @classmethod
    def load(cls, run: StoredRun) -> Self:
        if not is_solution(run):
            raise InputError(f"{run.folder} was not made by solve")
        try:
            saved = json.loads((run.folder / SOLUTION_FILE).read_bytes())
            return cls(run, Question(**saved["question"]), list(map(_answer, saved["answers"])))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunError(f"{run.folder / SOLUTION_FILE} is damaged: {error}") from error

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each remaining scenario, method and target."""
        import pandas as pd

        from simstudy.commands.solve.text import solution_columns

        return pd.DataFrame(solution_columns(self))

    @property
    def points(self) -> "pd.DataFrame":
        """The measure at every value that was tried."""
        import pandas as pd

        from simstudy.commands.solve.text import point_columns

        return pd.DataFrame(point_columns(self))

    def plot(self) -> "Figure":
        """The measure at every value that was tried, with the target and the answers."""
        from simstudy.commands.solve.plot import solution_figure

        return solution_figure(self)

    def __repr__(self) -> str:
        from simstudy.commands.solve.text import solution_display

        return table_text({}, "table", solution_display(self)).rstrip()


def is_solution(run: StoredRun) -> bool:
    return (run.folder / SOLUTION_FILE).exists()


def _strict(value: Any) -> Any:
    """JSON has no `nan` or `inf`, so they become text."""
    if isinstance(value, dict):
        return {key: _strict(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _numbers(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {k: float(v) if isinstance(v, str) and k not in _TEXTS else v for k, v in saved.items()}


def _answer(saved: dict[str, Any]) -> Answer:
    crossing = Crossing(**_numbers(saved["crossing"]))
    points = [Point(**_numbers(point)) for point in saved["points"]]
    return Answer(saved["levels"], saved["method"], saved["target"], crossing, points)
