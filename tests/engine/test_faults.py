"""A misbehaving function of the user's, from the command line to `replay`."""

import io
import sys

import pandas as pd

import simstudy

FAULTY = """
    import ctypes
    import os
    import sys
    import time

    import numpy as np

    def fit(x, guilty, fault):
        print("chatter")
        os.write(1, b"more chatter")
        if guilty:
            if fault == "hang":
                time.sleep(1000)
            if fault == "crash":
                ctypes.string_at(0)
            if fault == "exit":
                sys.exit(3)
            if fault == "memory":
                np.ones(10**15)
        return x.mean()
"""
STUDY = """
    python: faulty.py
    timeout: 0.3
    replicates: 20
    grid: {fault: [hang, crash, exit, memory]}
    data:
      x: draw(normal(), 3)
      guilty: draw(bernoulli(0.2))
    methods:
      fit: fit(x, guilty, fault)
      first: guilty + 0.0
    measures: [mean]
"""
RECORDED = {
    "hang": "timed out after 0.3 s",
    "crash": "access violation" if sys.platform == "win32" else "crashed its process",
    "exit": "sys.exit(3)",
    "memory": "MemoryError",
}


def test_each_fault_costs_one_method_in_one_replicate(cli, write, capfd):
    write("faulty.py", FAULTY)
    result = cli("run", write("study.yaml", STUDY), "--format", "csv")
    assert result.exit_code == 0
    assert "chatter" not in result.stdout + capfd.readouterr().out
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 8
    rows = simstudy.load("study").replicates().set_index(["method", "fault", "replicate"])
    first, fit = rows.loc["first"].sort_index(), rows.loc["fit"].sort_index()
    assert first["error"].isna().all()
    assert fit["error"].notna().equals(first["estimate"] == 1)
    for fault, message in RECORDED.items():
        errors = fit.loc[fault, "error"].dropna()
        assert message in errors.iloc[0]
        place = "--where", f"fault == '{fault}'", "--replicate", errors.index[0]
        replayed = cli("replay", "study", *place)
        assert replayed.exit_code == 0
        assert message in replayed.output
