"""Subjects who have the same visits, replaced by a few with the same sums of products."""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.algebra import span_of
from simstudy.library.models.clustered.clusters import coordinates, members
from simstudy.library.models.dense import int_matrix, int_vector, vector, zeros


class StandIns(NamedTuple):
    """The data of a replicate, by the *patterns* of visits that its subjects have.

    Attributes
    ----------
    columns
        Shaped (visits, columns, stand-ins), and 0 at a missed visit.
    share
        For each stand-in, the number of subjects that it stands for.
    starts
        Each pattern's first stand-in, and then their number.
    subjects, seen
        Each pattern's number of subjects, and its row of flags for the visits.
    together
        1 for two visits that some subject has, and else 0. Only the lower triangle is filled.
    """

    columns: Floats
    share: Floats
    starts: Ints
    subjects: Floats
    seen: Floats
    together: Floats


@kernel
def stack(count: int, rows: int, columns: int) -> Floats:
    return np.zeros((count, rows, columns))


@kernel
def stand_ins(
    columns: Floats, subject: Floats, visit: Floats, visits: int
) -> tuple[StandIns, bool]:
    """Also whether a subject has some visit twice. `columns` has a row for each column."""
    keep_loops_plain()
    cells, repeated = _cells(subject, visit, visits)
    order, bounds = members(_patterns(cells), np.arange(len(cells)))
    c, patterns = len(columns), len(bounds) - 1
    starts, subjects = int_vector(patterns + 1), vector(patterns)
    seen, together, reduced = zeros(patterns, visits), zeros(visits, visits), []
    for g in range(patterns):
        own = order[bounds[g] : bounds[g + 1]]
        values, subjects[g] = zeros(visits * c, span_of(len(own))), len(own)
        for s in range(visits):
            if cells[own[0], s]:
                seen[g, s] = 1.0
                for t in range(s + 1):
                    together[s, t] = max(together[s, t], seen[g, t])
                for i in range(len(own)):
                    place = np.uint64(cells[own[i], s] - 1)
                    for j in range(c):
                        values[np.uint64(s * c + j), i] = columns[j, place]
        reduced.append(coordinates(values))
        starts[g + 1] = starts[g] + len(reduced[g])
    count = span_of(starts[patterns])  # further ones of zeros save the slow ends of SIMD loops
    found, share = stack(visits, c, count), vector(count)
    for g in range(patterns):
        values = reduced[g]
        for i in range(len(values)):
            share[starts[g] + i] = subjects[g] / len(values)
            for s in range(visits):
                for j in range(c):
                    found[s, j, starts[g] + i] = values[i, s * c + j]
    return StandIns(found, share, starts, subjects, seen, together), repeated


@kernel
def _cells(subject: Floats, visit: Floats, visits: int) -> tuple[Ints, bool]:
    """For each subject and visit, 1 more than the observation's place, or 0 if there is none."""
    keep_loops_plain()
    count, repeated = 0, False
    for code in subject:
        count = max(count, int(code) + 1)
    cells = int_matrix(count, visits)
    for i in range(len(subject)):
        repeated |= cells[np.uint64(subject[i]), np.uint64(visit[i])] != 0
        cells[np.uint64(subject[i]), np.uint64(visit[i])] = i + 1
    return cells, repeated


@kernel
def _patterns(cells: Ints) -> Floats:
    """Number the patterns, splitting them visit by visit. A subject without a visit gets `nan`."""
    keep_loops_plain()
    pattern = vector(len(cells))
    count = 1
    for s in range(cells.shape[1]):
        successor = int_vector(2 * count)
        for i in range(len(cells)):
            old = np.uint64(2 * int(pattern[i]) + (cells[i, s] != 0))
            if old and not successor[old]:  # those without a visit so far keep the number 0
                successor[old], count = count, count + 1
            pattern[i] = successor[old]
    for i in range(len(cells)):
        pattern[i] = pattern[i] if pattern[i] else np.nan
    return pattern
