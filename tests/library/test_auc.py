import numpy as np
from numpy.testing import assert_allclose

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate


def auc(score, outcome):
    return evaluate("auc(s, y)", {"s": Batch(score), "y": Batch(outcome)}, len(score))


def test_it_is_the_share_of_concordant_pairs():
    generator = np.random.default_rng(0)
    outcome = generator.random((20, 40)) < 0.4
    score = np.rint(2 * generator.normal(outcome))
    expected = [
        (1 + np.sign(s[y, np.newaxis] - s[~y]).mean()) / 2
        for s, y in zip(score, outcome, strict=True)
    ]
    assert_allclose(auc(score, outcome).value.data, expected)


def test_degenerate_data():
    score = [[1, 1, 1], [1, np.nan, 3], [1, 2, 3], [1, 2, 3], [1, 2, 3]]
    value, faults = auc(score, [[0, 1, 1], [0, 0, 1], [0, np.nan, 1], [1, 1, 1], [1, 2, 1]])
    assert_allclose(value.data[:3], [0.5, np.nan, np.nan])
    assert "both cases and non-cases" in faults.errors[3]
    assert "true or false" in faults.errors[4]
