"""Slurm's commands are small scripts here, which act as its manual says."""

import os
import sys

import pytest

from simstudy.engine.backends import launch
from simstudy.engine.backends.choice import choose_backend

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Slurm runs on Linux")

COMMANDS = {
    "sbatch": 'cat "$1" > submitted; echo 41 >> queue; echo "Submitted batch job 41"',
    "scancel": 'echo "$1" >> cancelled',
    # The job is in a hidden partition, and the user's variables filter the list.
    "squeue": 'case " $* " in *" --all "*) env | grep -q ^SQUEUE_ || cat queue;; esac; true',
}


@pytest.fixture
def slurm(write, tmp_path, monkeypatch):
    for name, script in COMMANDS.items():
        write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setattr(launch, "_SECONDS_BETWEEN_QUEUE_LOOKS", 0)

    def start(*overrides):
        local = ["jobs=1", "security=false", "scheduler_options.host=127.0.0.1", *overrides]
        choice, _ = choose_backend("slurm", [f"backend.{text}" for text in local], {})
        return launch.slurm_cluster(choice.settings, None)

    return start


def test_a_hidden_job_is_waited_for_and_an_ended_one_replaced(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    with slurm() as launcher:
        launcher.maintain(any_connected=False)
        assert not (tmp_path / "cancelled").exists()
        (tmp_path / "queue").write_text("")
        launcher.maintain(any_connected=False)
        assert (tmp_path / "queue").read_text() == "41\n"


def test_the_job_script_keeps_text_and_lets_no_worker_pause(slurm, tmp_path):
    with slurm("account=00123", "queue=1e3", "walltime=1-12", "job_script_prologue=[setup]"):
        script = (tmp_path / "submitted").read_text().splitlines()
    assert {"#SBATCH -A 00123", "#SBATCH -p 1e3", "#SBATCH -t 1-12", "setup"} <= set(script)
    assert "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False" in script
