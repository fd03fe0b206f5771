"""How the user's exceptions and warnings are worded."""

import importlib
import traceback
from pathlib import Path

MAX_MESSAGE_LENGTH = 500
_MACHINERY = (str(Path(__file__).parents[1]), "<frozen importlib", importlib.__file__)


def exception_text(kind: type, detail: object) -> str:
    """Word an exception or a warning as `TypeName: message`, fit for a cell of a table."""
    try:
        text = " ".join(str(detail).split())
    except Exception:  # the user's own __str__
        text = ""
    if isinstance(detail, SystemExit):
        text = f"sys.exit({text}) was called"
    if len(text) > MAX_MESSAGE_LENGTH:
        text = f"{text[:MAX_MESSAGE_LENGTH]}..."
    text = text.encode(errors="backslashreplace").decode()
    name = "MemoryError" if issubclass(kind, MemoryError) else kind.__name__
    return f"{name}: {text}" if text else name


def user_traceback(error: BaseException) -> str:
    """The traceback without the frames that led to the user's code."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_MACHINERY)]
    return "".join(report.format()).rstrip()
