"""Running the studies that name a published table, and checking them all together."""

from collections.abc import Sequence

from simstudy.commands.check.main import Check, hold, judge
from simstudy.core.errors import InputError
from simstudy.engine.execute import Options, run_study
from simstudy.study.catalog import find_study, list_studies
from simstudy.study.yaml_text import parse_yaml, read_text


def reproduce_studies(names: Sequence[str], options: Options) -> list[Check]:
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
    return judge([hold(run_study(path, (), options)) for path in paths])
