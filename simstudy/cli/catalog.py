"""`simstudy new`, `studies` and `functions`."""

import click


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a commented study to start from, as studies/NAME.yaml or at a path."""
    from simstudy.study.starter import write_starter

    path = write_starter(name)
    click.echo(f"Wrote {path}. Edit it, then:\n  simstudy run {path}")


@click.command()
def studies() -> None:
    """List the studies in ./studies, and the bundled ones."""
    from simstudy.report.reference import print_studies

    print_studies()


@click.command()
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, help="The whole reference, as a Markdown page.")
def functions(name: str | None, markdown: bool) -> None:
    """List the functions and measures, or explain one."""
    from simstudy.report import reference

    if markdown:
        click.echo(reference.reference_page(), nl=False)
    elif name:
        click.echo(reference.explain(name))
    else:
        reference.print_functions()
