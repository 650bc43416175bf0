"""The objects that go in front of a design: pictures, arrays, and the shipped test digits."""

import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ..errors import UserError
from .datasets import CLASS_NAMES, Dataset, load_dataset
from .designs import Design
from .pictures import array_figure, read_figure
from .readouts.base import TARGET

SHIPPED_DIGITS = Path(__file__).parent / "shipped" / "mnist-test-200.npz"
# Far finer than anything a terahertz wave resolves, and small enough to copy into every run.
KEPT_PIXELS_A_SIDE = 1024
_FAINTEST_FEATURE = 0.05
_LEAST_SHARE_KEPT = 0.25


@dataclass(frozen=True, eq=False)
class Specimen:
    """What is in the holder.

    Attributes:
        picture: ``[y, x]`` from 0 (opaque) to 1 (open). None for ``none`` and ``slab``.
        label: Its true class, where that is known.
    """

    name: str
    picture: NDArray[np.float32] | None = field(default=None, repr=False)
    label: int | None = None


NOTHING = Specimen("none")


def load_specimen(
    source: str | Path, *, folder: Path = Path(), data: Path | None = None
) -> Specimen:
    """Read ``none``, ``slab``, ``mnist:INDEX``, a picture or an ``.npy`` file.

    ``light:FILE`` and ``dark:FILE`` say which parts are open, where the file leaves that in doubt.

    Args:
        folder: Where a relative path starts.
        data: A folder of MNIST's idx files, for digits past the shipped ones.
    """
    text = str(source).strip()
    if text.lower() in ("none", "slab"):
        return Specimen(text.lower())
    prefix, colon, rest = (part.strip() for part in text.partition(":"))
    if colon and prefix.lower() == "mnist":
        return _test_digit(rest, data)
    opening = prefix.lower() if colon and prefix.lower() in ("light", "dark") else None
    path = folder / Path(rest if opening else text).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no object {path}. Give a picture, an .npy file, mnist:INDEX, slab or none."
        )
    name = f"{opening}:{path.name}" if opening else path.name
    return Specimen(name, _small_enough(read_figure(path, opening)))


def array_specimen(array: ArrayLike) -> Specimen:
    """An object from ``[y, x]``: 0 (opaque) to 1 (open), or integers from 0 to 255."""
    picture = _small_enough(array_figure(array))
    return Specimen(f"array-{zlib.crc32(picture.tobytes()):08x}", picture)


def _small_enough(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    if max(picture.shape) <= KEPT_PIXELS_A_SIDE:
        return picture
    smaller = Image.fromarray(picture)
    smaller.thumbnail((KEPT_PIXELS_A_SIDE,) * 2, Image.Resampling.BOX, reducing_gap=None)
    return np.array(smaller)


def takes_objects(design: Design) -> bool:
    """False for a design that works in the bare beam, as a lens or a hologram does."""
    return bool(getattr(design.readout, "takes_objects", TARGET not in design.arrays))


def lost_figure(specimen: Specimen, design: Design) -> str:
    """Why the design's features show little or nothing of an object, with a remedy; or empty."""
    picture, form = specimen.picture, design.object_format
    if picture is None:
        return ""
    scale = f"At the {form.features} features a side of {design.name}"
    grey, covered = (_by_area(each, form.features) for each in (picture, np.ones_like(picture)))
    figure = grey - picture.min() * covered if np.ptp(picture) else grey
    if figure.max() < _FAINTEST_FEATURE:
        return f"{scale}, it is blank. Draw it bolder and in white, or crop it to its figure."
    is_open = grey > (form.threshold or 0)
    if figure[is_open].sum() < _LEAST_SHARE_KEPT * figure.sum():
        return (
            f"{scale}, most of it stays under the threshold of {form.threshold:g}. "
            "Draw it bolder and in white, or crop it to its figure."
        )
    if form.threshold is not None and np.ptp(picture) and is_open[covered > 0.99].all():
        return (
            f"{scale}, all of it is over the threshold of {form.threshold:g}. "
            "Draw the opaque parts bolder and in black."
        )
    if apertures_mm := design.readout.apertures_mm:
        rim = max(0, int(form.features * (1 - apertures_mm[0] / form.width_mm) / 2))
        if not is_open[rim : form.features - rim, rim : form.features - rim].any():
            return f"It lies outside the entrance of {design.name}. Move it to the middle."
    return ""


def _by_area(picture: NDArray[np.float32], side: int) -> NDArray[np.float64]:
    """Centred on a square, as the model has it. A scan must not wait for the model to load."""
    longest = max(picture.shape)
    edges = np.linspace(0, longest, side + 1)[:, None]
    below = np.clip(edges - np.arange(longest), 0, 1)
    weights = np.diff(below, axis=0) * side / longest
    rows, columns = (weights[:, (longest - n) // 2 :][:, :n] for n in picture.shape)
    return np.asarray(rows @ picture @ columns.T)


def check_specimen(specimen: Specimen, design: Design | None) -> None:
    """Refuse an object of which a design would show little or nothing."""
    if design and (problem := lost_figure(specimen, design)):
        raise UserError(f"{specimen.name} cannot be the object. {problem}")


def write_specimen(specimen: Specimen, group: h5py.Group) -> None:
    group["name"] = specimen.name
    if specimen.picture is not None:
        group.create_dataset("picture", data=specimen.picture, compression="gzip")
    if specimen.label is not None:
        group["label"] = specimen.label


def read_specimen(group: h5py.Group) -> Specimen:
    return Specimen(
        group["name"].asstr()[()],
        group["picture"][()] if "picture" in group else None,
        int(group["label"][()]) if "label" in group else None,
    )


@cache
def shipped_digits() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The first 200 digits of MNIST's test set, and their labels."""
    with np.load(SHIPPED_DIGITS) as file:
        return file["pictures"], file["labels"]


def shipped_test_set() -> Dataset:
    pictures, labels = shipped_digits()
    return Dataset(pictures, labels.astype(np.int64), CLASS_NAMES["mnist"])


def _test_digit(index_text: str, data: Path | None) -> Specimen:
    if not index_text.isdecimal() or int(index_text) >= 10_000:
        raise UserError(f"mnist:{index_text} is not a test digit. Give an index from 0 to 9999.")
    index = int(index_text)
    pictures, labels = shipped_digits()
    if index >= len(labels):
        pictures, labels = _whole_test_set(data)
    return Specimen(f"mnist:{index}", pictures[index].astype(np.float32) / 255, int(labels[index]))


@cache
def _whole_test_set(data: Path | None) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    test_set = load_dataset("mnist", "test", data)
    return test_set.pictures, test_set.labels.astype(np.uint8)
