import numpy as np
import pytest
from statsmodels.duration.survfunc import survdiff

from tests.library.models.helpers import on


@pytest.mark.parametrize("groups", [2, 11])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("size", [127, 128, 129, 256, 2000])
@pytest.mark.parametrize(("layers", "share_dying"), [(1, 1), (3, 0.7)])
def test_long_samples_agree_with_statsmodels(size, decimals, groups, layers, share_dying):
    random = np.random.default_rng(size)
    group, strata = random.integers(groups, size=size), random.integers(layers, size=size)
    time = random.exponential(1 + group / 10).round(decimals)
    event = random.random(size) < share_dying
    call = "logrank_test(time, group, event, strata)"
    result = on(call, time=time, group=group, event=event, strata=strata)
    statistic, _ = survdiff(time, event.astype(int), group, strata=strata)
    assert result["statistic"] == pytest.approx(statistic, rel=1e-9)
