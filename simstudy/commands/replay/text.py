"""One replicate as text."""

import textwrap
from collections.abc import Iterator, Mapping

import numpy as np

from simstudy.commands.replay.main import Replay, Step
from simstudy.core.values import Value

_MOST_VALUES_SHOWN = 200
_MOST_ELEMENTS_SHOWN = 20
_WIDTH = 78  # with the indent, a narrow terminal


def replay_text(replay: Replay) -> str:
    place = f" of {replay.scenario}" if replay.scenario else ""
    lines = [f"Replicate {replay.replicate}{place}"]
    for heading, steps in (("Data", replay.data), ("Methods", replay.methods)):
        if steps:
            lines += ["", heading, *(textwrap.indent(text, "  ") for text in _steps(steps))]
    if replay.printed:
        lines += ["", "Printed", textwrap.indent(replay.printed.rstrip(), "  ")]
    if replay.changed:
        lines += ["", f"These differ from what the run stored: {', '.join(replay.changed)}"]
    return "\n".join(lines)


def _steps(steps: Mapping[str, Step]) -> Iterator[str]:
    shown: set[str] = set()
    for name, step in steps.items():
        if step.error is None:
            yield from _wrapped(f"{name}: {_text(step.value, len(name) + 2)}")
        else:
            yield f"{name}: failed: {step.error}"
        if step.warning is not None:
            yield textwrap.indent(step.warning, "  warning: ")
        if step.traceback is not None and step.traceback not in shown:
            shown.add(step.traceback)
            yield textwrap.indent(step.traceback.rstrip(), "  ")


def _wrapped(text: str) -> list[str]:
    """Break a long line of fields between them. An array has broken its own lines."""
    if "\n" in text:
        return [text]
    return textwrap.wrap(
        text, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _text(value: Value, indent: int) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_nested(part, indent)}" for key, part in value.items())
    if isinstance(value, list):
        shown = [_nested(part, indent) for part in value[:_MOST_ELEMENTS_SHOWN]]
        more = [f"and {len(value) - len(shown):,} more"] if len(value) > len(shown) else []
        return f"[{', '.join([*shown, *more])}]"
    if isinstance(value, np.ndarray):
        return np.array2string(
            value, _WIDTH, 6, separator=", ", prefix=" " * indent, threshold=_MOST_VALUES_SHOWN
        )
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _nested(value: Value, indent: int) -> str:
    return f"({_text(value, indent)})" if isinstance(value, dict) else _text(value, indent)
