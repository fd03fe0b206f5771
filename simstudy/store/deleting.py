"""Deleting a run's folder, whether or not its record can be read."""

import shutil
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.core.run_files import RECORD_FILE
from simstudy.store.files import writing
from simstudy.store.lock import holding, is_held


def check_deletable(folder: Path) -> None:
    if is_held(folder):
        raise _running(folder)
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the working directory. Leave it first")
    for inner in folder.glob(f"*/**/{RECORD_FILE}"):
        raise InputError(f"{folder} holds another run, {inner.parent}. Move it first")


def delete_run(folder: Path) -> None:
    check_deletable(folder)
    folder = folder.resolve()
    with writing(folder):
        with holding(folder) as held:
            if not held:
                raise _running(folder)
            (folder / RECORD_FILE).unlink(missing_ok=True)  # so that no half of a run is listed
        shutil.rmtree(folder)


def _running(folder: Path) -> InputError:
    return InputError(f"{folder} is running. Stop it first")
