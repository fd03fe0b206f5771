"""Writing a picture or a page where the user asked for it."""

import errno
import os
from pathlib import Path

from simstudy.core.errors import InputError, RunError
from simstudy.store.files import write_file

_NO_FAULT_OF_THE_PATH = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def write_to(path: Path, content: bytes) -> None:
    """A path that cannot be written is bad input, unlike a full disk."""
    try:
        write_file(Path(os.path.realpath(path)), content)
    except RunError as error:
        if getattr(error.__cause__, "errno", None) in _NO_FAULT_OF_THE_PATH:
            raise
        if file := next(filter(os.path.isfile, path.parents), None):
            raise InputError(f"cannot write {path}: {file} is a file, not a folder") from error
        raise InputError(str(error)) from error
