"""The commands for designs: designs, train, evaluate and export."""

from pathlib import Path
from typing import Annotated

import typer

from .options import AsJson, Data, Report
from .output import progress_bar, show

commands = typer.Typer()

Design = Annotated[str, typer.Argument(metavar="DESIGN", help="A design file or a shipped name.")]


@commands.command()
def designs(
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this recipe, to start your own from.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped designs and recipes."""
    from ..storage.recipe_files import find_recipe
    from ..storage.text import read_text
    from ..workflows.commands import catalogue as listing

    if recipe:
        text = read_text(find_recipe(recipe)).rstrip()
        show({"recipe": text}, as_json=as_json, text=text)
        return
    catalogue = listing.designs()
    lines = []
    for entry in catalogue.entries:
        what = "recipe only"
        if design := entry.design:
            size = "{} × {}²".format(*design.heights_mm.shape)
            what = f"{size:<10}{design.best_optics:<9}{design.fingerprint}"
        lines.append(f"{entry.name:<23}{what:<29}{entry.description}")
    show(catalogue.summary(), as_json=as_json, text="\n".join(lines))


@commands.command()
def train(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The new design.")],
    recipe: Annotated[
        str | None,
        typer.Argument(
            metavar="[RECIPE]", help="A TOML file or a shipped name. With none, --from is mended."
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Idx files, or a folder of pictures for each class."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change the recipe, as in seed=1. Repeats."
        ),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="DESIGN", help="Go on from this design.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PART", help="With --from, train only layer3, say, or decoder."),
    ] = None,
    loss: Annotated[
        str | None, typer.Option(metavar="FILE.py:FUNCTION", help="A loss of your own.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where to train.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Train a recipe. After a stop, the same command goes on from its checkpoint."""
    from ..workflows.commands import train as training

    with progress_bar() as progress:
        outcome = training.train(
            recipe,
            output,
            data=data,
            settings=settings or (),
            start=start,
            only=only or (),
            loss=loss,
            device=device,
            progress=progress,
        )
    if outcome.file:  # Under torchrun, the first process speaks for all.
        show(outcome.summary(), as_json=as_json)


@commands.command()
def evaluate(
    design: Design,
    data: Data = None,
    optics: Annotated[
        str,
        typer.Option(
            metavar="thick|thin|maxwell",
            help="How light crosses a layer. thick includes a classifier's correction.",
        ),
    ] = "thick",
    fineness: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Under maxwell, cells along a pixel: 3 to 16, or 4 if unset. "
            "Time grows as its fourth power.",
        ),
    ] = None,
    sampling: Annotated[int, typer.Option(help="Samples along each side of a pixel, up to 8.")] = 2,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Score only the first N test pictures.")
    ] = None,
    each: Annotated[
        int | None,
        typer.Option(metavar="N", help="Score only N targets and N others, or N of each class."),
    ] = None,
    report: Report = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DESIGN",
            help="Another design for the misalignment plot. Repeats. "
            "By default a shipped one with the same layers and the opposite vaccination.",
        ),
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The recipe of your own kind, whose code is run."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a design on the test set."""
    from ..workflows.commands import evaluate as scoring

    with progress_bar() as progress:
        outcome = scoring.evaluate(
            design,
            data=data,
            optics=optics,
            fineness=fineness,
            sampling=sampling,
            limit=limit,
            each=each,
            report=report,
            against=against or (),
            recipe=recipe,
            progress=progress,
        )
    show(outcome.summary(), as_json=as_json)


@commands.command()
def export(
    design: Design,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="A new folder.")],
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="OBJECT", help="A stencil to print as well. Repeats."),
    ] = None,
    step_mm: Annotated[
        float | None,
        typer.Option(
            help="The printer's height step, if not the design's: 0 for none, or 0.0001 to 0.25."
        ),
    ] = None,
    clearance_mm: Annotated[
        float, typer.Option(help="The play of a plate in its groove, up to 1.")
    ] = 0.1,
    data: Data = None,
    force: Annotated[
        bool, typer.Option("--force", help="Export a thin design that would fail as printed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write STL files for the layers, the holder and any stencils."""
    from ..workflows.commands import export as exporting

    with progress_bar() as progress:
        exported = exporting.export(
            design,
            output,
            objects=objects or (),
            step_mm=step_mm,
            clearance_mm=clearance_mm,
            data=data,
            force=force,
            progress=progress,
        )
    lines = [f"{exported.design.name}, with the fingerprint {exported.design.fingerprint}"]
    if scores := exported.scores:
        lines.append(f"Under {scores.optics} optics, on {scores.source}:")
        lines += [f"  {name:<22}{value:.4g}" for name, value in scores.figures.items()]
    for part in exported.parts:
        lines.append("{}  {:g} × {:g} × {:g} mm".format(output / part.file, *part.size_mm))
    lines += [*exported.warnings, *exported.advice]
    show(exported.summary(), as_json=as_json, text="\n".join(lines))
