"""Which parts a run has, and what is wrong with them."""

import re
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from simstudy.core.errors import RunError
from simstudy.store.block import Ranges
from simstudy.store.layout import Layout
from simstudy.store.parts import Group

_NUMBERS = re.compile(r"part-(\d+)(?:-(\d+))?\.parquet")
_BYTES_AT_ONCE = 1 << 20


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


def part_checksums(folder: Path) -> dict[str, dict[str, int]]:
    """Each part's size and checksum. Parquet's own checksums leave out headers and the footer."""
    return {path.name: _size_and_checksum(path) for path in part_paths(folder)}


def changed_parts(folder: Path, recorded: Mapping[str, Mapping[str, int]]) -> dict[Path, str]:
    """How the parts differ from those that the run had when it finished."""
    found, faults = part_checksums(folder), {}
    for name in dict.fromkeys([*recorded, *found]):
        if name not in found:
            faults[folder / name] = "is missing"
        elif name not in recorded:
            faults[folder / name] = "is no part of this run"
        elif (size := found[name]["bytes"]) != (whole := recorded[name]["bytes"]):
            faults[folder / name] = f"is damaged: it has {size:,} of {whole:,} bytes"
        elif found[name] != recorded[name]:
            faults[folder / name] = "is damaged: its checksum has changed"
    return {path: f"{path} {fault}" for path, fault in faults.items()}


def misplaced_parts(groups: Iterable[Group], layout: Layout, run: str) -> dict[Path, str]:
    """The parts of another run, or with a row that is not planned or is in an earlier part."""
    by_output: dict[tuple[str, str], list[Group]] = {}
    faults, planned = {}, layout.planned
    for group in groups:
        scenarios = group.ranges.scenarios
        known = group.method in layout.applies and scenarios.max() < len(planned)
        if group.run != run:
            faults[group.path] = f"{group.path} is no part of this run, but of {group.run}"
        elif known and (group.ranges.stops <= planned[scenarios]).all():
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


def _size_and_checksum(path: Path) -> dict[str, int]:
    try:
        status = path.stat()
        version = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        return {"bytes": status.st_size, "crc32": _checksum(path, version)}
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from error


@lru_cache(maxsize=4096)
def _checksum(path: Path, version: object) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_BYTES_AT_ONCE):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
