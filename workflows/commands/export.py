"""A design's parts for a printer, and what it should do once printed."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import UserError
from ...storage.designs import Design, stored_settings
from ...storage.objects import takes_objects
from ...storage.outputs import check_output_folder, writing, writing_folder
from ..names import Progress, checked_design, resolve_specimen
from .evaluate import Scores, few_objects, scoring_network

if TYPE_CHECKING:
    from ...models.network import AnyNetwork


# A design that was trained thin is tried on this many pictures for each verdict before printing,
# and fails if thick layers cost it more than this much of its merit.
_TRIED = 20
_MOST_MERIT_LOST = 0.1


@dataclass(frozen=True)
class ExportedPart:
    """``back_mm`` is where a plate's flat back sits, along the beam from the object's foil."""

    file: str
    size_mm: list[float]
    back_mm: float | None


@dataclass(frozen=True)
class Exported:
    """``rounding_mm`` is the most that a height moved to meet the printer's step."""

    design: Design
    folder: Path
    step_mm: float
    rounding_mm: float
    parts: Sequence[ExportedPart] = field(repr=False)
    scores: Scores | None
    warnings: tuple[str, ...]

    @property
    def advice(self) -> list[str]:
        """For whoever puts the parts together."""
        direction = {"x": "parallel", "y": "perpendicular"}[self.design.polarisation]
        foil = "Cover each frame, each aperture and a stencil's raised parts with foil."
        if not takes_objects(self.design):
            foil = "Cover each frame and each aperture with foil."
        elif self.design.object_format.phase_rad:
            foil = "Cover each frame and each aperture with foil. A phase object stays bare."
        return [f"The beam's electric field must be {direction} to the holder's floor.", foil]

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.design.name,
            "fingerprint": self.design.fingerprint,
            "polarisation": self.design.polarisation,
            "optics": self.scores and self.scores.optics,
            "scored_on": self.scores and self.scores.source,
            "scores": dict(self.scores.figures) if self.scores else {},
            "folder": str(self.folder),
            "step_mm": self.step_mm,
            "rounding_mm": self.rounding_mm,
            "parts": [asdict(part) for part in self.parts],
            "warnings": list(self.warnings),
        }


def export(
    design: str | Path | Design,
    output: str | Path,
    *,
    objects: str | Path | Sequence[str | Path] = (),
    step_mm: float | None = None,
    clearance_mm: float = 0.1,
    data: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Exported:
    """Write STL files, in millimetres, for a design's layers, apertures, holder and stencils.

    Args:
        output: A new or empty folder.
        objects: Pictures, or digits such as ``mnist:1``, to print as stencils.
        step_mm: The printer's height step. The default is the design's own.
        clearance_mm: How much wider than a plate its groove is.
        data: The design's data set, on which one that was trained thin is tried as thick layers.
        force: Export such a design even if it fails, or cannot be tried.
    """
    built, output = checked_design(design), Path(output)
    design = checked_design(built.as_drawn())
    check_output_folder(output)
    pictures = {}
    for number, source in enumerate([objects] if isinstance(objects, str | Path) else objects, 1):
        specimen = resolve_specimen(source, data, design)
        if specimen.picture is None:
            raise UserError(f"{source} has no stencil. Give a picture or mnist:INDEX.")
        plain_name = re.sub(r"\W+", "-", Path(specimen.name).stem)
        pictures[f"object{number}-{plain_name}"] = specimen.picture

    from trimesh.exchange.stl import export_stl

    from ...models.printing.parts import PrintJob
    from ...models.registry import scorer_of

    step_mm = design.height_step_mm if step_mm is None else step_mm
    job = PrintJob(design, step_mm=step_mm, clearance_mm=clearance_mm)
    network = scorer_of(design)
    if network and not network.knows_task:  # Then no failure is known either.
        scores, doubt = _scores_as_expected(network, built)
    else:
        scores, doubt = _scores_as_printed(built, data, progress)
        if doubt and not force:
            raise UserError(f"{doubt} To export it all the same, give `force`.")
    warnings = [doubt] if doubt else []
    rounding_mm = round(float(np.abs(job.heights_mm - design.heights_mm).max()), 5)
    if rounding_mm:
        warnings.append(
            f"Heights moved by up to {rounding_mm:g} mm to the printer's step, which the scores "
            f"leave out. Train with layers.height_step_mm={step_mm:g} to include it."
        )
    parts = []
    with writing_folder(output) as folder:
        for part in job.parts(pictures):
            with writing(folder / f"{part.name}.stl") as file:
                file.write(export_stl(part.mesh))
            back_mm = None if part.back_mm is None else round(float(part.back_mm), 3)
            size_mm = part.mesh.extents.round(3).tolist()
            parts.append(ExportedPart(f"{part.name}.stl", size_mm, back_mm))
    return Exported(design, output, step_mm, rounding_mm, parts, scores, tuple(warnings))


def _scores_as_expected(
    network: "type[AnyNetwork]", design: Design
) -> tuple[Scores | None, str | None]:
    """How the printed layers' output agrees with what was expected of the drawing."""
    from ...models.imported.agreement import tried_objects, tried_on
    from ...models.imported.expectation import FAITHFUL

    found = network.evaluate(design, tried_objects(design))
    scores = Scores(
        "thick", tried_on(design), {k: v for k, v in found.scores.items() if k != "loss"}
    )
    if found.merit >= FAITHFUL:
        return scores, None
    return scores, (
        f"As printed, {design.name} has a correlation of only {found.merit:.2f} with what was "
        "expected of its drawing. To mend it first, `train` with `start` and no recipe."
    )


def _scores_as_printed(
    design: Design, data: str | Path | None, progress: Progress | None
) -> tuple[Scores | None, str | None]:
    """The scores under the best optics at hand, and any reason not to print the design."""
    if design.best_optics != "thin":
        prefix = "validation_"
        kept = {k.removeprefix(prefix): v for k, v in design.scores.items() if k.startswith(prefix)}
        kept.pop("loss", None)
        source = "its validation pictures" if "dataset" in stored_settings(design) else "its target"
        return Scores(design.best_optics, source, kept) if kept else None, None
    try:
        network = scoring_network(design, None)
        tried, source = few_objects(network, design, data, _TRIED)
        thin, thick = (
            network.evaluate(design, tried, optics=optics, progress=progress)
            for optics in ("thin", "thick")
        )
    except (UserError, OSError) as error:
        return None, f"{design.name} was trained thin, and could not be tried as printed. {error}"
    scores = Scores("thick", source, thick.scores)
    if thin.merit - thick.merit <= _MOST_MERIT_LOST:
        return scores, None
    return scores, (
        f"{design.name} was trained thin, and would fail as printed: through thick layers its "
        f"{thick.merit_name} falls from {thin.merit:.2f} to {thick.merit:.2f}. Train it again "
        "with thick optics."
    )
