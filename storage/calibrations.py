"""The receiver's calibration: how a lock-in reading maps to power."""

from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from .formats import check_mark, create_file, mark, open_file


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fitted detector law, and the attenuator sweep behind it.

    Attributes:
        slope_v_per_decade: k in R = k·log10(1 + S/F). Infinity is a linear detector.
        floor_v: Readings below this are lost in noise.
        ceiling_v: Readings above this are saturated, or beyond what the sweep vouches for.
    """

    slope_v_per_decade: float
    floor_v: float = 0.0
    ceiling_v: float = float("inf")
    residual_db: float = 0.0
    attenuation_db: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    reading_v: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    taken: str = ""
    simulated: bool = False

    def summary(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _SCALARS}


LINEAR = Calibration(float("inf"))
_SCALARS = ("slope_v_per_decade", "floor_v", "ceiling_v", "residual_db")


def save_calibration(calibration: Calibration, path: Path) -> None:
    with create_file(path, "calibration") as file:
        write_calibration(calibration, file)


def load_calibration(path: str | Path) -> Calibration:
    with open_file(Path(path), "calibration") as file:
        return read_calibration(file)


def write_calibration(calibration: Calibration, group: h5py.Group) -> None:
    mark(group, "calibration")
    for name in (*_SCALARS, "taken", "simulated"):
        group.attrs[name] = getattr(calibration, name)
    group.create_dataset("attenuation", data=calibration.attenuation_db).attrs["units"] = "dB"
    group.create_dataset("reading", data=calibration.reading_v).attrs["units"] = "V"


def read_calibration(group: h5py.Group) -> Calibration:
    check_mark(group, "calibration", group.file.filename)
    return Calibration(
        **{name: float(group.attrs[name]) for name in _SCALARS},
        attenuation_db=group["attenuation"][()],
        reading_v=group["reading"][()],
        taken=str(group.attrs["taken"]),
        simulated=bool(group.attrs["simulated"]),
    )
