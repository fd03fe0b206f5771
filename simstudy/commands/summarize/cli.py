"""`simstudy summarize`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from simstudy.commands.common.options import format_option, out_option
from simstudy.core.errors import InputError


def _column_option(name: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="COLUMN", multiple=True, help=text)


@click.command()
@click.argument("file", type=click.Path(readable=False))
@_column_option("--estimate", "The estimates. If repeated, each column is a method.")
@_column_option("--se", "Their standard errors, or an expression such as 'sqrt(var)'.")
@_column_option("--truth", "The true value. Also a number, or one for each target: a=0,b=1.")
@_column_option("--method", "Which method made the row.")
@_column_option("--by", "A factor.")
@_column_option("--replicate", "Which data set, so that methods are paired.")
@_column_option("--target", "Which parameter, if a method has several.")
@_column_option("--lower", "Lower limits. [default: from the SE]")
@_column_option("--upper", "Upper limits. [default: from the SE]")
@_column_option("--p-value", "P-values. [default: from the SE]")
@_column_option("--df", "Degrees of freedom. Also a number. [default: normal]")
@click.option("--measure", "measures", multiple=True, help="May be repeated. [default: the usual]")
@click.option("--baseline", metavar="METHOD", help="For relative precision. [default: the first]")
@click.option("--null", default=0.0, show_default=True, help="What p-values from the SE test.")
@click.option("--significance", default=0.05, show_default=True)
@click.option("--confidence", default=0.95, show_default=True)
@click.option("--keep", is_flag=True, help="Store it as a run, to compare, check or plot.")
@out_option
@format_option
def summarize(file: str, keep: bool, out: Path, style: str, **options: Any) -> None:
    """Apply the measures to estimates made elsewhere.

    FILE is a data file with a row for each replicate and method.
    A column that has an option's name needs no option. Each may be repeated.

    \b
      simstudy summarize estimates.dta --estimate b --truth 0.5 --replicate dataset
    """
    from simstudy.commands.summarize import api
    from simstudy.render.summary.text import print_summary
    from simstudy.render.tables.printing import print_remark

    if file in (folder.name for folder in out.glob("*/")) and not Path(file).exists():
        raise InputError(f"{file} is a study, not a file of estimates. Use `simstudy summary`")
    run = api.summarize(file, out=out if keep else None, **options)
    print_summary(run, style)
    if keep:
        print_remark(f"Results: {run.folder}", style, wrap=False)
