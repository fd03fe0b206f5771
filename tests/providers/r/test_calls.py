"""Errors, hangs and crashes in R, its random numbers, and state between calls."""

import numpy as np
import pytest
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from tests.providers.r.installed import require_r

SOURCE = r"""
calls <- 0
unnamed_calls <- 0
cache <- new.env()
counter <- local({ count <- 0; function() count <<- count + 1 })

risky <- function(i, action) {
  if (i == 2) eval(str2lang(action))
  if (i == 0) warning("first")
  i + runif(1)
}
give <- function(code) eval(str2lang(code))
mine <- function() list(estimate = 7, p.value = 1)
normal <- function() rnorm(1)
counted <- function() calls <<- calls + 1
cached <- function() if (is.null(cache$value)) cache$value <- runif(1) else cache$value
memoised <- local({ pointer <- methods::new("externalptr"); function() pointer <<- 1 })
closed <- function() counter()
outer_call <- function() inner_call(3)
inner_call <- function(k) stop("no ", k)
rarely <- function(i) if (i > 100) absent.package::fit() else i
optionally <- function() {
  if (requireNamespace("absent.package", quietly = TRUE)) absent.package::fit() else 1
}
"""
ROWS = Batch(np.arange(5))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("stop('two\\n  lines')", "Error: two lines"),
        ("(function(f) f(f))(function(f) f(f))", "Error: "),
        ("withCallingHandlers(warning('raised'), warning = stop)", "Error: raised"),
        ("quit(status = 3)", "Error: quit() was called"),
        ("{options(warn = 2); warning('strict')}", "Error: (converted from warning) strict"),
        ("{closeAllConnections(); sink(tempfile()); stop('untidy')}", "Error: untidy"),
        ("Sys.sleep(1000)", "risky timed out after 0.5 s"),
        ("tools::pskill(Sys.getpid(), tools::SIGTERM)", "risky "),
    ],
)
def test_a_fault_costs_only_its_replicate(code, load, action, message):
    faulty = load(SOURCE, timeout=0.5) if "sleep" in action else code
    value, faults = faulty("risky(i, a)", 5, i=ROWS, a=action)
    sound, _ = code("risky(i, a)", 5, i=ROWS, a="NULL")
    assert faults.failed.tolist() == [False, False, True, False, False]
    assert faults.errors[2].startswith(message)
    assert faults.warnings.tolist() == ["Warning: first", None, None, None, None]
    np.testing.assert_equal(np.delete(value.data, 2), np.delete(sound.data, 2))


def test_the_traceback_has_only_the_users_calls(code):
    error = code("outer_call()").faults.errors[0]
    calls = code.traceback_of(error).splitlines()[1:]
    assert calls == ["  outer_call()", "  inner_call(3)", '  stop("no ", k)', "Error: no 3"]


def test_printing_is_passed_on(load):
    printed = []
    load(
        "noisy <- function() { cat('out\\n'); message('err'); plot(1); 1 }",
        on_output=printed.append,
    )("noisy()")
    assert sorted("".join(printed).split()) == ["err", "out"]


def test_each_replicate_has_its_own_random_numbers(code):
    values = code("normal()", 2000).value.data
    assert len(set(values)) == 2000
    assert stats.kstest(values, "norm").pvalue > 0.001
    assert code("normal()", 1, first=77).value.data == values[77]
    assert code("normal() - normal()").value.data != 0


@pytest.mark.parametrize(
    "seeding", ["set.seed(1)", "base::set.seed(1)", "try(set.seed(1))", "simulate_seeded()"]
)
def test_a_seed_is_refused_even_in_a_rare_branch(code, seeding):
    in_a_package = "local(set.seed(1), new.env(parent = asNamespace('stats')))"
    with pytest.raises(InputError, match=r"set\.seed.*same random numbers"):
        code("risky(i, a)", 5, i=ROWS, a=seeding.replace("simulate_seeded()", in_a_package))


def test_a_package_may_set_a_seed_if_it_puts_the_old_one_back(code):
    seeded, _ = code("risky(i, a)", 5, i=ROWS, a="simulate(lm(1:3 ~ 1), seed = 1)")
    np.testing.assert_equal(seeded.data, code("risky(i, a)", 5, i=ROWS, a="NULL").value.data)


@pytest.mark.parametrize(
    "call",
    [
        "counted()",
        "closed()",
        'give(\'{ found <- exists("cache"); rm("cache", envir = globalenv()); found + 0 }\')',
        "give('unnamed_calls <<- unnamed_calls + 1')",
        "give('{ fresh <<- get0(\"fresh\", ifnotfound = 0) + 1 }')",
        'give(\'{ options(seen = getOption("seen", 0) + 1); getOption("seen") }\')',
        'give(\'{ Sys.setenv(SEEN = paste0(Sys.getenv("SEEN"), 1)); nchar(Sys.getenv("SEEN")) }\')',
        "give('{ new <- !exists(\"bs\"); library(splines); as.numeric(new) }')",
    ],
)
def test_every_call_starts_from_the_same_state(code, call):
    assert code(call, 3).value.data.tolist() == [1, 1, 1]


def test_a_cached_random_number_is_each_replicates_own(code):
    assert code("cached()", 3).value.data[2] == code("cached()", 1, first=2).value.data


def test_a_data_table_that_is_changed_in_place_is_put_back(load):
    require_r("data.table")
    source = "d <- data.table::data.table(a = 0)\nf <- function() d[, a := a + 1]$a + 0"
    assert load(source)("f()", 3).value.data.tolist() == [1, 1, 1]


def test_state_beside_a_pointer_is_refused(code):
    with pytest.raises(InputError, match="keeps state between calls"):
        code("memoised()")


def test_a_missing_package_is_a_mistake_before_its_branch_is_taken(code):
    with pytest.raises(InputError, match=r"R package absent\.package is not installed"):
        code("rarely(1)")
    assert code("optionally()").value.data == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nlibrary(absent.package)", r"line 2: the R package absent\.package is not installed"),
        ("f <- function() {\n  1 +\n}", r"methods\.R:3:1: unexpected '\}'"),
    ],
)
def test_a_file_that_cannot_be_loaded(load, source, message):
    with pytest.raises(InputError, match=message):
        load(source)("1")


def test_a_missing_r(load, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(InputError, match=r"Rscript.*R_HOME"):
        load("f <- function() 1")("f()")


def test_a_result_from_r_can_stand_in_for_a_built_in_one(code):
    value, _ = code(
        "otherwise(t_test([1, 2, 3][:i]), mine()).estimate", rows=5, i=Batch(np.arange(5) % 4)
    )
    assert value.data.tolist() == [7, 7, 1.5, 2, 7]
