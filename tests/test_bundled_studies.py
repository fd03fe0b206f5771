import pytest

from simstudy.core.bundled import BUNDLED_STUDIES


@pytest.mark.parametrize("study", sorted(BUNDLED_STUDIES.glob("*.yaml")), ids=lambda p: p.stem)
def test_every_cell_has_a_value(run_study, study):
    summary = run_study(study, "replicates=20").summary
    assert len(summary) > 0
    assert summary.value.notna().all()
