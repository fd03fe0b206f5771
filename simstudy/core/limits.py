"""Sizes past which input is refused. All lie well above real use."""

from simstudy.core.errors import InputError

MAX_SCENARIOS = 1_000_000
MAX_CASE_CELLS = 250_000  # in a table of cases, so that the run's study file can hold them
MAX_REPLICATES = 1_000_000_000
MAX_VALUES = 100_000_000  # in one array of one replicate
MAX_OUTCOMES = 5_000_000  # in one scenario of an exact study
MAX_OUTCOME_VALUES = 25_000_000  # in all those outcomes together
MAX_EXPRESSION_LENGTH = 100_000  # characters
MAX_NESTING = 100  # levels in an expression, and lines that build on one another
MAX_FUNCTION_CALLS = 1_000  # of the study's functions by one line, counting calls within them
MAX_ATTEMPTS = 10_000  # at drawing what `require` accepts
MAX_FORMULA_TERMS = 10_000  # and columns of its design
MAX_STUDY_BYTES = 10_000_000  # in one YAML file
MAX_REPEATED_TEXT = 1_000_000  # values and characters that aliases or ${key} add to a study
MAX_COMPOSED_FILES = 50  # in the defaults of one study
MAX_SWEEP_RUNS = 10_000


def check_size(values: float) -> None:
    """Refuse an array of one replicate before it is allocated."""
    if values > MAX_VALUES:
        raise InputError(
            f"{values:,.0f} values in one replicate is past the limit of {MAX_VALUES:,}"
        )
