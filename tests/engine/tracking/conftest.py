import pandas as pd
import pytest

import simstudy
from simstudy.engine.worker import Worker
from simstudy.store import writer


@pytest.fixture
def study():
    return {
        "name": "demo",
        "replicates": 30,
        "grid": {"n": [5, 9], "noise": {"light": "normal()", "heavy": "t(df=3)"}},
        "parameters": {"shift": 0.5},
        "data": {"x": "shift + draw(noise, n)"},
        "truth": "shift",
        "methods": {"t": "t_test(x)", "middle": "median(x)"},
    }


@pytest.fixture
def run(tmp_path):
    return lambda study, *overrides, **options: simstudy.run(
        study, overrides, out=tmp_path / "outputs", **options
    )


@pytest.fixture
def assert_as_fresh(run_study):
    """Compare a run with an unbroken one, which is made from the run's own folder."""

    def check(run):
        fresh = run_study(run.folder / "study.yaml")
        pd.testing.assert_frame_equal(run.replicates(), fresh.replicates(), check_exact=True)
        pd.testing.assert_frame_equal(run.summary, fresh.summary, check_exact=True)
        plain = pd.read_parquet(run.folder / "replicates")
        assert plain.shape == fresh.replicates().shape
        assert run.tallies() == fresh.tallies()

    return check


@pytest.fixture
def interrupted(run, tmp_path, monkeypatch):
    """Run a study until some results are in, each batch of them in a part of its own."""

    def start(study, *overrides, batches=6, **options):
        perform, left = Worker.perform, iter(range(batches))

        def few_rows(worker, spans):
            if next(left, None) is None:
                raise KeyboardInterrupt
            head, *rest = spans[0].split(7)
            report = perform(worker, [head])
            report.left.extend([*rest, *spans[1:]])
            return report

        with monkeypatch.context() as patch:
            patch.setattr(Worker, "perform", few_rows)
            patch.setattr(writer, "SECONDS_UNSAVED", 0)
            patch.setattr("simstudy.engine.schedule._TASKS_FOR_EACH_WORKER", 1)
            with pytest.raises(KeyboardInterrupt) as caught:
                run(study, *overrides, jobs=1, backend="threads", **options)
        assert "To go on, run the same command" in caught.value.__notes__[0]
        return simstudy.load(max((tmp_path / "outputs").glob("*/*")))

    return start
