from pathlib import Path

import simstudy


def test_a_comparison_draws_each_difference(tests_run, cli):
    found = simstudy.compare(tests_run, methods=["t", "z"], measures="width")
    (axes,) = found.plot().axes
    drawn = [x for line in axes.lines[1:] for x in line.get_xdata()]
    assert sorted(drawn) == sorted(found.table.difference)
    assert cli("compare", tests_run.folder, "--methods", "t", "z", "--plot", "a.svg").exit_code == 0
    assert Path("a.svg").is_file()


def test_a_check_that_disagrees_is_still_drawn(exact_run, cli, write, words):
    table = write("t.csv", "method,measure,value\nwald,coverage,0.782\nwilson,coverage,0.900\n")
    figure = simstudy.check(exact_run, table).plot()
    assert "agrees (1) disagrees (1)" in words(figure)
    assert round(figure.axes[0].lines[-1].get_xdata()[0], 4) == 0.0392
    assert cli("check", exact_run.folder, table, "--plot", "a.pdf").exit_code == 1
    assert Path("a.pdf").is_file()
