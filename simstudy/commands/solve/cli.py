"""`simstudy solve`."""

from pathlib import Path

import click

from simstudy.commands.common.options import (
    command_line,
    format_option,
    jobs_option,
    out_option,
    overrides_argument,
    plot_option,
    study_argument,
)


@click.command()
@study_argument
@overrides_argument
@click.option("--for", "factor", required=True, metavar="NAME", help="A factor or a parameter.")
@click.option(
    "--between", nargs=2, type=float, required=True, metavar="LOW HIGH", help="Where to look."
)
@click.option(
    "--target", required=True, metavar="MEASURE=NUMBER", help="Also with >= or <=, in quotes."
)
@click.option(
    "--whole/--real",
    default=None,
    help="The kind of value. [default: whole if the study refuses fractions]",
)
@jobs_option
@out_option
@format_option
@plot_option
def solve(
    study: str,
    overrides: tuple[str, ...],
    factor: str,
    between: tuple[float, float],
    target: str,
    whole: bool | None,
    jobs: int | None,
    out: Path,
    style: str,
    plot: Path | None,
) -> None:
    """Find the sample size, or other value, that meets a target.

    \b
      simstudy solve correlation_power --for n --between 5 500 --target rejection=0.9
      simstudy solve t_power --for mu --between 0 1 --target rejection=0.8
    """
    from simstudy.commands.solve.main import solve_study
    from simstudy.commands.solve.text import solution_columns, solution_display
    from simstudy.engine.execute import Options
    from simstudy.render.tables.printing import print_remark, print_table

    options = Options(out, jobs, command=command_line())
    found = solve_study(study, overrides, factor, between, target, whole, options)
    print_table(solution_columns(found), style, solution_display(found))
    print_remark(f"Results: {found.run.folder}", style, wrap=False)
    if plot:
        from simstudy.commands.solve.plot import solution_figure
        from simstudy.render.plots.sheet import save

        save(solution_figure(found), plot)
