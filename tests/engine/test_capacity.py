import os
import sys

import joblib
import pytest

from simstudy.engine import capacity


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": 3 * 10**9, "job/step/memory.max": "max"}),
        ("4:memory:/job/step", {"memory/job/memory.limit_in_bytes": 3 * 10**9}),
    ],
)
def test_a_limit_on_an_outer_group_counts(write, tmp_path, monkeypatch, line, files):
    for name, limit in files.items():
        write(name, f"{limit}\n")
    monkeypatch.setattr(capacity, "_OWN_GROUPS", write("own", f"1:cpu:/\n{line}\n"))
    monkeypatch.setattr(capacity, "_GROUPS", tmp_path)
    assert capacity.free_memory() < 3 * 10**9


def test_large_replicates_get_fewer_jobs(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr(capacity, "free_memory", lambda: 2 * 10**9)
    assert [capacity.default_jobs(values) for values in (5, 10**7, 10**9)] == [16, 6, 1]


def test_the_jobs_of_joblibs_configuration_are_the_default():
    with joblib.parallel_config(n_jobs=7):
        assert capacity.default_jobs() == 7


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
def test_affinity_limits_the_jobs():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert capacity.default_jobs() == capacity.cores() == 1
    finally:
        os.sched_setaffinity(0, cores)
