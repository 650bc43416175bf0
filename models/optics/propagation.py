"""Free-space propagation on an unbounded plane. Fields go as exp(+ikz - iωt)."""

import math
from functools import lru_cache, partial

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ...errors import UserError
from .geometry import axial_wavenumbers, phasor
from .impulse_response import impulse_response
from .kernels import Kernel, Route, from_parts, to_parts, walk
from .layers import subdivide

# Transfer functions up to this many samples are kept by the hundred, larger ones by the handful.
_SMALL_GRID = 512**2


def propagate(
    field: Tensor,
    *,
    pitch_mm: float,
    wavelength_mm: float,
    distance_mm: float,
    shape: tuple[int, int] | None = None,
    offset_mm: tuple[float, float] = (0.0, 0.0),
    shift_mm: Tensor | None = None,
) -> Tensor:
    """Carry a field ``[..., y, x]`` through air by the angular spectrum.

    This is Bai et al.'s Eq. 2-3. The field is zero outside its grid, light that misses the output
    grid is lost, and evanescent waves are cut. Sample i of n sits at (i - (n - 1) / 2) * pitch.

    Args:
        shape: The output grid's rows and columns. The default is the input's.
        offset_mm: Where the output grid's centre lies, as (x, y). It is exact, and each value
            builds a kernel.
        shift_mm: A further small move (dx, dy, dz) of the output grid, as ``[..., 3]``. It is a
            phase ramp, so it is differentiable and builds nothing, but is a few percent off for a
            dz of two wavelengths.

    Example:
        >>> import torch
        >>> from thzbench.models import propagate
        >>> x_mm = 0.4 * (torch.arange(65) - 32)
        >>> beam = torch.exp(-(x_mm**2 + x_mm[:, None] ** 2) / 3**2) + 0j
        >>> rayleigh_mm = torch.pi * 3**2 / 0.75  # Where a Gaussian beam's peak power has halved.
        >>> far = propagate(beam, pitch_mm=0.4, wavelength_mm=0.75, distance_mm=rayleigh_mm)
        >>> round(far[32, 32].abs().item() ** 2, 2)
        0.5
    """
    if not (0 < pitch_mm < math.inf and 0 < wavelength_mm < math.inf):
        raise UserError(
            f"The pitch ({pitch_mm} mm) and wavelength ({wavelength_mm} mm) must be positive."
        )
    if field.ndim < 2 or not math.isfinite(distance_mm + sum(offset_mm)):
        raise UserError("Propagation needs a field [..., y, x] and a finite distance and offset.")
    source = (field.shape[-2], field.shape[-1])
    rows, columns = shape or source
    small = (source[0] + rows) * (source[1] + columns) <= _SMALL_GRID
    transfer = (_small_transfers if small else _large_transfers)(
        source,
        (rows, columns),
        (float(pitch_mm), float(wavelength_mm), float(distance_mm)),
        tuple(offset_mm),
        torch.promote_types(field.dtype, torch.complex64),
        field.device,
    )
    if shift_mm is not None:
        transfer = transfer * _ramp(transfer, shift_mm, pitch_mm, wavelength_mm)
    spectrum = torch.fft.fft2(field, s=transfer.shape[-2:])
    return torch.fft.ifft2(spectrum * transfer)[..., :rows, :columns]  # type: ignore[no-any-return]


class FFTKernel(Kernel):
    """Gaps by `propagate`, for any grids. Gradients are autograd's, and reach the moves too."""

    def carry(self, sources: Tensor, route: Route, masks: Tensor | None) -> Tensor:
        gaps = [partial(self._cross, route, number) for number in route.gaps]
        layers = () if masks is None else subdivide(from_parts(masks), self.sampling)
        return to_parts(walk(from_parts(sources), gaps, [mask.mul for mask in layers]))

    def _cross(self, route: Route, number: int, fields: Tensor) -> Tensor:
        span, move_mm, sign = self.spans[number], route.moves_mm[number], -1 if route.back else 1
        across = partial(
            propagate,
            pitch_mm=self.pitch_mm,
            wavelength_mm=self.wavelength_mm,
            distance_mm=span.distance_mm,
            shape=span.near if route.back else span.far,
            offset_mm=(sign * span.offset_mm[0], sign * span.offset_mm[1]),
            shift_mm=None if move_mm is None else move_mm * move_mm.new_tensor([sign, sign, 1]),
        )
        if fields.is_cpu and fields[0].numel() > _SMALL_GRID:
            # Fresh memory for all the padded spectra at once costs more than their transforms.
            return torch.stack([across(field) for field in fields])
        return across(fields)


def _transfer_function(
    source: tuple[int, int],
    target: tuple[int, int],
    lengths_mm: tuple[float, float, float],
    offset_mm: tuple[float, float],
    dtype: torch.dtype,
    device: torch.device,
) -> Tensor:
    """The spectrum of the impulse response, cropped to the offsets between the two grids."""
    pitch_mm, wavelength_mm, distance_mm = lengths_mm
    axes_mm = []
    for before, after, centre_mm in zip(source, target, offset_mm[::-1], strict=True):
        size = next_fast_len(before + after - 1, real=True)
        lowest = (after - before - size + 1) // 2
        steps = (np.arange(size) - lowest) % size + lowest
        axes_mm.append((steps + (before - after) / 2) * pitch_mm + centre_mm)
    response = impulse_response(
        *axes_mm, pitch_mm=pitch_mm, wavelength_mm=wavelength_mm, distance_mm=distance_mm
    )
    # A tensor cached under inference mode could never take part in a later gradient.
    with torch.inference_mode(False):
        transfer: Tensor = torch.fft.fft2(torch.from_numpy(response).to(device, dtype))
    return transfer


_small_transfers = lru_cache(maxsize=256)(_transfer_function)
_large_transfers = lru_cache(maxsize=10)(_transfer_function)


def _ramp(transfer: Tensor, shift_mm: Tensor, pitch_mm: float, wavelength_mm: float) -> Tensor:
    """The phase that each plane wave gains over a move of (dx, dy, dz)."""
    real = transfer.dtype.to_real()  # A small move is a few turns, which float32 holds well.
    ky, kx, kz = _wavenumbers(transfer.shape, pitch_mm, wavelength_mm, real, transfer.device)
    dx, dy, dz = shift_mm.to(transfer.device)[..., None, None].unbind(-3)
    return phasor((kx * dx).to(real) + (ky[:, None] * dy).to(real) + kz * dz.to(real))


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _wavenumbers(
    shape: torch.Size,
    pitch_mm: float,
    wavelength_mm: float,
    real: torch.dtype,
    device: torch.device,
) -> tuple[Tensor, Tensor, Tensor]:
    ky, kx = (
        2 * math.pi * torch.fft.fftfreq(size, pitch_mm, device=device, dtype=torch.float64)
        for size in shape
    )
    return ky, kx, axial_wavenumbers(ky, kx, wavelength_mm).to(real)
