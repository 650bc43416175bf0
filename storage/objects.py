"""The objects that go in front of a design: pictures, arrays, and the shipped test digits."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from .datasets import load_dataset

SHIPPED_DIGITS = Path(__file__).parent / "shipped" / "mnist-test-200.npz"
MAX_PICTURE_PIXELS = 25_000_000
# Far finer than anything a terahertz wave resolves, and small enough to copy into every run.
KEPT_PIXELS_A_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Specimen:
    """What is in the holder.

    Attributes:
        picture: ``[y, x]`` from 0 (opaque) to 1 (open). None for ``none`` and ``slab``.
        label: Its true class, where that is known.
    """

    name: str
    picture: NDArray[np.float32] | None = None
    label: int | None = None


NOTHING = Specimen("none")


def load_specimen(
    source: str | Path, *, folder: Path = Path(), data: Path | None = None
) -> Specimen:
    """Read ``none``, ``slab``, ``mnist:INDEX``, a picture or an ``.npy`` file.

    Args:
        folder: Where a relative path starts.
        data: A folder of MNIST's idx files, for digits past the shipped ones.
    """
    text = str(source).strip()
    if text.lower() in ("none", "slab"):
        return Specimen(text.lower())
    dataset, colon, index = text.partition(":")
    if colon and dataset.strip().lower() == "mnist":
        return _test_digit(index.strip(), data)
    path = folder / Path(text).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no object {path}. Give a picture, an .npy file, mnist:INDEX, slab or none."
        )
    picture = _read_array(path) if path.suffix.lower() == ".npy" else _read_picture(path)
    if max(picture.shape) > KEPT_PIXELS_A_SIDE:
        smaller = Image.fromarray(picture)
        smaller.thumbnail((KEPT_PIXELS_A_SIDE,) * 2, Image.Resampling.BOX, reducing_gap=None)
        picture = np.array(smaller)
    return Specimen(path.name, picture)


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


def _test_digit(index_text: str, data: Path | None) -> Specimen:
    if not index_text.isdecimal() or int(index_text) >= 10_000:
        raise ValueError(f"mnist:{index_text} is not a test digit. Give an index from 0 to 9999.")
    index = int(index_text)
    pictures, labels = shipped_digits()
    if index >= len(labels):
        pictures, labels = _whole_test_set(data)
    return Specimen(f"mnist:{index}", pictures[index].astype(np.float32) / 255, int(labels[index]))


@cache
def _whole_test_set(data: Path | None) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    test_set = load_dataset("mnist", "test", data)
    return test_set.pictures, test_set.labels.astype(np.uint8)


def _refuse_large(path: Path, pixels: int) -> None:
    if pixels > MAX_PICTURE_PIXELS:
        raise ValueError(f"{path} has over {MAX_PICTURE_PIXELS:,} pixels. Scale it down.")


def _read_array(path: Path) -> NDArray[np.float32]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not an .npy file of plain numbers.") from error
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "buif":
        raise ValueError(
            f"{path} holds {array.dtype} of shape {array.shape}. An object is a 2-D array of reals."
        )
    _refuse_large(path, array.size)
    full_scale = 255 if array.dtype.kind in "ui" and array.max() > 1 else 1
    if not (array.min() >= 0 and array.max() <= full_scale):
        raise ValueError(
            f"{path} has values from {array.min():g} to {array.max():g}. "
            "Give 0 (opaque) to 1 (open), or integers from 0 to 255."
        )
    return np.array(array, dtype=np.float32) / np.float32(full_scale)


def _read_picture(path: Path) -> NDArray[np.float32]:
    try:
        with Image.open(path) as image:
            _refuse_large(path, image.width * image.height)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):
                return np.array(upright, dtype=np.float32) / np.float32(65535)
            if upright.mode in ("I", "F"):
                raise ValueError(
                    f"{path} is a 32-bit picture. Save it with 8 or 16 bits, or as .npy."
                )
            grey_and_alpha = np.array(upright.convert("RGBA").convert("LA"), dtype=np.float32) / 255
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as a picture: {error}") from error
    # A transparent background counts as foil.
    picture: NDArray[np.float32] = grey_and_alpha.prod(axis=-1)
    if not picture.any():
        raise ValueError(f"{path} is black all over. Draw the openings in white.")
    return picture
