"""Turning what users type for a design or an object into the thing itself."""

from pathlib import Path

from ..storage.designs import Design, load_design
from ..storage.objects import Specimen, load_specimen


def resolve_design(design: str | Path | Design | None) -> Design | None:
    if isinstance(design, Design):
        return design
    return None if design is None or str(design).lower() == "none" else load_design(design)


def resolve_specimen(specimen: str | Path | Specimen | None, data: str | Path | None) -> Specimen:
    if isinstance(specimen, Specimen):
        return specimen
    return load_specimen(specimen or "none", data=Path(data) if data else None)
