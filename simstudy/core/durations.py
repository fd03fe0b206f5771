"""Lengths of time, in words."""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
