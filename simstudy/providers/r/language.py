"""R as a language of the user's functions."""

import os
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from simstudy.core.errors import InputError
from simstudy.providers.child.language import Language
from simstudy.providers.child.messages import (
    NO_ROW,
    CallRequest,
    CallResult,
    LoadRequest,
    Read,
    Reply,
)
from simstudy.providers.child.returns import NoValue, plain_return
from simstudy.providers.r import serialization
from simstudy.providers.r.arguments import laid_out
from simstudy.providers.r.functions import RFunction, functions_in
from simstudy.providers.r.reads import inputs_in
from simstudy.providers.r.returns import Unpacker, words_of
from simstudy.providers.r.serialization import Strings

_PROGRAM = Path(__file__).with_name("program")
# With R's own small heap, collecting garbage takes a quarter of a cheap function's time.
_HEAP = ("--min-nsize=3M", "--min-vsize=96M")
_ROW_BYTES = 4


class R(Language):
    """Runs Rscript. The first child's reply gives the functions and the library folders."""

    key = "r"
    name = "R"
    always_seeds = True

    def __init__(self) -> None:
        self._functions: dict[str, RFunction] = {}
        self._libraries: list[Path] = []

    def command(self, folder: Path) -> list[str]:
        return [find_rscript(), *_HEAP, str(_PROGRAM / "main.R"), str(_PROGRAM)]

    def environment(self, folder: Path) -> Mapping[str, str]:
        """Messages are the same everywhere, and a killed R leaves no temporary files."""
        return {"LANGUAGE": "en", "TMPDIR": str(folder)}

    def write(self, request: LoadRequest | CallRequest, file: BinaryIO) -> None:
        if isinstance(request, LoadRequest):
            files = {str(path): _source(path, request) for path in request.files}
            serialization.dump({"files": files}, file)
        else:
            serialization.dump(self._call(request), file)

    def read(self, request: LoadRequest | CallRequest, file: BinaryIO) -> Reply:
        reply = serialization.load(file)
        self._libraries = list(map(Path, reply["inputs"]["libraries"]))
        sources, reads = inputs_in(reply, self.find_package)
        if "mistake" in reply:
            return Reply(InputError(reply["mistake"][0]), sources, reads)
        if isinstance(request, CallRequest):
            return Reply(_outcome(request, reply), sources, reads)
        self._functions = functions_in(reply)
        return Reply(
            [function.description for function in self._functions.values()], sources, reads
        )

    def progress(self, folder: Path) -> tuple[int, int]:
        try:
            rows = (folder / "progress").read_bytes()
        except OSError:  # it has not got so far
            rows = b""
        row = int.from_bytes(rows[-_ROW_BYTES:], sys.byteorder, signed=True)
        return row if rows else NO_ROW, len(rows)

    def versions(self, packages: Collection[Read]) -> dict[str, str]:
        """The packages that come with R have its version, and go by its name."""
        found = {Path(package.name).name: package.version for package in packages}
        own = found.get("base", "")
        return {"R": own} | {name: v for name, v in sorted(found.items()) if v not in ("", own)}

    def find_package(self, earlier: Path) -> Path:
        folders = (library / earlier.name for library in self._libraries)
        return next((folder for folder in folders if (folder / "DESCRIPTION").exists()), earlier)

    def _call(self, call: CallRequest) -> dict[str, Any]:
        function = self._functions[call.name]
        labels, keywords = function.argument_names(len(call.arguments), call.keywords)
        # L'Ecuyer's generator takes six numbers. Positive ones below 2 ** 31 are always valid.
        words = call.states[call.rows].astype("<u8").view("<u4")[:, :6]
        return {
            "name": function.name,
            "rows": call.rows,
            "notes_progress": call.timed or call.partial,
            "seeds": np.maximum(words >> 1, 1).astype(np.int32),
            "labels": Strings(labels),
            "keywords": Strings(keywords),
            "arguments": [laid_out(value, call.rows) for value in call.arguments],
        }


def find_rscript() -> str:
    home = os.environ.get("R_HOME")
    if found := shutil.which("Rscript", path=Path(home, "bin") if home else None):
        return found
    if home:
        raise InputError(f"there is no Rscript in {Path(home, 'bin')}. Mend R_HOME, or unset it")
    raise InputError(
        "Rscript is not on the path. Install R, or set R_HOME to the folder that R.home() gives"
    )


def _source(path: Path, load: LoadRequest) -> bytes:
    return load.sources[path] if path in load.sources else path.read_bytes()


def _outcome(call: CallRequest, reply: dict[str, Any]) -> CallResult:
    rows = call.rows.tolist()
    errors, warnings = (
        {row: text for row, text in zip(rows, words_of(reply[key]), strict=True) if text}
        for key in ("errors", "warnings")
    )
    returns = Unpacker(tuple(reply["inputs"]["namespaces"])).values(reply["values"])
    for place, (row, value) in enumerate(zip(rows, returns, strict=True)):
        try:
            if value is None:
                raise NoValue("returned NULL")
            returns[place] = plain_return(value, call.confidence)
        except NoValue as error:
            returns[place] = None
            errors.setdefault(row, f"{call.name} {error}")
    tracebacks = {error: text for error, (text,) in dict(reply["tracebacks"]).items()}
    drew = bool(reply["drew"][0])
    return CallResult(
        returns, errors=errors, warnings=warnings, tracebacks=tracebacks, drew_globally=drew
    )
