"""Any design's evaluation as a page: its kind's own sections, then its tolerance curves."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ...models.evaluation import Curves, Evaluation, Sweep
from . import camera, classifier, tasks
from .page import Page

# For each sweep, the curves of each design by its label.
Tolerances = list[tuple[Sweep, Mapping[str, Curves]]]

SECTIONS: dict[str, Callable[[Page, Any], None]] = {
    "camera": camera.add_sections,
    "classifier": classifier.add_sections,
}
_STYLES = ("o-", "s--", "^:")


def write_evaluation_report(evaluation: Evaluation, tolerances: Tolerances, path: Path) -> None:
    design, sampling = evaluation.design, evaluation.sampling
    page = Page(f"Evaluation of {design.name}")
    grid = f", at a fineness of {evaluation.fineness}" if evaluation.fineness else ""
    count = len(evaluation.labels)
    shown = f"{count:,} test objects" if count else "the bare beam"
    page.paragraph(
        f"Modelled, not measured: {shown} under "
        f"{evaluation.optics} optics{grid}, at {sampling}×{sampling} samples a pixel. The heights "
        f"have the fingerprint {design.fingerprint}, and were trained {design.optics}."
    )
    if evaluation.optics == "thick" and design.correction:
        page.paragraph("The thick model includes the design's correction by the full-wave solver.")
    if evaluation.optics == "thin":
        page.notice("Thin masks are the papers' model. They do not tell what printed layers do.")
    SECTIONS.get(design.readout.kind, tasks.add_sections)(page, evaluation)

    page.heading("Misalignment")
    if tolerances:
        page.paragraph(
            "Layers move along x and y, or gaps change, uniformly within the range. Lines are the "
            "mean of a few random benches, and shading spans the best and the worst."
        )
        page.figure(_tolerances(tolerances), "Scores against misalignment")
    else:
        page.paragraph("The solver would need hours for these curves. Thick optics give them.")
    page.write(path)


def _tolerances(tolerances: Tolerances) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, len(tolerances), sharey=True, squeeze=False)[0]
    for axes, (sweep, designs) in zip(panels, tolerances, strict=True):
        for number, (label, curves) in enumerate(designs.items()):
            for place, (name, benches) in enumerate(curves.items()):
                legend = f"{label}: {name.replace('_', ' ')}".replace("$", r"\$")
                x_mm, colour, style = sweep.ranges_mm, f"C{number}", _STYLES[place % len(_STYLES)]
                axes.plot(x_mm, benches.mean(1), style, color=colour, label=legend)
                axes.fill_between(
                    x_mm, benches.min(1), benches.max(1), color=colour, alpha=0.15, lw=0
                )
        axes.set(title=sweep.title, xlabel="range (± mm)")
    low, high = panels[0].dataLim.intervaly
    panels[0].set(ylabel="score", ylim=(min(low, 0), max(high, 1)))
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside upper center", ncols=2, fontsize="small")
    return figure
