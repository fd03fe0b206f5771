import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from simstudy.library.models.formulas.levels import occurring


@pytest.mark.parametrize("late", [1, 7])
@pytest.mark.parametrize("shortest", [0, 30])
def test_the_levels_of_each_row_are_its_distinct_values(shortest, late):
    rng = np.random.default_rng(0)
    data = rng.choice([-1.5, 0, 1, np.nan], (50, 40))
    data[-1, 0] = late  # 7 is in none of the rows that the guess is made from
    values = Batch(data, np.r_[rng.integers(shortest, 41, 49), 40])
    levels = occurring(values)
    for row in range(50):
        own = values.row(row)
        np.testing.assert_array_equal(levels.row(row), np.unique(own[~np.isnan(own)]))


def test_a_level_that_is_listed_twice_is_refused():
    lines = {"g": "arange(12) % 3", "y": "draw(normal(), 12)"}
    with pytest.raises(InputError, match="lists a level twice"):
        evaluate('ols("y ~ C(g, levels=[0, 0, 1])")', lines=lines)


def test_a_term_is_found_without_its_list_of_levels():
    lines = {
        "g": "arange(12) % 3",
        "y": "draw(normal(), 12)",
        "fit": 'ols("y ~ C(g, levels=[2, 0, 1])")',
    }
    found = evaluate('fit["C(g)[T.0]"].estimate', lines=lines).value.data
    expected = evaluate("mean(y[g == 0]) - mean(y[g == 2])", lines=lines).value.data
    np.testing.assert_allclose(found, expected)
