"""The worked examples of the page on R."""

import pytest

import simstudy
from tests import manual
from tests.providers.r.installed import require_r


@pytest.fixture
def example(cli, write):
    for name, text in manual.files("r").items():
        write(name, text)

    def run(name, *overrides, packages=()):
        require_r(*packages)
        found = simstudy.run(f"{name}.yaml", overrides, jobs=1)
        assert set(found.summary.failed) == {0}
        assert found.record["r"]["untracked"] == {}
        return found, found.replicates().set_index("method")

    return run


def test_welchs_test_agrees_with_ours(example):
    _, rows = example("tests", "replicates=50")
    assert rows.p_value["welch"].to_numpy() == pytest.approx(rows.p_value["built_in"].to_numpy())


def test_lme4(example):
    run, rows = example("mixed", "replicates=3", "grid.tau=[1]", packages=["lme4"])
    assert (abs(rows.estimate["mixed"] - 0.5) < 4 * rows.se["mixed"]).all()
    assert {"R", "lme4"} <= run.record["r"]["packages"].keys()


def test_mice(example):
    _, rows = example("imputation", "replicates=2", packages=["mice"])
    assert (abs(rows.estimate["mice"] - 0.5) < 4 * rows.se["mice"]).all()
    assert (rows.lower["mice"] < rows.estimate["mice"]).all()


def test_simdesign(example):
    ours = "+methods.ours=t_test(dat.y[:n], dat.y[n:]).p_value - p.welch"
    _, rows = example("simdesign", "replicates=5", ours, "measures=[mean]", packages=["SimDesign"])
    assert rows.estimate["ours"].to_numpy() == pytest.approx(0, abs=1e-12)


def test_a_script_s_functions_get_its_fixed_objects(load):
    script = """
    Generate <- function(condition, fixed_objects = NULL) condition$n + sum(fixed_objects$k)
    system.time(results <- runSimulation(Design, 10, Generate, fixed_objects = list(k = 10)))
    """
    calls = '[Generate({"n": 1}), Generate({"n": 1}, {"k": 5})]'
    assert load(script)(calls).value.data.tolist() == [[11, 6]]


def test_a_factor_model(example):
    _, rows = example("factors", "replicates=3", "grid.n=[2000]")
    assert rows.estimate.to_numpy() == pytest.approx(0.8, abs=0.05)


def test_mcmc(example):
    _, rows = example("chain", "replicates=2")
    assert (rows.upper - rows.lower).between(0.7, 2.5).all()  # about 4 * sqrt(2 / n)
