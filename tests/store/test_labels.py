def test_a_list_level_is_stored_as_the_text_that_picks_it(run_study):
    study = {"replicates": 2, "grid": {"k": [["é,a", "b"], ["c", "d"]]}, "methods": {"m": 1}}
    run = run_study(study)
    assert run.replicates()["k"][0] == '["é,a", "b"]'
