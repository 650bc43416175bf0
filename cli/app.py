"""The ``thzbench`` command. Each command imports what it needs only when it runs."""

import os
import sys

import typer

from . import designs, diagnosis, offline, raster, runs, simulators, time_domain, window

app = typer.Typer(
    help="Design, measure and check terahertz diffractive optical networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (runs, raster, time_domain, diagnosis, offline, designs, simulators, window):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        if os.environ.get("THZBENCH_TRACEBACK"):
            raise
        message = " ".join([str(error), *getattr(error, "__notes__", [])])
        typer.echo(f"error: {' '.join(message.split())}", err=True)
        sys.exit(2)
