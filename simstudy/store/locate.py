"""Finding the folder of a run from what the user calls it."""

from pathlib import Path

from simstudy.core.errors import InputError, unknown
from simstudy.store.folder import RECORD_FILE


def find_run(name: str | Path, out: Path) -> Path:
    """A run's own folder, or the latest run of a study."""
    if (Path(name) / RECORD_FILE).is_file():
        return Path(name)
    if records := sorted((out / name).glob(f"*/{RECORD_FILE}")):
        return records[-1].parent
    studies = sorted({record.parent.parent.name for record in out.glob(f"*/*/{RECORD_FILE}")})
    raise InputError(f"in {out}: {unknown('run', str(name), studies)}")
