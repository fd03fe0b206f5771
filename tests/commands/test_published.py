import pytest

import simstudy
from simstudy.core.bundled import BUNDLED_STUDIES
from simstudy.study.read import read_study

TABLES = sorted((BUNDLED_STUDIES / "references").glob("*.csv"))


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)
def test_a_short_run_agrees_with_every_figure_not_known_to_differ(table, run_study):
    """Showing that the others differ takes the full runs of `simstudy reproduce`."""
    study = BUNDLED_STUDIES / f"{table.stem}.yaml"
    reference = read_study(study).reference
    assert reference.file == table
    assert reference.source
    found = simstudy.check(run_study(study, "replicates=300"))
    assert not found.table.verdict.isin(["disagrees", "no result"]).any()
    assert not found.details.misfit.found
