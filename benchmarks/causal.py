"""Time whole studies of imputation, instruments, matching and splines beside a loop in R.

    python benchmarks/causal.py [NAME ...] [--seconds 2]

The times are the processor's, for one replicate in one job, after a first run has loaded the
kernels. Both sides draw their own data, so their results agree only within Monte Carlo error. The
worst ratio comes first.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import simstudy

PEER = Path(__file__).with_name("peers") / "causal_peer.R"
SIZES = (100, 10_000)
PILOT_VALUES = 20_000

INSTRUMENTED = {
    **dict.fromkeys(["z1", "z2", "u"], "draw(normal(), n)"),
    "x": "0.5 * z1 + 0.3 * z2 + u",
    "y": "draw(normal(x + u))",
}
NORMAL = {"x": "draw(normal(), n)"}


def imputed(method, x="draw(normal(0.5 * z_full))"):
    data = {
        "z_full": "draw(normal(), n)",
        "x_full": x,
        "y": "draw(normal(0.5 * x_full + 0.5 * z_full))",
        "x": "where(draw(bernoulli(expit(y - 1))), nan, x_full)",
        "z": "where(draw(bernoulli(0.2), n), nan, z_full)",
    }
    call = f'multiple_imputation(ols("y ~ x + z")["x"], [x, z], [y], {{"x": "{method}"}})'
    return data, call, ["mean", "mean(se)", "coverage"]


def instrumented(options):
    return INSTRUMENTED, f'iv("y ~ [x ~ z1 + z2]", {options})["x"].se', ["mean"]


def curve(term):
    data = NORMAL | {"y": "draw(normal(sin(x)))"}
    return data, f'predict(ols("y ~ {term}"), {{"x": 1}})', ["mean"]


STUDIES = {
    "iv": instrumented(""),
    "iv_robust": instrumented('cov="HC1"'),
    "iv_clustered": instrumented("cluster=arange(n) // 5"),
    "hac": (NORMAL | {"y": "draw(normal(x))"}, 'ols("y ~ x", cov="HAC", lags=4)["x"].se', ["mean"]),
    "match": (
        NORMAL | {"a": "draw(bernoulli(expit(x - 1)))"},
        "mean(x[not isnan(match(x, a, caliper=0.2))])",
        ["mean"],
    ),
    "poly": curve("poly(x, 3)"),
    "bs": curve("bs(x, df=6)"),
    "ns": curve("ns(x, df=4)"),
    "scale": curve("scale(x)"),
    "pmm": imputed("pmm"),
    "norm": imputed("norm"),
    "logistic": imputed("logistic", "draw(normal(0.5 * z_full)) > 0"),
}


def ours(name, n, replicates):
    data, method, measures = STUDIES[name]
    study = {"replicates": replicates, "parameters": {"n": n}, "data": data, "truth": 0.5}
    study |= {"methods": {name: method}, "measures": measures}
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        run = simstudy.run(study, jobs=1, out=folder)
        return (time.process_time() - start) / replicates, list(run.summary.value)


def theirs(name, n, replicates):
    command = ["Rscript", PEER, str(replicates), f"{name}:{n}"]
    seconds, *values = map(float, subprocess.check_output(command, text=True).split())
    return seconds, values


def compared(name, n, seconds):
    ours(name, n, 2)
    pilot = ours(name, n, max(10, PILOT_VALUES // n))[0]
    guess = ours(name, n, max(10, int(seconds / 4 / pilot)))[0]
    own, found = ours(name, n, max(10, int(seconds / guess)))
    peer, expected = theirs(name, n, max(3, int(seconds / own / 200)))
    shown = (" ".join(f"{value:.3f}" for value in values) for values in (found, expected))
    return peer / own, name, n, 1e6 * own, 1e6 * peer, *shown


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    parser.add_argument("--seconds", type=float, default=2, help="about how long each study runs")
    arguments = parser.parse_args()
    rows = [compared(name, n, arguments.seconds) for name in arguments.names for n in SIZES]
    print(f"ratio {'study':13}{'n':>6}{'ours, µs':>10}{'R, µs':>10}  our results | R's")
    for row in sorted(rows):
        print("{:5.0f} {:13}{:6}{:10.1f}{:10.0f}  {} | {}".format(*row))
