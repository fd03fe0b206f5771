"""Too little memory or disk gives a message, and loses nothing."""

import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import simstudy

STUDY = "{data: {x: 'draw(normal(), 5)'}, methods: {m: mean(x)}, replicates: 20}"


def test_a_summary_without_memory(cli, write, monkeypatch):
    def refuse(*_, **__):
        raise pa.ArrowMemoryError("malloc failed")

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetFile, "read_row_group", refuse)
        for _ in range(2):  # the second must not take the parts for damaged
            done = cli("run", write("study.yaml", STUDY))
            assert done.exit_code == 1
            assert "not enough memory" in done.stderr
    assert "which has 20 of 20 results" in cli("run", "study.yaml").stderr
    assert simstudy.load("study").complete


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a device that is always full")
def test_standard_output_on_a_full_disk(tmp_path):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "simstudy", "runs"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr == "Error: cannot write the output: No space left on device\n"
