"""Hydra's own parser of overrides. Importing it takes a tenth of a second, so do that late."""

import itertools
import threading
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_SCENARIOS

_LOCK = threading.Lock()  # all of Hydra's parsers share their tables


def parse_override(text: str) -> Override:
    try:
        with _LOCK:
            return OverridesParser.create().parse_overrides([text])[0]
    except (HydraException, RecursionError) as error:
        raise InputError(f"cannot read {text[:80]}: {str(error).splitlines()[0]}") from error


def swept_values(override: Override, options: Sequence[str]) -> list[str]:
    """Each value of a sweep as text. `options` are what a glob picks from."""
    sweep = override.value()
    if isinstance(sweep, Glob):
        if not (matched := sweep.filter(sorted(options))):
            among = ", ".join(options) or "a group, with -m"
            raise InputError(f"the glob must match some of the options of {among}")
        return matched
    if override.is_interval_sweep():
        raise InputError("an interval has no list of values. Write range(start, stop, step)")
    if getattr(sweep, "shuffle", False):
        raise InputError("a shuffled sweep could not be resumed or shared out. Remove shuffle()")
    try:
        values = list(itertools.islice(override.sweep_string_iterator(), MAX_SCENARIOS + 1))
    except (HydraException, ValueError) as error:
        raise InputError(f"cannot list the values of the sweep: {error}") from error
    if len(values) > MAX_SCENARIOS:
        raise InputError(f"the sweep is past the limit of {MAX_SCENARIOS:,} values")
    return [value or "''" for value in values]
