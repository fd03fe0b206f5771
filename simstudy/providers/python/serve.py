"""The program of an interpreter that runs the user's code. It must not import Numba."""

import mmap
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from simstudy.providers.child.messages import NO_ROW, PROGRESS_BYTES, CallRequest, LoadRequest
from simstudy.providers.python.host import Host
from simstudy.providers.python.randomness import seed_new_generators
from simstudy.providers.python.watch import ReadTracker


def main() -> None:
    folder, marker = Path(sys.argv[1]), sys.argv[2].encode()
    del sys.argv[1:]
    requests, output = os.dup(0), os.dup(1)  # out of reach of the user's code
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _be_expendable()
    seed_new_generators()
    progress, printed, watch = _progress(folder), (sys.stdout, sys.stderr), None
    while os.read(requests, 1):
        with (folder / "request").open("rb") as file:
            request: LoadRequest | CallRequest = pickle.load(file)
        if watch is None:
            assert isinstance(request, LoadRequest)
            watch = ReadTracker(Host(request, progress, on_error=lambda error: None))
        reply = watch.reply(request)
        for stream in printed:
            with suppress(ValueError, OSError):  # the user may have closed it
                stream.flush()
        with (folder / "reply").open("wb") as file:
            pickle.dump(reply, file, pickle.HIGHEST_PROTOCOL)
        os.write(output, marker)


def _progress(folder: Path) -> memoryview:
    with (folder / "progress").open("w+b", buffering=0) as file:
        file.write(NO_ROW.to_bytes(8, signed=True) * 2)
        return memoryview(mmap.mmap(file.fileno(), PROGRESS_BYTES)).cast("q")


def _be_expendable() -> None:
    """Leave no core files, and be the first that Linux kills when memory runs out."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
