import click


@click.command()
@click.option("--typescript", "as_typescript", is_flag=True, help="Print TypeScript instead.")
def schema(as_typescript: bool) -> None:
    """The schema of every --json document, and of `app-server`."""
    import json

    from ctxleft.views.schema import json_schema, typescript

    published = json_schema()
    click.echo(typescript(published) if as_typescript else json.dumps(published, indent=2))
