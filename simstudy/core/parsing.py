"""Python's parser, for text that users wrote."""

import ast
import warnings


def parse_module(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse_expression(text: str) -> ast.expr:
    """Python's warnings, as of `1if` or an unknown escape, would point at a file that is not."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text.strip(), mode="eval").body
