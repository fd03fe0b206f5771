"""Running the command line as a process of its own, to signal it and see what it leaves."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from tests.waiting import wait_until


def ordered(replicates):
    keys = list(replicates.columns[: replicates.columns.get_loc("replicate") + 1])
    plain = replicates.astype(dict.fromkeys(keys[:-1], str))
    return plain.sort_values(keys, ignore_index=True)


class Command:
    def __init__(self, arguments, folder):
        self._mark = uuid.uuid4().hex
        self._errors = folder / f"{self._mark}.txt"
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=folder,
                env=os.environ | {"TEST_MARK": self._mark},
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )

    @property
    def errors(self):
        return self._errors.read_text()

    def family(self):
        """It and all that it started, orphans too."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self._mark:
                    found.append(process)
        return found

    def signal_all(self, number):
        """As a terminal does for Ctrl-C."""
        if sys.platform == "win32":
            pytest.skip("Windows sends no signal to a process outside its console")
        os.killpg(self.process.pid, number)

    def finish(self):
        status = self.process.wait(60)
        wait_until(lambda: not self.family(), 10)
        return status

    def kill(self):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()


@pytest.fixture
def python(tmp_path):
    """Start Python with some arguments. Whatever is left of it is killed after the test."""
    commands = []

    def start(*arguments, folder=tmp_path):
        folder.mkdir(exist_ok=True)
        commands.append(Command(arguments, folder))
        return commands[-1]

    yield start
    for command in commands:
        command.kill()


@pytest.fixture
def assert_same():
    def check(one, other):
        frames = ordered(one.replicates()), ordered(other.replicates())
        pd.testing.assert_frame_equal(*frames, check_exact=True)
        pd.testing.assert_frame_equal(one.summary, other.summary, check_exact=True)

    return check
