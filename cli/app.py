"""The ``thzbench`` command. Each command imports what it needs only when it runs."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

app = typer.Typer(
    help="Design, measure and check terahertz diffractive optical networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in ("raster", "time_domain", "runs", "offline", "designs", "simulators", "window"):
    if find_spec(f"thzbench.cli.{name}"):
        app.add_typer(import_module(f"thzbench.cli.{name}").commands)


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        if os.environ.get("THZBENCH_TRACEBACK"):
            raise
        message = " ".join([str(error), *getattr(error, "__notes__", [])])
        typer.echo(f"error: {' '.join(message.split())}", err=True)
        sys.exit(2)
