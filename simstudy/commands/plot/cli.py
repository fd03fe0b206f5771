"""`simstudy plot`."""

import re
import zlib
from pathlib import Path
from typing import Any

import click

from simstudy.commands.common.options import out_option, picture_option, runs_argument

_KINDS = """\b
Kinds:
  measures     performance (the default)  curve  lollipop  heatmap  nested-loop  overview
  replicates   box  histogram  running  versus  p-values  intervals  zip
  data         sample  qq  lineup  scatter  lines  resamples  predictive
  of solve     solution
"""


@click.command(epilog=_KINDS)
@runs_argument
@click.option("--kind", help="The kind of picture. [default: one that suits the grid]")
@click.option("--measure", multiple=True, help="Any measure, stored or not. May be repeated.")
@click.option("--x", help="A factor; or an expression of the study; for versus, a method.")
@click.option("--y", help="The same, for the other axis.")
@click.option("--colour", "--color", help="A factor, or an expression of the study.")
@click.option("--facet", multiple=True, help="A factor to split into panels. May be repeated.")
@click.option("--where", metavar="EXPR", help="Only some scenarios, such as 'n >= 20'.")
@click.option("--method", multiple=True, help="Only this method. May be repeated.")
@click.option("--target", multiple=True, help="Only this target. May be repeated.")
@click.option("--field", help="The result field of the replicates. [default: estimate]")
@click.option("--replicate", type=int, help="The replicate whose data to draw. [default: 0]")
@click.option("--count", type=int, help="How many replicates to draw.")
@click.option("--against", metavar="EXPR", help="The distribution to compare data with.")
@click.option("--observed", metavar="EXPR", help="Real data to show with the simulated.")
@click.option(
    "--scale",
    type=click.Choice(["linear", "log", "free"]),
    help="Of the measure's axis. With free, each panel has its own range.",
)
@click.option("--title", help="In place of the usual title. '' leaves it out.")
@click.option(
    "--width", type=float, help="In inches: a figure for a paper, without title or notes."
)
@click.option("--height", type=float, help="In inches. [default: what the panels need]")
@picture_option("--to", "A .png, .svg or .pdf file. [default: a PNG in the run's folder]")
@out_option
def plot(names: tuple[str, ...], to: Path | None, out: Path, **options: Any) -> None:
    """Draw a run's measures, replicates or data.

    Over several runs, or a tag that several have, it draws measures, with overrides as factors.
    """
    from simstudy.commands.common.runs import open_runs, stack_runs
    from simstudy.commands.plot import main
    from simstudy.render.plots import sheet
    from simstudy.render.tables.display import one_line

    stored = stack_runs(runs := open_runs(names, out))
    figure = main.plot(stored, **options)
    if len(runs) > 1:  # so that the picture replaces none of the last run alone
        options["runs"] = [run.id[-4:] for run in runs]
    path = to or stored.folder / "plots" / _file_name(str(figure.get_label()), options)
    sheet.save(figure, path)
    if isinstance(figure, sheet.Picture) and figure.for_print:
        click.echo(f"Caption: {one_line(figure.caption)}", err=True)
    click.echo(path)


def _file_name(kind: str, options: dict[str, Any]) -> str:
    """Such as `curve-bias-n.png`. Other options give another name, so no picture is lost."""
    given = {k: v for k, v in sorted(options.items()) if k != "kind" and v not in (None, ())}
    words = re.findall(r"[A-Za-z0-9]+", " ".join(map(str, given.values())))
    mark = [f"{zlib.crc32(ascii(given).encode()):08x}"[:6]] if given else []
    return "-".join(["-".join([kind, *words])[:60], *mark]) + ".png"
