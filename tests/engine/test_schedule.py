"""How work is cut into tasks, on a clock that is only pretended."""

from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from simstudy.engine.pace import Pace
from simstudy.engine.prepare import prepare
from simstudy.engine.schedule import TaskSizer
from simstudy.engine.spans import EvenBacklog, Span
from simstudy.engine.worker import Report
from simstudy.study import outputs

STUDY = {"data": {"x": "draw(normal(mean=shift), n)"}, "methods": {"m": "mean(x)"}}


def tasks_of(study, seconds_for_row, seconds_for_task=0.0, output_count=1):
    with prepare(STUDY | study) as prepared:
        spans, sizer = prepared.spans(), TaskSizer(prepared)
    backlog = EvenBacklog(spans)
    replicate_cost = sum(len(span.scenarios) * span.row_cost for span in spans)
    while backlog:
        yield (task := sizer.take(backlog, 1, replicate_cost))
        seconds = seconds_for_task + seconds_for_row * sum(span.rows for span in task)
        sizer.learn(Report([], [], sum(span.cost for span in task), seconds, {}, output_count))


@pytest.mark.parametrize(("sizes", "shifts"), [(6, 1), (1, 50), (3, 7)])
def test_scenarios_advance_about_evenly_and_each_replicate_comes_once(sizes, shifts):
    grid = {"n": list(range(5, 5 + sizes)), "shift": list(range(shifts))}
    done = np.zeros(sizes * shifts, int)
    for task in tasks_of({"grid": grid, "replicates": 20_000}, seconds_for_row=1e-3):
        for span in task:
            assert (done[span.scenarios] == span.start).all()
            done[span.scenarios] = span.stop
        assert done.max() < 500 or done.max() <= 2 * done.min()
    assert (done == 20_000).all()


def test_a_short_run_is_not_cut_into_turns():
    study = {"grid": {"n": [5, 6], "shift": list(range(100))}, "replicates": 1000}
    tasks = tasks_of(study, seconds_for_row=1e-6)
    visits = Counter(s for task in tasks for span in task for s in span.scenarios.tolist())
    assert visits.total() < 1.1 * 200


def test_a_large_fixed_cost_shrinks_neither_tasks_nor_batches():
    study = {"parameters": {"n": 5, "shift": 0}, "replicates": 2000}
    assert len(list(tasks_of(study, 1e-4, seconds_for_task=1, output_count=2000))) < 15
    pace, rows = Pace(by_scenario=True), 1
    for _ in range(5):
        span = Span(np.array([0]), ("m",), 0, rows, 10)
        pace.learn(span, 1 + 1e-4 * rows, span.footprint, outputs=2000)
        rows = pace.rows(span)
    assert rows > 1000


def test_many_targets_are_each_looked_at_once(run_study, monkeypatch):
    calls = Counter()

    def count(owner, name, applies):
        real = getattr(owner, name)

        def counting(*given, **options):
            calls[name] += applies(options)
            return real(*given, **options)

        monkeypatch.setattr(owner, name, counting)

    count(outputs, "is_freeform", lambda _: True)
    count(pq, "ParquetFile", lambda options: options.get("metadata") is None)  # parses a footer
    targets = ", ".join(f"'t{i}': x" for i in range(100))
    study = {"data": {"x": "draw(normal())"}, "methods": {"m": f"{{{targets}}}"}, "replicates": 5}
    assert run_study(study | {"measures": ["mean"]}).summary["target"].nunique() == 100
    assert max(calls.values()) < 30
