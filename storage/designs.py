"""The design file: what gets printed, and everything needed to predict what it does."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, TypeAdapter

from .camera_readout import CameraReadout
from .formats import check_mark, create_file, mark, open_file
from .materials import Material
from .spectral_readout import SpectralReadout

SHIPPED = Path(__file__).parent / "shipped"
Readout = CameraReadout | SpectralReadout


class ObjectFormat(BaseModel):
    """How a picture becomes an object: ``features`` squares a side, over ``width_mm``."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    width_mm: float
    features: int
    threshold: float | None = None  # Brighter features are open, the rest opaque. None is grey.
    item_features: int | None = None  # The side of one digit, in a field that is wider than one.
    cells: int = 1  # Digits along each side of a multiplexed field.


@dataclass(frozen=True, eq=False)
class Design:
    """A stack of printed layers between an object and a detector.

    Attributes:
        heights_mm: Total thickness, base included, as ``[layer, y, x]``.
        gaps_mm: One more than there are layers; the first follows the object.
        arrays: What else the design keeps, by name, such as a key or a decoder's weights.
        recipe: The recipe that trained it, as text.
        height_step_mm: The printer's step, of which the heights are multiples; 0 if unknown.
        offsets_mm: The (dx, dy) of each layer, and then of the detector, as found on a bench.
            Those left out are on the axis.
        beam_radius_mm: Likewise as found: where the beam's power is down to 1/e².
        beam_tilt_rad: The beam's angle toward (+x, +y).
    """

    name: str
    heights_mm: NDArray[np.float32]
    pitch_mm: float
    gaps_mm: tuple[float, ...]
    material: Material
    object_format: ObjectFormat
    readout: Readout
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    recipe: str = ""
    seed: int = 0
    scores: Mapping[str, float] = field(default_factory=dict)
    height_step_mm: float = 0.0
    offsets_mm: tuple[tuple[float, float], ...] = ()
    beam_radius_mm: float = math.inf
    beam_tilt_rad: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        if self.heights_mm.ndim != 3 or not np.isfinite(self.heights_mm).all():
            raise ValueError(f"The heights of {self.name} must be finite, as [layer, y, x].")
        if len(self.gaps_mm) != len(self.heights_mm) + 1:
            raise ValueError(
                f"{self.name} has {len(self.heights_mm)} layers and {len(self.gaps_mm)} gaps. "
                "Give one more gap than there are layers."
            )


def class_names(design: Design) -> tuple[str, ...]:
    """What a classifier's classes are called. One that keeps no names has their numbers."""
    assert isinstance(design.readout, SpectralReadout)
    if "class_names" in design.arrays:
        return tuple(name.decode() for name in design.arrays["class_names"])
    return tuple(map(str, range(design.readout.classes)))


def shipped_designs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.h5"))}


def load_design(name_or_path: str | Path) -> Design:
    """Read a design file, or a shipped design by name."""
    shipped = shipped_designs()
    path = Path(name_or_path)
    if not path.is_file():
        if str(name_or_path).lower() not in shipped:
            raise FileNotFoundError(
                f"There is no design {name_or_path}. Give a design file or one of: "
                f"{', '.join(shipped)}."
            )
        path = shipped[str(name_or_path).lower()]
    with open_file(path, "design") as file:
        return read_design(file)


def save_design(design: Design, path: Path) -> None:
    with create_file(path, "design") as file:
        write_design(design, file)


def write_design(design: Design, group: h5py.Group) -> None:
    mark(group, "design")
    group.attrs.update(
        name=design.name,
        pitch_mm=design.pitch_mm,
        object_format=design.object_format.model_dump_json(),
        readout=design.readout.model_dump_json(),
        seed=design.seed,
        height_step_mm=design.height_step_mm,
        beam_radius_mm=design.beam_radius_mm,
        beam_tilt_rad=design.beam_tilt_rad,
        scores=json.dumps(dict(design.scores)),
    )
    group["recipe"] = design.recipe
    heights = group.create_dataset(
        "heights", data=design.heights_mm, dtype="<f4", compression="gzip"
    )
    heights.attrs["units"] = "mm"
    group.create_dataset("gaps", data=design.gaps_mm, dtype="<f8").attrs["units"] = "mm"
    offsets = np.reshape(design.offsets_mm, (-1, 2))
    group.create_dataset("offsets", data=offsets, dtype="<f8").attrs["units"] = "mm"
    material = group.create_group("material")
    material.attrs["name"] = design.material.name
    material.create_dataset("frequency", data=design.material.frequency_thz).attrs["units"] = "THz"
    material["n"], material["kappa"] = design.material.n, design.material.kappa
    arrays = group.create_group("arrays")
    for name, values in design.arrays.items():
        arrays.create_dataset(name, data=values, compression="gzip" if values.ndim else None)


def read_design(group: h5py.Group) -> Design:
    check_mark(group, "design", group.file.filename)
    material = group["material"]
    return Design(
        name=group.attrs["name"],
        heights_mm=group["heights"][()],
        pitch_mm=float(group.attrs["pitch_mm"]),
        gaps_mm=tuple(group["gaps"][()].tolist()),
        material=Material(
            material.attrs["name"],
            material["frequency"][()],
            material["n"][()],
            material["kappa"][()],
        ),
        object_format=ObjectFormat.model_validate_json(group.attrs["object_format"]),
        readout=TypeAdapter(Readout).validate_json(group.attrs["readout"]),
        arrays={name: np.asarray(values[()]) for name, values in group["arrays"].items()},
        recipe=group["recipe"].asstr()[()],
        seed=int(group.attrs["seed"]),
        scores=json.loads(group.attrs["scores"]),
        height_step_mm=float(group.attrs["height_step_mm"]),
        offsets_mm=tuple((dx, dy) for dx, dy in group["offsets"][()].tolist()),
        beam_radius_mm=float(group.attrs.get("beam_radius_mm", math.inf)),
        beam_tilt_rad=tuple(np.asarray(group.attrs.get("beam_tilt_rad", (0.0, 0.0))).tolist()),
    )
