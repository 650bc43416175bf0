"""A gap as four real matrix products: the propagation that training uses.

The impulse response is even in x and in y. So once a field is folded into its four quadrants and
split into even and odd parts, a cosine or sine transform diagonalises the gap for each part. As
matrices, those transforms skip an FFT's zero padding and the evanescent band, and run in bfloat16.

A folded field is real, with the axes ``[real or imaginary, y half, x half, y, object, x]``; y and x
count outward from the axis. A grid with a middle sample holds it in both halves.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from .impulse_response import impulse_response

# Cropping the response spreads its spectrum a little past 1/λ.
_BAND_MARGIN = 1.08


def fold(parts: Tensor) -> Tensor:
    """Fold ``[part, object, y, x]``, a batch of square fields."""
    side = parts.shape[-1]
    half = (side + 1) // 2
    parts = torch.stack([parts[..., -half:, :], parts[..., :half, :].flip(-2)], dim=1)
    parts = torch.stack([parts[..., -half:], parts[..., :half].flip(-1)], dim=2)
    return parts.transpose(3, 4).contiguous()


def unfold(folded: Tensor, side: int) -> Tensor:
    parts, shared = folded.transpose(3, 4), side % 2
    parts = torch.cat([parts[:, :, 1].flip(-1), parts[:, :, 0, ..., shared:]], dim=-1)
    return torch.cat([parts[:, 1].flip(-2), parts[:, 0, ..., shared:, :]], dim=-2)


def multiply(field: Tensor, factor: Tensor, axis: int = 0) -> Tensor:
    """The complex product of tensors whose real and imaginary parts lie along ``axis``."""
    product = field * factor[0]
    real, imaginary = field.split(1, axis)
    product.narrow(axis, 0, 1).addcmul_(imaginary, factor[1], value=-1)
    product.narrow(axis, 1, 1).addcmul_(real, factor[1])
    return product


def spread(factor: Tensor, objects: int, dtype: torch.dtype) -> Tensor:
    """Repeat a complex ``[..., y, x]`` for each object, as ``[2, ..., y, object, x]``.

    Broadcasting would leave inner loops too short for the vector unit.
    """
    parts = torch.stack([factor.real, factor.imag]).to(dtype).unsqueeze(-2)
    return parts.expand(*parts.shape[:-2], objects, -1).contiguous()


@dataclass(frozen=True)
class _Transforms:
    """One grid's cosine and sine transforms, with a matrix for each part of a folded field."""

    from_y: Tensor
    from_x: Tensor
    to_y: Tensor
    to_x: Tensor


@dataclass(frozen=True)
class FoldedGap:
    source: _Transforms
    target: _Transforms
    transfer: Tensor
    turns: tuple[Tensor, Tensor] | None  # A lateral shift turns cosines into sines, in y and in x.

    @classmethod
    def build(
        cls,
        sides: tuple[int, int],
        *,
        pitch_mm: float,
        wavelength_mm: float,
        distance_mm: float,
        shift_mm: tuple[float, float, float],
        objects: int,
        like: Tensor,
    ) -> "FoldedGap":
        """The gap between square grids of these sides, for folded batches of ``objects``.

        ``shift_mm`` is as in `propagate`; ``like`` gives the type and device.
        """
        frequencies, transfer = _spectrum(sides, pitch_mm, wavelength_mm, distance_mm)
        source, target = (_transforms(side, frequencies, like.dtype, like.device) for side in sides)
        dx, dy, dz = shift_mm
        k = 2 * math.pi / pitch_mm * frequencies.float()
        if dz:
            kz = ((2 * math.pi / wavelength_mm) ** 2 - k[:, None] ** 2 - k**2).clamp(min=0).sqrt()
            transfer = transfer * torch.complex(torch.cos(kz * dz), torch.sin(kz * dz))
        turns = None
        if dx or dy:
            y_turn = torch.exp(-1j * k * dy)[:, None].expand(-1, source.from_y.shape[-1])
            x_turn = torch.exp(-1j * k * dx).expand(target.to_y.shape[-2], -1)
            turns = tuple(spread(t.to(like.device), objects, like.dtype) for t in (y_turn, x_turn))
        return cls(source, target, spread(transfer.to(like.device), objects, like.dtype), turns)

    def __call__(self, field: Tensor) -> Tensor:
        """Propagate a folded field, which may lack its imaginary part."""
        parts, objects, count = len(field), field.shape[-2], self.transfer.shape[-1]
        field = _butterflies(field).view(4 * parts, field.shape[3], -1)
        field = torch.bmm(self.source.from_y[: 4 * parts], field)
        if self.turns:
            field = multiply(field.view(parts, 2, 2, count, objects, -1), self.turns[0], axis=1)
        field = torch.bmm(
            field.view(4 * parts, count * objects, -1), self.source.from_x[: 4 * parts]
        )
        field = field.view(parts, 4, count, objects, count)
        field = multiply(field, self.transfer) if parts == 2 else field * self.transfer[:, None]
        field = torch.bmm(self.target.to_y, field.view(8, count, -1))
        half = field.shape[1]
        if self.turns:
            field = multiply(field.view(2, 2, 2, half, objects, count), self.turns[1], axis=2)
        field = torch.bmm(field.view(8, half * objects, count), self.target.to_x)
        return _butterflies(field.view(2, 2, 2, half, objects, half))


def _butterflies(field: Tensor) -> Tensor:
    """Exchange the two halves of each axis for their sum and difference."""
    for axis in (1, 2):
        halves, field = field.unbind(axis), torch.empty_like(field)
        torch.add(*halves, out=field.select(axis, 0))
        torch.sub(*halves, out=field.select(axis, 1))
    return field


@lru_cache(maxsize=64)
def _spectrum(
    sides: tuple[int, int], pitch_mm: float, wavelength_mm: float, distance_mm: float
) -> tuple[Tensor, Tensor]:
    """The frequencies kept, in cycles a sample, and the transfer function there.

    They lie half a bin off zero, so that cosines and sines share them and none is special.
    """
    half_period = math.ceil(sum(sides) / 2)
    count = min(
        half_period, 16 * math.ceil(_BAND_MARGIN * sum(sides) * pitch_mm / wavelength_mm / 16)
    )
    frequencies = (torch.arange(count, dtype=torch.float64) + 0.5) / (2 * half_period)
    offsets = np.arange(half_period) + sum(sides) % 2 / 2
    response = impulse_response(
        offsets * pitch_mm,
        offsets * pitch_mm,
        pitch_mm=pitch_mm,
        wavelength_mm=wavelength_mm,
        distance_mm=distance_mm,
    )
    cosines = np.cos(2 * np.pi * np.outer(frequencies, offsets)) * np.where(offsets, 2, 1)
    transfer = cosines @ response @ cosines.T / half_period**2
    return frequencies, torch.from_numpy(transfer).to(torch.complex64)


@lru_cache(maxsize=64)
def _transforms(
    side: int, frequencies: Tensor, dtype: torch.dtype, device: torch.device
) -> _Transforms:
    positions = torch.arange((side + 1) // 2) + (side + 1) % 2 / 2
    phases = 2 * math.pi * frequencies[:, None] * positions
    waves = torch.stack([phases.cos(), phases.sin()]).to(device, dtype)
    along_y, along_x = waves[[0, 0, 1, 1] * 2], waves[[0, 1] * 4]
    counted_once = torch.where(positions == 0, 0.5, 1.0).to(device, dtype)
    matrices = along_y * counted_once, (along_x * counted_once).mT, along_y.mT, along_x
    return _Transforms(*(matrix.contiguous() for matrix in matrices))
