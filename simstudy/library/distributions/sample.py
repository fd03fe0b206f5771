"""Sampling from a population, with or without replacement."""

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.jit.kernel import in_place_kernel
from simstudy.library.distributions.finite import Finite, require_population
from simstudy.library.distributions.functions import Count
from simstudy.library.distributions.lookup import (
    picked,
)
from simstudy.library.distributions.size import Size
from simstudy.streams.address import Streams
from simstudy.streams.bits import state_of
from simstudy.streams.variates import next_below


@register("drawing", "sample(x, 3)")
def sample(
    x: Batch, n: Count | None = None, replace: bool = False, *, streams: Streams, context: Context
) -> Batch:
    """`n` elements of a vector or rows of a matrix, in random order and without replacement.

    Without `n` it shuffles all of them. To keep several variables together, sample positions:
    `rows: sample(arange(length(x)), n)`, then `x[rows]` and `y[rows]`.
    """
    require_population(x, "x")
    size = Size(x.shape[:1], x.lengths) if n is None else Size.asked(n, context)
    if len(size.shape) != 1:
        raise InputError("n must be one number")
    counts, sizes = size.counts(streams.rows), x.sizes
    if replace:
        context.reject((sizes == 0) & (counts > 0), "there are no values to draw from")
        return Finite(x).sample(size, streams, context)
    message = "n is larger than the population. For draws with replacement add replace=True"
    if size.lengths is not None or x.lengths is not None:
        context.reject(counts > sizes, message)
    elif size.shape[0] > x.shape[0]:
        raise InputError(f"{message} (n is {size}, of {x.shape[0]})")
    deck = x.data if x.ndim == 1 else np.arange(float(x.shape[0]))[np.newaxis]
    moves, cards = np.zeros(x.shape[0], np.int64), np.empty(size.shape, np.uint64)
    dealt = np.empty((streams.rows, *size.shape))
    _deal(streams.states(), counts, deck, sizes, moves, cards, dealt)
    return size.batch(dealt, x.kind, x.levels) if x.ndim == 1 else picked(x, dealt, size)


@in_place_kernel
def _deal(
    states: Words,
    counts: Ints,
    decks: Floats,
    sizes: Ints,
    moves: Ints,
    cards: Words,
    dealt: Floats,
) -> None:
    """The first steps of a Fisher-Yates shuffle, undone after each row to spare a fresh deck.

    `moves` holds the card at each position less that position, so zeros are a deck in order.
    """
    for row in range(len(dealt)):
        state, size = state_of(states, row), sizes[np.uint64(min(row, len(sizes) - 1))]
        count, deck = min(counts[row], size), np.uint64(min(row, len(decks) - 1))
        for place in range(count):
            offset, state = next_below(state, size - place)
            other = place + offset
            cards[place] = other + moves[np.uint64(other)]
            moves[np.uint64(other)] = moves[place] - offset
        for place in range(count):  # a position was touched only if its own card was dealt
            card = cards[place]
            dealt[row, place] = decks[deck, card]
            moves[place] = moves[card] = 0
        for place in range(count, dealt.shape[1]):
            dealt[row, np.uint64(place)] = np.nan
