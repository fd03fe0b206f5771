import pytest

import simstudy

STUDY = {
    "replicates": 5,
    "grid": {"n": [3, 4]},
    "data": {"x": "draw(normal(), n)"},
    "methods": {"average": "mean(x)", "middle": "median(x)"},
}


def test_replay_gives_the_stored_replicate_and_the_commands_text(run_study, cli):
    run = run_study(STUDY)
    again = simstudy.replay(run, "n == 4", 2, methods="average")
    stored = run.replicates().query("n == 4 and replicate == 2 and method == 'average'")
    assert again.data["x"].value.mean() == pytest.approx(stored["estimate"].item())
    assert list(again.methods) == ["average"]
    shown = cli("replay", run.folder, "--where=n == 4", "--replicate=2", "--method=average")
    assert shown.stdout == f"{again!r}\n"


@pytest.mark.parametrize("wrong", [{"where": 3}, {"replicate": 1.5}, {"methods": [1]}])
def test_replay_refuses_other_types(run_study, wrong):
    with pytest.raises(simstudy.InputError, match=f"^{next(iter(wrong))}: expected"):
        simstudy.replay(run_study(STUDY), **wrong)


def test_a_backend_must_be_a_name(run_study):
    with pytest.raises(simstudy.InputError, match=r"backend: expected a name .* not 3"):
        run_study(STUDY, backend=3)
