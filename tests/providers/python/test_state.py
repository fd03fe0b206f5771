"""State between calls is refused where it depends on which replicates came before."""

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError

SOURCE = """
import functools

@functools.cache
def simulated(n): return np.random.normal(size=n).max()
@functools.lru_cache(8)
def unseeded(n): return np.random.default_rng().normal()
@functools.lru_cache(8)
def exact(n): return n ** 0.5

MEMO, WORKSPACE, GENERATOR = {}, np.zeros(1), np.random.default_rng(1)

def cached(i): return i > simulated(10)
def cached_in_a_rare_branch(i): return unseeded(3) if i == 2 else 0.0
def first_value(i): return MEMO.setdefault("first", i)
def own_generator(i): return GENERATOR.random() if i == 2 else 0.0
def mutable_default(i, seen=[]):
    seen.append(i)
    return 0

def harmless(i):
    WORKSPACE[0] = i
    return exact(i % 3) + WORKSPACE[0]
"""


def in_batches(code, function):
    return [code(f"{function}(i)", 4, first, i=Batch(np.arange(4) + first % 3)) for first in (0, 4)]


def test_exact_caches_and_workspaces_are_allowed(code):
    assert in_batches(code, "harmless")[0].value.data == pytest.approx([0, 2, 2 + 2**0.5, 3])


@pytest.mark.parametrize(
    ("function", "holder"),
    [
        ("cached", "the cache of simulated"),
        ("cached_in_a_rare_branch", "the cache of unseeded"),
        ("first_value", "MEMO"),
        ("own_generator", "GENERATOR"),
        ("mutable_default", "defaults in .*mutable_default"),
    ],
)
def test_state_from_earlier_replicates_is_refused(code, function, holder):
    with pytest.raises(InputError, match=f"{holder} keeps something between calls"):
        in_batches(code, function)
