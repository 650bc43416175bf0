"""A printed layer as a thin mask of flat steps. Outside a layer is opaque."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..storage.materials import Material

LIGHT_MM_PER_PS = 0.299792458


def layer_transmission(
    heights_mm: Tensor, material: Material, *, wavelength_mm: ArrayLike
) -> Tensor:
    """The complex transmission of these thicknesses, relative to the air that they replace.

    An array of wavelengths is broadcast against the heights.
    """
    wavelengths = np.asarray(wavelength_mm, dtype=float)
    excess = 2 * math.pi / wavelengths * (material.index(LIGHT_MM_PER_PS / wavelengths) - 1)
    delay, loss = (torch.as_tensor(part).to(heights_mm) for part in (excess.real, excess.imag))
    amplitude, phase = torch.exp(-loss * heights_mm), delay * heights_mm
    return torch.complex(amplitude * phase.cos(), amplitude * phase.sin())  # Quicker than polar.


def subdivide(pixels: Tensor, sampling: int) -> Tensor:
    """Give each flat pixel of ``[..., y, x]`` ``sampling`` samples a side."""
    if sampling < 1:
        raise ValueError(f"The sampling is {sampling}, and must be at least 1 sample a pixel.")
    *batch, rows, columns = pixels.shape
    samples = pixels[..., :, None, :, None].expand(*batch, rows, sampling, columns, sampling)
    return samples.reshape(*batch, rows * sampling, columns * sampling)


def to_printer_steps(heights_mm: Tensor, step_mm: float) -> Tensor:
    """Round heights to what the printer can lay down. A step of 0 leaves them."""
    return (heights_mm / step_mm).round() * step_mm if step_mm else heights_mm


def trainable_layers(only: Sequence[str], count: int) -> list[bool]:
    """Which layers names such as ``layer3`` pick, counted from 1. No names pick them all."""
    names = [f"layer{number}" for number in range(1, count + 1)]
    for name in only:
        if name not in names:
            raise ValueError(f"This design has no {name}. Choose from {', '.join(names)}.")
    return [not only or name in only for name in names]
