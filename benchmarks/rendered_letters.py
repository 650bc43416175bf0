"""Write typeset, distorted capitals in the layout of EMNIST's letter files.

They exercise ``spectral-letters`` without EMNIST. They are far easier than handwriting, so a score
on them says nothing about a score on EMNIST.

    python benchmarks/rendered_letters.py FOLDER
"""

import gzip
import string
import sys
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

# The test fonts are cuts that training never sees.
FONTS = {
    "train": [
        "DejaVuSans",
        "DejaVuSans-Bold",
        "DejaVuSansMono",
        "DejaVuSans-Oblique",
        "DejaVuSerif-Bold",
        "STIXGeneralBol",
        "cmb10",
        "cmtt10",
    ],
    "test": ["DejaVuSansMono-Bold", "DejaVuSerif", "cmss10"],
}


def glyph(letter: str, font_name: str) -> Image.Image:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font_name}.ttf")
    canvas = Image.new("L", (96, 96))
    font = ImageFont.truetype(path, 56)
    ImageDraw.Draw(canvas).text((48, 48), letter, 255, font, "mm", stroke_width=1)
    return canvas


def distorted(upright: Image.Image, random: np.random.Generator) -> np.ndarray:
    """Slanted and stretched, then filling the frame but for two pixels, as EMNIST's letters do."""
    matrix = np.eye(2) + random.uniform(-0.2, 0.2, (2, 2))
    affine = np.column_stack([matrix, 48 - matrix @ (48, 48)]).ravel().tolist()
    image = upright.transform(upright.size, Image.Transform.AFFINE, affine)
    fitted = ImageOps.pad(image.crop(image.getbbox()), (24, 24), Image.Resampling.BOX)
    return np.asarray(ImageOps.expand(fitted, 2))


def write_letters(folder: Path, *, train: int = 26_000, test: int = 5_200) -> None:
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in {"train": train, "test": test}.items():
        glyphs = [[glyph(c, font) for font in FONTS[split]] for c in string.ascii_uppercase]
        labels = np.arange(count) % 26
        pictures = [distorted(glyphs[c][random.integers(len(glyphs[c]))], random) for c in labels]
        # EMNIST stores each picture transposed, and counts its letters from 1.
        contents = {"images": np.transpose(pictures, (0, 2, 1)), "labels": labels + 1}
        for kind, values in contents.items():
            header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
            path = folder / f"emnist-letters-{split}-{kind}-idx{values.ndim}-ubyte.gz"
            with gzip.open(path, "xb", compresslevel=1) as file:
                file.write(header + values.astype(np.uint8).tobytes())


if __name__ == "__main__":
    write_letters(Path(sys.argv[1]))
