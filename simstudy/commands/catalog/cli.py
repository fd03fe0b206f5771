"""`simstudy new`, `studies` and `functions`."""

import click

from simstudy.commands.common import completion
from simstudy.commands.common.options import unused_out_option
from simstudy.core.shell import quoted


@click.command()
@click.argument("name")
@unused_out_option
def new(name: str) -> None:
    """Write a commented study to start from.

    It becomes studies/NAME.yaml, unless NAME is a path. A JSON Schema for editors goes beside it.
    """
    from simstudy.study.starter import write_starter

    path = write_starter(name)
    click.echo(f"Wrote {path}. Edit it, then:\n  simstudy run {quoted(str(path))}")


@click.command()
@unused_out_option
def studies() -> None:
    """List the studies in ./studies, and the bundled ones."""
    from simstudy.commands.catalog.text import print_studies

    print_studies()


@click.command()
@click.argument("name", required=False, shell_complete=completion.functions)
@click.option("--markdown", is_flag=True, help="The whole reference, as a Markdown page.")
@unused_out_option
def functions(name: str | None, markdown: bool) -> None:
    """List the functions and measures, or explain one."""
    from simstudy.commands.catalog import text as catalog

    if markdown:
        click.echo(catalog.reference_page(), nl=False)
    elif name:
        click.echo(catalog.explain(name))
    else:
        catalog.print_functions()
