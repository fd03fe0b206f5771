"""Python's parser, for text that users wrote."""

import ast
import threading
import warnings

#: Held around `catch_warnings`, whose filters are global.
WARNINGS_LOCK = threading.RLock()


def parse_module(source: str | bytes) -> ast.Module:
    with WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse_expression(text: str) -> ast.expr:
    """Python's warnings, as of `1if` or an unknown escape, would point at a file that is not."""
    with WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(text.strip(), mode="eval").body
