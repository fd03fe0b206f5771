import simstudy
from simstudy.measures.registry import MEASURES

ARGUMENTS = {"quantile": "quantile(0.9)", "adjusted_power": "adjusted_power(mu=0.1)"}
STUDY = {
    "grid": {"mu": [0.1, 1]},
    "data": {"x": "draw(normal(mean=mu), 8)"},
    "truth": "mu",
    "methods": {"t": "t_test(x)", "yuen": "t_test(x, trim=0.2)", "large": "mean(x) > mu"},
    "measures": [
        *(ARGUMENTS.get(name, name) for name in MEASURES),
        "mean(estimate > truth)",
        "bias(given=p_value < 0.5)",
        {"size": "rejection(0.01)"},
    ],
}


def test_every_measure_can_be_compared_and_checked(run_study, tmp_path):
    first, second = run_study(STUDY), run_study(STUDY, "seed=1")
    assert len(simstudy.compare(first, second).table) == len(first.summary)
    first.summary[["mu", "method", "measure", "value"]].to_csv(tmp_path / "own.csv", index=False)
    checked = simstudy.check(first, tmp_path / "own.csv", replicates=1000)
    assert checked.passed
    assert len(checked.table) == len(first.summary)
