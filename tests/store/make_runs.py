"""Make the stored runs of today's format that are lacking: `python tests/store/make_runs.py`.

Once a release has written a format, add runs, but never make one again.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import simstudy
from simstudy.commands.main import main
from simstudy.engine.worker import Worker
from simstudy.store import writer
from simstudy.store.record import FORMAT_VERSION

STORED = Path(__file__).resolve().with_name(f"format_{FORMAT_VERSION}")
FILES = {
    "plain.yaml": """\
description: Levels of every kind
seed: 7
replicates: 6
significance: 0.1
confidence: 0.9
baseline: middle
proportion_interval: clopper-pearson
grid:
  n: [4, 8]
  df: [.inf]
  shift: [[0.5, 1.5]]
  scaled: [true]
  noise:
    light: normal()
data:
  x: mean(shift) + draw(noise, n) * (2 if scaled and df > 0 else 1)
truth: 1
methods:
  t: t_test(x, mu=0.5)
  middle:
    value: median(x)
    where: n > 4
""",
    "exact.yaml": """\
exact: true
grid:
  n: [2, 4]
data:
  x: draw(binomial(n, 0.25))
truth: 0.25
methods:
  share: x / n
measures: [mean, mse]
reference:
  file: theory.csv
  source: p (1 - p) / n
""",
    "theory.csv": "n,method,measure,value\n2,share,mse,0.093750\n4,share,mse,0.046875\n",
    "small.yaml": """\
replicates: 8
grid:
  n: [3, 6]
data:
  x: draw(normal(), n)
truth: 0
methods:
  average: mean(x)
measures: [bias]
""",
    "solved.yaml": """\
exact: true
grid:
  n: [2]
  p: [0.5, 0.01]
data:
  x: draw(binomial(n, p))
methods:
  any: x >= 1
measures: [rate]
""",
    "python.yaml": """\
replicates: 12
python: own.py
datasets:
  offsets: offsets.csv
grid:
  noise:
    light: normal()
    heavy: t(df=3)
data:
  x: mean(offsets.v) + draw(noise, 4)
truth: mean(offsets.v)
methods:
  t: t_test(x)
  ends: ends(x)
measures: [bias, coverage, failure]
""",
    "own.py": """\
import warnings

from limits import HIGH, LOW


def ends(x):
    if x[0] > HIGH:
        print("refused")
        raise ValueError("too large")
    if x[0] < LOW:
        warnings.warn("small", stacklevel=1)
    return {"last": x[-1], "first": x[0]}
""",
    "designed.yaml": """\
replicates: 400
until: {rejection: 0.05}
grid:
  p: [0.1, 0.5]
data:
  y: draw(bernoulli(p), 6)
require: [sum(y) < 6]
truth: p
methods:
  t: t_test(y)
  either: otherwise(methods.t, z_test(y, sd=1))
on_failure: count
measures: {rejection: rejection, high: mean(estimate > truth)}
labels: {p: '$\\pi$', either: With a fallback}
tables:
  power: {measure: rejection, percent: true, caption: Power}
""",
    "given.py": """\
import simstudy


def largest(x):
    return x.max()


@simstudy.measure
def worst(estimate, truth):
    return abs(estimate - truth).max()


study = {"name": "given", "replicates": 10, "data": {"x": "draw(uniform(), 5)"}, "truth": 1}
run = simstudy.run(study | {"methods": {"largest": largest}, "measures": ["bias", worst]})
""",
    "from_r.yaml": """\
replicates: 5
r: own.R
depends: [offsets.csv]
data:
  x: draw(normal(), 4)
truth: 0
methods:
  shifted: shifted(x)
measures: [bias]
""",
    "own.R": 'shifted <- function(x) mean(x) + mean(read.csv("offsets.csv")$v)\n',
    "limits.py": "LOW, HIGH = 1, 3\n",
    "offsets.csv": "v\n1\n2\n3\n",
    "estimates.csv": """\
n,method,replicate,b,se
10,a,1,1,1
10,a,2,2,1
10,a,3,6,1
10,b,1,0,2
10,b,2,,2
10,b,3,3,2
""",
}


def command(line):
    """Give a command, and return the run that it made last."""
    words = shlex.split(line)
    with patch("sys.argv", ["simstudy", *words]):
        assert not main(words, standalone_mode=False), line
    return simstudy.load(max(Path("outputs").glob("*/*"), key=lambda folder: folder.name))


def interrupted(study, overrides, batches):
    """Stop after some tiny parts, which are joined but not yet removed, as after a kill."""
    perform, left = Worker.perform, iter(range(batches))

    def few_rows(worker, spans):
        if next(left, None) is None:
            raise KeyboardInterrupt
        head, *rest = spans[0].split(3)
        report = perform(worker, [head])
        report.left.extend([*rest, *spans[1:]])
        return report

    with (
        patch.object(Worker, "perform", few_rows),
        patch.multiple(writer, SECONDS_UNSAVED=0, _SMALL_PARTS_TO_JOIN=2),
        patch.object(writer.PartWriter, "_remove"),
        patch("simstudy.engine.schedule._TASKS_FOR_EACH_WORKER", 1),
        suppress(KeyboardInterrupt),
    ):
        simstudy.run(study, overrides, jobs=1, backend="threads")
    return simstudy.load(Path(study).stem)


def store(run, kind):
    """Copy a run, without the paths of the machine that made it."""
    record = STORED / kind / "run.json"
    shutil.copytree(run.folder, record.parent, ignore=shutil.ignore_patterns(".*", "__*"))
    text = record.read_text("utf-8").replace(str(Path.cwd()), "/example/study")
    text = re.sub(r'"/[^"]*/(site-packages|library)/', r'"/example/\1/', text)
    record.write_text(text, "utf-8")


def runs():
    yield "plain", command("run plain.yaml")
    yield "exact", command("run exact.yaml")
    yield "shard_1", command("run small.yaml --shard 1/2")
    yield "shard_2", command("run small.yaml --shard 2/2")
    yield "merged", command("merge small")
    yield "swept", command("run small.yaml -m replicates=9,10")
    yield "partial", interrupted("small.yaml", ["seed=1"], batches=2)
    yield "imported", command("summarize estimates.csv --estimate b --truth 2 --by n --keep")
    yield "solved", command("solve solved.yaml --for n --between 1 8 --target rate=0.9")
    yield "designed", command("run designed.yaml")
    yield "given", runpy.run_path("given.py", run_name="__main__")["run"]
    yield "from_r", command("run from_r.yaml -j 1")
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], check=True)
    run = command("run python.yaml -j 1 --tag kept")
    run.note("A note")
    yield "python", run


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.multiple("platform", node=lambda: "example", release=lambda: "6"),
    ):
        for name, text in FILES.items():
            Path(name).write_text(text, encoding="utf-8")
        for kind, run in runs():
            if not (STORED / kind).exists():
                store(run, kind)
