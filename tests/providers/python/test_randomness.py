import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.streams.generator import ReplicateGenerator

SOURCE = """
AT_IMPORT = np.random.random()

def own(i, rng): return rng.normal()
def half_word(i, rng): return rng.random(dtype=np.float32)
def spawned(i, rng): return rng.spawn(1)[0].random()
def unseeded(i): return np.random.default_rng().random()
def numpy_global(i): return np.random.normal()
def python_global(i): return random.gauss(0, 1)
def rarely(i): return np.random.random() if i == 4 else i
def constants(i): return AT_IMPORT + hash("text") % 1000 + i
@simstudy.vectorized
def whole_batch(i): return np.random.random(len(i))

def twisters(): return np.random.random() - random.random()
def reseeds_numpy(i):
    np.random.seed(i)
    return np.random.random()
def reseeds_python(i):
    random.seed(1)
    return 0
"""
DRAWING = "own half_word spawned unseeded numpy_global python_global rarely constants whole_batch"


def test_replicates_differ_and_do_not_depend_on_batch_or_process(code, load):
    other = load(SOURCE)
    for name in DRAWING.split():
        together = code(f"{name}(i)", 6, i=Batch(np.arange(6))).value.data
        alone = [other(f"{name}(i)", first=i, i=Batch([i])).value.data[0] for i in range(6)]
        assert together.tolist() == alone, name
        assert len(set(alone)) == 6, name


def test_rng_is_numpys_generator_at_the_streams_state():
    states = np.arange(8, dtype=np.uint64).reshape(2, 4)
    for state, generator in zip(states, ReplicateGenerator().at_each(states), strict=True):
        bits = np.random.SFC64()
        bits.state = {**bits.state, "state": {"state": state}}
        assert generator.random() == np.random.Generator(bits).random()


def test_the_two_global_generators_are_not_copies(code):
    assert code("twisters()", 3).value.data.all()


def test_an_audit_refuses_reseeding_and_changes_no_number(load):
    audited, i = load(SOURCE), Batch.of(np.arange(6))
    unaudited = audited("numpy_global(i)", 6, i=i).value.data
    audited.audit(True)
    assert audited("numpy_global(i)", 6, i=i).value.data.tolist() == unaudited.tolist()
    assert not audited("rarely(i)", 6, i=i).faults
    with pytest.raises(InputError, match=r"np\.random\.seed.*parameter rng"):
        audited("reseeds_numpy(i)", 6, i=i)
    with pytest.raises(InputError, match=r"as random\.seed"):
        audited("reseeds_python(i)", 6, i=i)


def test_in_process_gives_the_same_draws_and_restores_the_generators(code, load):
    here, i = load(SOURCE, debug=True), Batch(np.arange(3))
    before = np.random.get_state()[1].tolist()  # noqa: NPY002
    for text in ("own(i)", "numpy_global(i)", "whole_batch(i)"):
        assert here(text, 3, i=i).value.data.tolist() == code(text, 3, i=i).value.data.tolist()
    assert np.random.get_state()[1].tolist() == before  # noqa: NPY002


def test_each_group_has_its_own_stream_whatever_the_sizes_of_the_groups(load):
    code = load("def noise(x, rng): return rng.random()")
    x = Batch(np.zeros((2, 200)))
    equal, unlike = (
        code("per_group(noise, x, g)", 2, x=x, g=Batch.shared(labels)).value.data
        for labels in (np.arange(200) // 10, np.minimum(np.arange(200), 19))
    )
    assert len(np.unique(equal)) == 40
    np.testing.assert_array_equal(unlike, equal)


def test_data_from_a_global_generator_are_not_drawn_again_in_resamples(load):
    code = load("def noisy(x): return x + np.random.normal(size=len(x))")
    given = {"lines": {"y": "noisy(x)"}, "x": Batch([np.arange(20.0)])}
    test = "permutation_test(cor_test(x, y), shuffle=x, resamples=19{}).p_value"
    assert code(test.format(", fixed=[y]"), **given).value.data.tolist() == [0.05]
    with pytest.raises(InputError, match="noisy draws, so y would be drawn anew"):
        code(test.format(""), **given)
