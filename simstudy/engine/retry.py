"""The stored rows whose failure need not happen again."""

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.providers.child.messages import BY_CHANCE
from simstudy.store.block import LINE, Block, Ranges, Work
from simstudy.store.files import writing
from simstudy.store.parts import number_columns, read_groups, write_part
from simstudy.store.reusable import StoredResults


def failed_by_chance(results: StoredResults, method: str) -> Ranges:
    places = [np.empty(0, np.int64)]
    results.check_parts()
    for group in results.groups(method):
        if group.count("error"):
            texts, codes, given = group.messages("error")
            by_chance = np.array([bool(BY_CHANCE.search(text)) for text in texts])
            places.append(group.ranges.places()[given][by_chance[codes]])
    return results.placed(method, _ranges_at(np.concatenate(places)))[0].union()


def remove_rows(results: StoredResults, work: Work) -> None:
    """Write an unfinished run's parts again without some rows."""
    run = results.run
    groups = (group for method in work for group in results.groups(method))
    for path in {g.path for g in groups if g.ranges.union().within(work[g.method]).rows}:
        blocks = [_without(group.block(), work) for group in read_groups(path)]
        if blocks := [block for block in blocks if block.rows]:
            write_part(path, blocks, run.layout, number_columns(path), run.id)
        else:
            with writing(run.folder):
                path.unlink()


def _without(block: Block, work: Work) -> Block:
    if block.method not in work:
        return block
    places = block.ranges.places()
    rows = np.flatnonzero(~np.isin(places, work[block.method].places()))
    rows = rows[np.argsort(places[rows])]
    return block.take(rows, _ranges_at(places[rows]))


def _ranges_at(places: Ints) -> Ranges:
    return Ranges(places // LINE, places % LINE, np.ones_like(places)).union()
