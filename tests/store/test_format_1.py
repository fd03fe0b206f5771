"""A run stored in format version 1, which every later simstudy must still open."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import simstudy


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "outputs/fixture/run")


def test_it_opens_whole(stored, cli):
    run = simstudy.load("kept")
    assert (run.record["format_version"], run.status, run.notes) == (1, "complete", ["A note"])
    replicates = run.replicates()
    assert len(replicates) == len(pd.read_parquet(stored / "replicates")) == 4 * 3 * 12
    assert replicates.error.notna().any()
    errors = replicates.assign(error=replicates.estimate - replicates.truth)
    expected = errors.groupby(["n", "noise", "method", "target"]).error.mean()
    bias = run.summary.query("measure == 'bias'").set_index(expected.index.names).value
    assert bias.to_dict() == pytest.approx(expected.to_dict())
    for command in (["show"], ["summary"], ["summary", "--measure", "mae"], ["runs", "--tag"]):
        assert cli(*command, "kept").exit_code == 0


def test_its_numbers_are_still_those_of_today(stored):
    found = simstudy.verify(stored, all=True, jobs=1)
    assert found.faults == []
    assert [(a.compared, a.different) for a in found.methods.values()] == [(48, 0)] * 2


def test_a_later_format_is_refused(stored):
    simstudy.load(stored).update(format_version=2)
    with pytest.raises(simstudy.InputError, match="format version 2"):
        simstudy.load(stored)
