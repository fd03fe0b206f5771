import simstudy
from simstudy.measures.registry import MEASURES

STUDY = {
    "data": {"x": "draw(normal(mean=1), 8)"},
    "truth": 1,
    "methods": {"t": "t_test(x)", "yuen": "t_test(x, trim=0.2)", "large": "mean(x) > 1"},
    "measures": [{"quantile": "quantile(0.9)"}.get(name, name) for name in MEASURES],
}


def test_every_measure_can_be_compared_and_checked(run_study, tmp_path):
    first, second = run_study(STUDY), run_study(STUDY, "seed=1")
    assert len(simstudy.compare(first, second).table) == len(first.summary)
    first.summary[["method", "measure", "value"]].to_csv(tmp_path / "own.csv", index=False)
    checked = simstudy.check(first, tmp_path / "own.csv", replicates=1000)
    assert checked.passed
    assert len(checked.table) == len(first.summary)
