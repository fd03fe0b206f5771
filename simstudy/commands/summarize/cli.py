"""`simstudy summarize`."""

from pathlib import Path
from typing import Any

import click

from simstudy.commands.common.options import format_option, out_option
from simstudy.core.errors import InputError


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--estimate", metavar="COLUMN", help="The estimates.")
@click.option("--se", metavar="COLUMN", help="Their standard errors.")
@click.option("--truth", metavar="NUMBER|COLUMN", help="The true value.")
@click.option("--method", metavar="COLUMN", help="Which method made the row.")
@click.option("--by", metavar="COLUMN", multiple=True, help="A factor. May be repeated.")
@click.option("--replicate", metavar="COLUMN", help="Which data set, so that methods are paired.")
@click.option("--target", metavar="COLUMN", help="Which parameter, if a method has several.")
@click.option("--lower", metavar="COLUMN", help="Lower limits. [default: from the SE]")
@click.option("--upper", metavar="COLUMN", help="Upper limits. [default: from the SE]")
@click.option("--p-value", metavar="COLUMN", help="P-values. [default: from the SE]")
@click.option("--df", metavar="NUMBER|COLUMN", help="Degrees of freedom. [default: normal]")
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

    FILE is a CSV, Parquet or Stata file with a row for each replicate and method.
    A column that has an option's name needs no option.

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
