"""Which parts a run has, and what is wrong with them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from simstudy.store.block import Ranges
from simstudy.store.layout import Layout
from simstudy.store.parts import Group

_NUMBERS = re.compile(r"part-(\d+)(?:-(\d+))?\.parquet")


def part_name(first: int, last: int | None = None) -> str:
    """A part with two numbers holds the rows of all those from the first to the last."""
    return f"part-{first:06}.parquet" if last is None else f"part-{first:06}-{last:06}.parquet"


def part_numbers(path: Path) -> range:
    named = _NUMBERS.fullmatch(path.name)
    return range(int(named[1]), int(named[2] or named[1]) + 1) if named else range(0)


def part_paths(folder: Path) -> list[Path]:
    """The parts in order, without those that a crash left beside the part that replaces them."""
    numbered = [(part_numbers(path), path) for path in folder.glob("[!._]*.parquet")]
    paths, reach = [], 0
    for numbers, path in sorted(numbered, key=lambda pair: (pair[0].start, -len(pair[0]), pair[1])):
        if not numbers or numbers.stop > reach:
            paths.append(path)
            reach = max(reach, numbers.stop)
    return paths


def part_sizes(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in part_paths(folder)}


def unlike_record(folder: Path, recorded: Mapping[str, int]) -> dict[Path, str]:
    """How the parts differ from those that the run had when it finished."""
    found, faults = part_sizes(folder), {}
    for name in dict.fromkeys([*recorded, *found]):
        if name not in found:
            faults[folder / name] = "is missing"
        elif name not in recorded:
            faults[folder / name] = "is no part of this run"
        elif found[name] != recorded[name]:
            faults[folder / name] = (
                f"is damaged: it has {found[name]:,} of {recorded[name]:,} bytes"
            )
    return {path: f"{path} {fault}" for path, fault in faults.items()}


def misplaced(groups: Iterable[Group], layout: Layout) -> dict[Path, str]:
    """The parts with a row that the run should not have, or that an earlier part has too."""
    by_output: dict[tuple[str, str], list[Group]] = {}
    faults, planned = {}, layout.planned
    for group in groups:
        scenarios = group.ranges.scenarios
        known = group.method in layout.applies and scenarios.max() < len(planned)
        if known and (group.ranges.stops <= planned[scenarios]).all():
            by_output.setdefault((group.method, group.target), []).append(group)
        else:
            faults[group.path] = f"{group.path} is no part of this run"
    for own in by_output.values():
        together = Ranges.chained([group.ranges for group in own])
        if together.union().rows == together.rows:
            continue
        seen = Ranges.chained([])
        for group in sorted(own, key=lambda group: not part_numbers(group.path)):
            if group.ranges.within(seen).rows:
                faults[group.path] = f"{group.path} repeats rows of another part"
            else:
                seen = Ranges.chained([seen, group.ranges]).union()
    return faults
