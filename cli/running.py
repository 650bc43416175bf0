"""What the commands that drive a bench share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from .output import progress_bar

if TYPE_CHECKING:
    from ..acquisition.runner import Runner


@contextmanager
def terminal_runner(yes: bool, resumable: Path | None = None) -> Iterator["Runner"]:
    """Yield a runner that shows its progress. If it ends early, say how to go on."""
    from ..acquisition.procedure import AbortedError
    from ..acquisition.prompts import always_yes
    from ..acquisition.runner import Runner

    existed = resumable is None or resumable.exists()

    def advice() -> str:
        begun = resumable is not None and not existed and resumable.exists()
        return f" Go on with: thzbench resume {resumable}" if begun else ""

    try:
        with progress_bar() as progress:
            yield Runner(answer=always_yes if yes else None, progress=progress)
    except (KeyboardInterrupt, AbortedError) as error:
        notes = "".join(f" {note}" for note in getattr(error, "__notes__", []))
        typer.echo(f"Stopped.{notes}{advice()}", err=True)
        raise typer.Exit(130) from error
    except (ValueError, OSError) as error:
        error.add_note(advice())
        raise
