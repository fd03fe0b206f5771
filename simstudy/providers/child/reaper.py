"""The script that ends a study's children, and clears their folder, however the study ends.

A child cannot be trusted to notice that it is an orphan, for it may be stuck in compiled code.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """Kill a process that leads its own group, and all that it started."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            leader = psutil.Process(pid)
            for process in [*leader.children(recursive=True), leader]:
                with suppress(psutil.Error):
                    process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def main(folder: str) -> None:
    """Each line gives a child's id, when it starts and again when it has ended."""
    living: set[int] = set()
    for line in sys.stdin:
        living ^= {int(line)}
    for pid in living:
        kill_tree(pid)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
