"""Python as a language of the user's functions."""

import pickle
import struct
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from simstudy.providers.child.language import Language, Runner
from simstudy.providers.child.messages import NO_ROW, CallRequest, LoadRequest, Read, Reply
from simstudy.providers.study_code import StudyCode


class Python(Language):
    key = "python"
    name = "Python"

    def command(self, folder: Path) -> list[str]:
        return [sys.executable, "-P", str(Path(__file__).with_name("start_child.py"))]

    def environment(self, folder: Path) -> Mapping[str, str]:
        return {"PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8:backslashreplace"}

    def given_files(self, code: StudyCode) -> Mapping[Path, bytes]:
        return code.given

    def write(self, request: LoadRequest | CallRequest, file: BinaryIO) -> None:
        pickle.dump(request, file, pickle.HIGHEST_PROTOCOL)

    def read(self, request: LoadRequest | CallRequest, file: BinaryIO) -> Reply:
        reply: Reply = pickle.load(file)
        return reply

    def progress(self, folder: Path) -> tuple[int, int]:
        try:
            return struct.unpack("qq", (folder / "progress").read_bytes())
        except (OSError, struct.error):  # it has not got so far
            return NO_ROW, 0

    def debugger(self, code: StudyCode) -> Runner:
        from simstudy.providers.python.in_process import InProcess

        return InProcess(code)

    def versions(self, packages: Collection[Read]) -> dict[str, str]:
        return _versions(frozenset(_import_name(Path(package.name)) for package in packages))

    def find_package(self, earlier: Path) -> Path:
        with suppress(ValueError):
            if spec := find_spec(_import_name(earlier)):
                return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
        return earlier / "no longer installed"


def _import_name(package: Path) -> str:
    return package.name.partition(".")[0]


@cache
def _versions(packages: frozenset[str]) -> dict[str, str]:
    from importlib import metadata

    found, unmatched = [], []
    for package in packages:
        try:
            found.append(metadata.distribution(package))
        except metadata.PackageNotFoundError:
            unmatched.append(package)
    if unmatched:  # this reads the file list of everything installed, so it comes second
        owners = metadata.packages_distributions()
        found += [metadata.distribution(name) for p in unmatched for name in owners.get(p, ())]
    return dict(sorted((distribution.name, distribution.version) for distribution in found))
