"""Planning a study."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from simstudy.commands.common.arguments import Overrides, override_texts, python_names
from simstudy.commands.plan import main as planning
from simstudy.commands.plan.text import plan_columns, plan_displays
from simstudy.engine.prepare import StudySource
from simstudy.measures.goals import Asked
from simstudy.render.tables.printing import table_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Plan(planning.Plan):
    """What a study will do and cost."""

    @property
    def table(self) -> "pd.DataFrame":
        """Replicates, seconds and bytes: for the study as written, then for each goal."""
        import pandas as pd

        return pd.DataFrame(plan_columns(self))

    @property
    def replicates(self) -> int:
        """The replicates that meet every goal. Without goals, the study's own."""
        return max((need.replicates for need in self.needs), default=self.study.replicates)

    def __repr__(self) -> str:
        return table_text({}, "table", plan_displays(self)).rstrip()


def plan(
    study: StudySource,
    overrides: Overrides = (),
    *,
    mcse: Asked = (),
    width: Asked = (),
    guess: Asked = (),
    jobs: int | None = None,
) -> Plan:
    """Check a study, estimate its time and disk, and find the replicates that it needs.

    A bare number, as in `mcse=0.01`, is asked of each of the study's measures.

    Examples
    --------
    >>> simstudy.plan("t_power", width={"rejection": 0.01}, guess={"rejection": 0.8}).replicates
    24584
    """
    listed = override_texts(overrides)
    with python_names():
        return Plan(**vars(planning.plan_study(study, listed, mcse, width, guess, jobs)))
