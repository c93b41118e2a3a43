"""The `graph` commands."""

import typer

app = typer.Typer(help="Grow and inspect the knowledge graph.", no_args_is_help=True)
