"""Turning what users type for a design, an object or optics into the thing itself."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ..storage.designs import Design, check_design, load_design
from ..storage.objects import Specimen, array_specimen, check_specimen, load_specimen
from ..storage.optics import optics_name

if TYPE_CHECKING:
    from ..models.optics.thick import Optics

Progress = Callable[[str, int, int], None]
DesignSource = str | Path | Design
ObjectSource = str | Path | Specimen | NDArray[Any]


def resolve_design(design: DesignSource | None) -> Design | None:
    if design is None or str(design).lower() == "none":
        return None
    return checked_design(design)


def checked_design(design: DesignSource) -> Design:
    if not isinstance(design, Design):
        design = load_design(design)
    check_design(design)
    return design


def resolve_optics(optics: str, progress: Progress | None) -> "Optics":
    """The checked name. Only ``maxwell`` loads torch, for a solver that tells ``progress``."""
    if (name := optics_name(optics)) != "maxwell":
        return name
    from ..models.optics.thick import FullWave

    return FullWave(progress=progress)


def resolve_specimen(
    source: ObjectSource | None, data: str | Path | None, design: Design | None = None
) -> Specimen:
    if isinstance(source, Specimen):
        specimen = source
    elif source is None or isinstance(source, str | Path):
        specimen = load_specimen(source or "none", data=Path(data) if data else None)
    else:
        specimen = array_specimen(source)
    check_specimen(specimen, design)
    return specimen
