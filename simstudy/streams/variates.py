"""Single random values for kernels. Each step takes a state and gives a value and the next state.

Uniform, normal and exponential values are those of `numpy.random.Generator`, bit for bit.
"""

import numpy as np

from simstudy.jit.intrinsics import likely, wide_product
from simstudy.jit.kernel import inlined
from simstudy.streams import ziggurat
from simstudy.streams.bits import State, next_word

# The ninth bit of a word is the sign. Tables over nine bits spare a branch that cannot be guessed.
_SIGNED_WIDTHS = np.concatenate([ziggurat.NORMAL_WIDTHS, -ziggurat.NORMAL_WIDTHS])
_SIGNED_CORES = np.tile(ziggurat.NORMAL_CORES, 2)


@inlined
def next_uniform(state: State) -> tuple[float, State]:
    """A multiple of 2**-53 in [0, 1)."""
    word, state = next_word(state)
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53, state


@inlined
def next_open_uniform(state: State) -> tuple[float, State]:
    """A uniform value that is never 0 or 1, for quantile functions and logarithms."""
    word, state = next_word(state)
    return (float(np.int64(word >> np.uint64(12))) + 0.5) * 2.0**-52, state


@inlined
def next_below(state: State, bound: int) -> tuple[int, State]:
    """A whole number from 0 to `bound - 1`, without bias (Lemire 2019). `bound` is 1 or more."""
    span = np.uint64(bound)
    word, state = next_word(state)
    high, low = wide_product(word, span)
    while low < span and low < (np.uint64(0) - span) % span:
        word, state = next_word(state)
        high, low = wide_product(word, span)
    return np.int64(high), state  # type: ignore[return-value]


@inlined
def next_normal(state: State) -> tuple[float, State]:
    """A standard normal value, by the ziggurat of Marsaglia and Tsang (2000)."""
    while True:
        word, state = next_word(state)
        signed_layer = word & np.uint64(0x1FF)
        position = np.int64((word >> np.uint64(9)) & np.uint64(2**52 - 1))
        value = position * _SIGNED_WIDTHS[signed_layer]
        if likely(position < _SIGNED_CORES[signed_layer]):
            return value, state
        layer = word & np.uint64(0xFF)
        if layer == 0:
            value, state = _normal_tail(state)
            return (-value if word & np.uint64(1 << 17) else value), state
        uniform, state = next_uniform(state)
        floor, ceiling = (
            ziggurat.NORMAL_HEIGHTS[layer],
            ziggurat.NORMAL_HEIGHTS[layer - np.uint64(1)],
        )
        if (ceiling - floor) * uniform + floor < np.exp(-0.5 * value * value):
            return value, state


@inlined
def _normal_tail(state: State) -> tuple[float, State]:
    while True:
        first, state = next_uniform(state)
        second, state = next_uniform(state)
        excess = -ziggurat.NORMAL_TAIL_INVERSE * np.log1p(-first)
        if -2.0 * np.log1p(-second) > excess * excess:
            return ziggurat.NORMAL_TAIL + excess, state


@inlined
def next_exponential(state: State) -> tuple[float, State]:
    """An exponential value of rate 1, by the same ziggurat method."""
    while True:
        word, state = next_word(state)
        layer = (word >> np.uint64(3)) & np.uint64(0xFF)
        position = np.int64(word >> np.uint64(11))
        value = position * ziggurat.EXPONENTIAL_WIDTHS[layer]
        if likely(position < ziggurat.EXPONENTIAL_CORES[layer]):
            return value, state
        uniform, state = next_uniform(state)
        if layer == 0:
            return ziggurat.EXPONENTIAL_TAIL - np.log1p(-uniform), state
        floor, ceiling = (
            ziggurat.EXPONENTIAL_HEIGHTS[layer],
            ziggurat.EXPONENTIAL_HEIGHTS[layer - np.uint64(1)],
        )
        if (ceiling - floor) * uniform + floor < np.exp(-value):
            return value, state


@inlined
def next_gamma_parts(state: State, shape: float) -> tuple[float, float, State]:
    """A gamma value as `factor * exp(-decay)`, since small shapes give values that underflow.

    The method is Marsaglia and Tsang's (2000). It reaches a shape below 1 from that shape plus 1.
    """
    if not 0 < shape < np.inf:
        return np.nan, 0.0, state
    centre = (shape + 1 if shape < 1 else shape) - 1 / 3
    step = 1 / np.sqrt(9 * centre)
    while True:
        normal, state = next_normal(state)
        root = 1 + step * normal
        if root <= 0:
            continue
        cube, square = root * root * root, normal * normal
        uniform, state = next_uniform(state)
        if likely(uniform < 1 - 0.0331 * square * square):
            break
        if np.log(uniform) < 0.5 * square + centre * (1 - cube + np.log(cube)):
            break
    if shape >= 1:
        return centre * cube, 0.0, state
    exponential, state = next_exponential(state)
    return centre * cube, exponential / shape, state


@inlined
def next_gamma(state: State, shape: float) -> tuple[float, State]:
    """A gamma value of rate 1, or nan for a shape that has none."""
    factor, decay, state = next_gamma_parts(state, shape)
    return (factor * np.exp(-decay) if decay else factor), state
