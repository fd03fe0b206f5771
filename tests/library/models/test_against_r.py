import json
from pathlib import Path

import numpy as np
import pytest

from tests.library.models.helpers import numbers, on

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text())


@pytest.mark.parametrize("expression", EXPECTED["cases"])
def test_agrees_with_r(expression):
    value = on(expression, **EXPECTED["data"])
    for field, expected in EXPECTED["cases"][expression].items():
        floor = 1e-7 if field in ("fitted", "residuals") else 0
        np.testing.assert_allclose(numbers(value, field), expected, 1e-6, floor, err_msg=field)
