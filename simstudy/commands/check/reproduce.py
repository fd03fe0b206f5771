"""Running the studies that name a published table, and checking them all together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from simstudy.commands.check import text
from simstudy.commands.check.main import Check, fit_to_table, judge
from simstudy.core.errors import InputError
from simstudy.engine.execute import Options, run_study
from simstudy.render.tables.printing import displays_text
from simstudy.study.catalog import find_study, list_studies
from simstudy.study.yaml_text import parse_yaml, read_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Scoreboard:
    """Checks that were adjusted together."""

    details: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.details)

    @property
    def checks(self) -> dict[str, Check]:
        return {check.study: check for check in self.details}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each study."""
        import pandas as pd

        return pd.DataFrame(text.scoreboard_columns(self.details))

    def __repr__(self) -> str:
        checks = self.details
        return displays_text(text.scoreboard_displays(checks), text.scoreboard_remarks(checks))


def reproduce_studies(names: Sequence[str], options: Options) -> Scoreboard:
    """Check the named studies, or every listed one that has a `reference`, at 1% over all."""
    paths = list(dict.fromkeys(map(find_study, names))) or [
        study.path
        for study in list_studies()
        if parse_yaml(read_text(study.path), study.path).get("reference")
    ]
    for path in paths:
        config = parse_yaml(read_text(path), path)
        if not config.get("reference") and "defaults" not in config:
            raise InputError(f"the study {path.stem} names no `reference`, so it cannot be checked")
    return Scoreboard(judge([fit_to_table(run_study(path, (), options)) for path in paths]))
