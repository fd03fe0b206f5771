import io
import math

import pandas as pd
import pytest
from scipy import stats

import simstudy

STUDY = {
    "replicates": 4000,
    "grid": {"n": [10, 40], "noise": {"normal": "normal()"}},
    "data": {"x": "draw(noise, n)"},
    "truth": 0,
    "methods": {"t": "t_test(x)", "z": "z_test(x, sd=1)"},
    "measures": ["rejection", "variance", "failure"],
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("outputs"))


@pytest.fixture
def check(run, write):
    return lambda text, on=run, **options: simstudy.check(on, write("table.csv", text), **options)


def ours(run, measure):
    return run.summary.query("n == 10 and method == 't' and measure == @measure").iloc[0]


def test_a_rate_gets_fishers_test_or_the_binomial(run, check):
    hits = round(ours(run, "rejection").value * 4000)
    text = "n,measure,t\n10,rejection,0.0700000\n"
    fisher = stats.fisher_exact([[hits, 4000 - hits], [70, 930]], "less").pvalue
    assert check(text, replicates=1000).table.p_value[0] == pytest.approx(2 * fisher)
    binomial = stats.binom.cdf(hits, 4000, 0.07)
    assert check(text, replicates=math.inf).table.p_value[0] == pytest.approx(2 * binomial, 1e-3)


def test_the_published_error_comes_from_mcse_or_replicates_or_is_none(run, check):
    found = check(
        """\
        n,method,measure,value,mcse,replicates
        10,t,variance,0.1200,0.01,50
        10,z,variance,0.1200,,250
        40,t,variance,0.0300,,inf
        40,z,variance,0.0300,,
        """
    )
    assert found.table.published_mcse.tolist() == pytest.approx(
        [0.01, 4 * ours(run, "variance").mcse, 0, 0]
    )
    assert found.table.verdict.tolist() == ["agrees", "agrees", "disagrees", "disagrees"]
    assert len(found.details.notes) == 4
    assert "taken as exact" in found.details.notes[-1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("n,t,z\n10,.050,.047\n40,.052,\n", {"measure": "rejection"}),
        ("n,measure,t,z\n10.0,rejection,5.0,4.7\n40,rejection,5.2,-\n", {"scale": 100}),
        ("n;measure;t;z\n10;rejection;5,0%;4,7%\n40;rejection;5,2 %;\n", {}),
        ("noise,n,method,rejection\nnormal,10,t,.050\nnormal,10,z,.047\nnormal,40,t,.052\n", {}),
    ],
)
def test_tables_as_typed_from_a_paper(check, text, options):
    long = (
        "n,method,measure,value\n10,t,rejection,0.050\n10,z,rejection,0.047\n40,t,rejection,0.052"
    )
    expected = check(long, replicates=1000).table.z
    assert check(text, replicates=1000, **options).table.z.tolist() == pytest.approx(list(expected))


@pytest.mark.parametrize(
    "text",
    [
        "n,measure,t (mcse),z (MC SE)\n10,rejection,.050 (.007),.047(0.002)*\n",
        "n;measure;T (mcse);z (mcse)\n10;rejection;0,050 (0,007);0,047 (0,002)\n",
        "n,method,Rejection (MCSE)\n10,t,5.0% (0.7%)\n10,z,4.7 (0.2)%\n",
        "n,method,measure,value (mcse)\n10,t,rejection,.050 (.007)\n10,z,rejection,.047 (.002)\n",
    ],
)
def test_an_se_in_brackets_is_read_where_the_heading_says_so(check, text):
    expected = check("n,method,rejection,mcse\n10,t,.050,.007\n10,z,.047,.002\n").table
    assert check(text).table.p_value.tolist() == pytest.approx(expected.p_value.tolist())


def test_printed_digits_give_the_rounding(check):
    assert check("n,measure,t\n40,variance,0.03\n").passed
    assert not check("n,measure,t\n40,variance,0.030\n").passed


def test_rates_of_0_and_1(check):
    assert check("n,measure,t\n10,failure,0\n").passed
    assert not check("n,measure,t\n10,rejection,0\n").passed
    assert check("n,measure,t\n10,rejection,0\n", replicates=20).passed
    assert not check("n,measure,t\n10,rejection,1\n", replicates=20).passed


def test_a_figure_known_to_differ_must_be_shown_to_differ(check):
    found = check("n,measure,t,expect\n10,rejection,0.150,differs\n40,rejection,0.050,\n")
    assert found.passed
    assert found.table.verdict.tolist() == ["differs as expected", "agrees"]
    assert not check("n,measure,t,expect\n10,rejection,0.050,differs\n").passed


def test_a_small_run_says_so(check, run_study):
    found = check("n,measure,t\n10,rejection,0.080\n", on=run_study(STUDY, "replicates=30"))
    assert "too small" in repr(found)
    assert "Inconclusive" in repr(found)
    assert not check("n,measure,t\n10,rejection,0.050\n").details.too_small


def test_list_and_truth_levels(check, run_study):
    study = {
        "grid": {"sds": [[1, 2], [1, 0.5]], "flip": [True, False]},
        "data": {"x": "draw(normal(sd=sds))"},
        "methods": {"last": "x[1]"},
        "measures": ["sd"],
    }
    found = check('sds,flip,value\n1 2,TRUE,2.00\n"[1, .5]",false,0.50\n', on=run_study(study))
    assert found.passed
    assert found.table.sds.tolist() == ["[1, 2]", "[1, 0.5]"]


def test_an_exact_run_against_exact_and_simulated_values(check, run_study):
    exact = run_study("binomial_coverage", "grid.p=[0.95]")
    assert simstudy.check(exact).passed
    assert not check("wald\n0.7820790\n", on=exact).passed
    assert check("wald\n0.788\n", on=exact, replicates=10000).passed
    assert not check("wald\n0.798\n", on=exact, replicates=10000).passed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,measure,t\n15,rejection,0.05\n", "line 2: unknown level of n '15'"),
        ("measure,t\nrejection,0.05\n", "fits 2 scenarios. Add a column for n"),
        ("n,method,measure,value\n10,tt,rejection,0.05\n", "unknown method 'tt'"),
        ("n,measure,t\n10,power,0.05\n", "Did you mean 'rejection'"),
        ("n,measure,t\n10,rate,0.05\n", "did not store"),
        ("n,t\n10,0.05\n", "say which measure"),
        ("n,m,measure,t\n10,3,rejection,0.05\n", "unknown column 'm'"),
        ("n,measure,t\n10,rejection,5.1\n", "give `scale` as 100"),
        ("n,measure,t\n10,rejection,0.05\n10,rejection,0.06\n", "same cell as line 2"),
        ("n,method,measure,value\n10,t,rejection,\n10,z,rejection,0.1\n", "finite number"),
        ("n,measure,t,expect\n10,rejection,0.05,difers\n", "Did you mean 'differs'"),
        ("n,measure,t\n10,rejection,0.05 (0.01)\n", r"line 2.*in brackets.*'t \(mcse\)'"),
        ("n,measure,t (mcse)\n10,rejection,0.050(3)\n", "other units"),
        ("n,measure,t (mcse)\n10,rejection,0.05 (1%)\n", "other units"),
        ('n,measure,t (mcse)\n10,rejection,"0.05 (0.04, 0.06)"\n', "is not a number"),
        ("n,measure,t,t (mcse)\n10,rejection,0.05,0.01\n", "same name"),
        ("n,measure,t,replicates\n10,rejection,0.05,0\n", "at least 1"),
    ],
)
def test_a_row_that_cannot_be_checked_is_an_error(check, text, message):
    with pytest.raises(simstudy.InputError, match=message):
        check(text)


def test_the_commands(cli, write):
    write("table.csv", "rejection\n0.05\n")
    study = "data: {x: 'draw(normal(), 9)'}\nmethods: {t: t_test(x)}\n"
    write("plain.yaml", study)
    write("mine.yaml", study + "reference: {file: table.csv, source: Theory}\n")
    board = cli("reproduce", "mine", "interval_coverage", "--format", "csv")
    assert board.exit_code == 0
    assert pd.read_csv(io.StringIO(board.stdout)).agree.tolist() == [1, 2]
    write("table.csv", "rejection\n0.15\n")
    assert "mine against Theory" in cli("check", "mine").stdout
    assert cli("check", "mine").exit_code == 0  # the run keeps its own copy
    assert cli("check", "mine", "table.csv").exit_code == 1
    assert cli("check", "mine", "absent.csv").exit_code == 2
    failed = cli("reproduce", "mine")
    assert failed.exit_code == 1
    assert "disagrees" in failed.stdout
    assert cli("reproduce", "plain").exit_code == 2


@pytest.mark.parametrize(
    "text",
    [
        " N , Noise,Measure, T ,Z,Remarks,Page\n10,NORMAL,Rejection,.050*,4.7%†,2 runs,17\n",
        "N,METHOD,Rejection,Notes\n10, T ,.050,see above\n10,Z,.047,\n",
        "n,N,Method,Measure,Value,Year\n10,20,t,REJECTION,.050,1999\n10,20,z,rejection,.047,1999\n",
    ],
)
def test_letter_case_padding_and_extra_columns_change_nothing(check, text):
    clean = check("n,measure,t,z\n10,rejection,.050,.047\n", replicates=1000).table
    found = check(text, replicates=1000).table
    assert found.p_value.tolist() == pytest.approx(clean.p_value.tolist())
    assert found.method.tolist() == ["t", "z"]


def test_an_ignored_column_is_named_and_a_misspelt_one_refused(check):
    assert "ignored: Year" in repr(check("n,method,measure,value,Year\n10,t,rejection,.05,1999\n"))
    with pytest.raises(simstudy.InputError, match="Did you mean 'replicates'"):
        check("n,method,measure,value,replicats\n10,t,rejection,.05,100\n")
