"""What an R function's fingerprint covers, and what its reads are found to be."""

import pytest

from simstudy.core.errors import InputError
from simstudy.providers.child.messages import Read

SOURCE = r"""
act <- function(code) { eval(str2lang(code)); 1 }
unnamed <- function() 1
"""
BEFORE = """\
commented <- function(x) x + 1
rare <- function(x) if (x > 100) 1 else x
calling <- function(x) helper(x)
helper <- function(x) x
by_name <- function(x) do.call("helper", list(x))
in_formula <- function(x) as.formula("y ~ helper(x)")
dispatching <- function(x) fit(x)
fit <- function(x) UseMethod("fit")
fit.default <- function(x) 1
precise <- function() 0.1
by_default <- function(k = 1) k
searching <- function() exists(paste0("ne", "w"))
"""
AFTER = """\ufeff# Saved on Windows: é
commented = function(x)
    x+1  # the same
rare <- function(x) if (x > 100) 2 else x
calling <- function(x) helper(x)
helper <- function(x) -x
by_name <- function(x) do.call("helper", list(x))
in_formula <- function(x) as.formula("y ~ helper(x)")
dispatching <- function(x) fit(x)
fit <- function(x) UseMethod("fit")
fit.default <- function(x) 2
precise <- function() 0.10000000000000002
by_default <- function(k = 2) k
searching <- function() exists(paste0("ne", "w"))
newer <- function() 1
""".replace("\n", "\r\n")


def fingerprints(code):
    return {each.name: each.fingerprint for each in code.providers["r"].describe()}


def test_a_fingerprint_changes_with_what_the_function_reaches(load):
    before, after = fingerprints(load(BEFORE)), fingerprints(load(AFTER))
    assert [name for name in before if before[name] == after[name]] == ["commented"]


def test_what_is_used_without_being_named_counts_for_every_function(load):
    additions = [
        "",
        "options(digits = 3)",
        "median <- function(x) 0",
        "estfun.mine <- function(x) 0",
    ]
    found = {fingerprints(load(f"f <- function() 1\n{added}"))["f"] for added in additions}
    assert len(found) == len(additions)


def test_a_file_in_another_encoding_is_refused(load):
    with pytest.raises(InputError, match="not in UTF-8"):
        load("f <- function() 'é'".encode("latin-1"))("f()")


@pytest.mark.parametrize(
    ("action", "kind", "name"),
    [
        ("try(readLines('absent.txt'), TRUE)", "file", "absent.txt"),
        ("try(readRDS('absent.rds'), TRUE)", "file", "absent.rds"),
        ("try(source('late.R'), TRUE)", "file", "late.R"),
        ("normalizePath('for_c.csv')", "file", "for_c.csv"),
        ("file.exists('flag')", "path", "flag"),
        ("list.files('tuning')", "folder", "tuning"),
        ("try(dyn.load('fit.so'), TRUE)", "library", "fit.so"),
        ("Sys.getenv('TUNING')", "environment", "TUNING"),
    ],
)
def test_reads(code, action, kind, name):
    code("act(a)", a=action)
    assert Read(kind, name) in code.providers["r"].inputs.found


def test_a_global_under_a_computed_name_makes_the_whole_file_count(code):
    code("act(a)", a="match.fun(paste0('un', 'named'))()")
    assert Read("module", str(code.listed.files["r"][0])) in code.providers["r"].inputs.found


def test_a_package_that_was_looked_for_counts(code):
    code("act(a)", a="requireNamespace('absent.package', quietly = TRUE)")
    assert any(read.name.endswith("absent.package") for read in code.providers["r"].inputs.found)


def test_scratch_files_are_no_inputs(code):
    inputs = code.providers["r"].inputs
    code("act('1')")
    before = set(inputs.found)
    code("act(a)", a="{ saveRDS(1, scratch <- tempfile()); readRDS(scratch) }")
    assert (set(inputs.found), inputs.untracked) == (before, {})
