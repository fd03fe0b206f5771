"""Planning a study."""

from simstudy.commands.common.arguments import Overrides, override_texts, python_names
from simstudy.commands.plan.main import Plan, plan_study
from simstudy.engine.prepare import StudySource
from simstudy.measures.goals import Asked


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
        return plan_study(study, listed, mcse, width, guess, jobs)
