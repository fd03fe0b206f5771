"""The columns in which a replicate counts its rejected draws and the fallbacks that it took."""

PREFIX = "count."
FALLBACKS = f"{PREFIX}fallbacks"
REJECTED = f"{PREFIX}rejected"  # attempts at the data that `require` turned down


def is_count(column: str) -> bool:
    return column == FALLBACKS or column.startswith((REJECTED, accepted_column("")))


def rejected_column(function: str) -> str:
    """The attempts that the `require` of one of the study's functions turned down."""
    return f"{REJECTED}.{function}"


def accepted_column(function: str) -> str:
    return f"{PREFIX}accepted.{function}"
