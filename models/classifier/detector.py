"""A classifier's optics: the exit, the slab and the active area are a few modes on the exit plane.

Sending those backwards through the layers once gives the detector's response to any object.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from ...errors import UserError
from ...storage.designs import Design
from ...storage.misalignment import AS_DESIGNED
from ...storage.optics import Correction
from ...storage.readouts.detector import DetectorReadout
from ..optics.geometry import Span, coordinates_mm
from ..optics.kernels import from_parts, to_parts
from ..optics.layers import check_sampling
from ..optics.propagation import propagate
from ..optics.series import SeriesGap, SeriesKernel, fit_series
from ..optics.system import UNVARIED, LinearResponse, System, Variation
from ..optics.thick import FullWave, Optics, chosen_optics
from .correction import Corrector, resampled

# The share of the detector's total coupling that its modes may leave out.
_NEGLIGIBLE = 2e-5
# How many of a 2 mm detector's modes the solver is asked for. The rest hold about 1 % of the power.
SOLVED_MODES = 6
_MOST_VALUES = 2**27  # In the fields that cross the slab: 1 GB.


class SpectralSystem(System):
    """A classifier's `System` with its detector.

    Args:
        exit_plane_mm: The width of the output plane, if wider than the exit aperture.
        corrected_as: Under thick optics, a design whose `Correction` holds for these layers too.

    Attributes:
        power_modes: ``[wavelength, mode, y, x]``, to multiply the output field by and sum. Their
            squared sums add up to the detected power, and the best coupled come first.
        field_modes: Likewise the one whose sum is the mean field on the active area.
    """

    power_modes: Tensor
    field_modes: Tensor

    def __init__(
        self,
        design: Design,
        wavelengths_mm: Sequence[float] | None = None,
        *,
        sampling: int = 2,
        play_mm: float = 0.0,
        exit_plane_mm: float = 0.0,
        kernel: type[SeriesKernel] = SeriesKernel,
        draft: bool = False,
        optics: Optics = "thick",
        corrected_as: Design | None = None,
    ) -> None:
        readout = DetectorReadout.of(design)
        check_sampling(design, sampling)
        pitch_mm = design.pitch_mm / sampling
        rim = max(0, round((exit_plane_mm - readout.exit_mm) / 2 / pitch_mm))
        super().__init__(
            design,
            sampling=sampling,
            wavelength_mm=wavelengths_mm or readout.wavelengths_mm,
            output_mm=(round(readout.exit_mm / pitch_mm) + 2 * rim) * pitch_mm,
            kernel=kernel,
            optics=optics,
            draft=draft,
            play_mm=play_mm,
        )
        modes = [_modes(readout, self.spans[-1], each, pitch_mm) for each in self.wavelengths_mm]
        for name, kind in zip(
            ("power_modes", "field_modes"), zip(*modes, strict=True), strict=True
        ):
            padded = pad(pad_sequence(list(kind), batch_first=True), [rim] * 4)
            self.register_buffer(name, padded, persistent=False)
        self._rim, self._corrector = rim, None
        if corrected_as and corrected_as.correction and self.optics == "thick":
            self._corrector = _corrector(corrected_as, sampling, draft)

    def response(self, patterns: Tensor, variation: Variation = UNVARIED) -> LinearResponse:
        if self._corrector is None:
            return super().response(patterns, variation)
        patterns, rim = patterns.to(self.power_modes), [-self._rim] * 4
        even = pad(_even(pad(patterns, rim)), [self._rim] * 4)
        thick = super().response(torch.cat([patterns, even], 1), variation)
        corrected = self._corrector.apply(
            thick.as_complex(), pad(patterns, rim), self.wavelengths_mm
        )
        return LinearResponse(LinearResponse.of(corrected).matrix.to(thick.matrix))

    def detected(self, variation: Variation = UNVARIED) -> LinearResponse:
        """The response whose powers are the whole detector's."""
        return self.response(self.power_modes, variation)


def corrected_design(design: Design, optics: Optics) -> Design:
    """The design whose correction gives these optics: its own, or a fresh solution."""
    optics = chosen_optics(optics)
    if isinstance(optics, FullWave) and len(design.heights_mm) and not _is_solved(design, optics):
        return _solved(design, optics)
    return _drawn(design)


def _is_solved(design: Design, full_wave: FullWave) -> bool:
    """Training keeps the default grid's solution for an aligned bench, which takes minutes."""
    modes = modes_for(DetectorReadout.of(design), SOLVED_MODES)
    whole = design.correction is not None and design.correction.matrix.shape[-1] >= modes
    return whole and full_wave == FullWave() and design.assembly == AS_DESIGNED


_drawn = lru_cache(maxsize=6)(Design.as_drawn)


@lru_cache(maxsize=6)
def _solved(design: Design, full_wave: FullWave) -> Design:
    return with_correction(design.as_built(), full_wave)


@torch.no_grad()
def with_correction(design: Design, full_wave: FullWave, modes: int = SOLVED_MODES) -> Design:
    """Solve Maxwell's equations for the strongest modes, at the wavelengths of the classes."""
    system = SpectralSystem(design, optics=full_wave)
    patterns = system.power_modes[:, : modes_for(DetectorReadout.of(design), modes)]
    matrix = system.response(patterns).as_complex()
    correction = Correction(design.optical_digest, patterns.numpy().copy(), matrix.numpy())
    return replace(design, correction=correction)


def modes_for(readout: DetectorReadout, modes: int) -> int:
    """From a 2 mm detector's count. Modes grow with the area."""
    return math.ceil(modes * max(1, min(readout.exit_mm, readout.detector_mm) / 2) ** 2)


@lru_cache(maxsize=6)
@torch.no_grad()
def _corrector(design: Design, sampling: int, draft: bool) -> Corrector:
    assert design.correction is not None
    system = SpectralSystem(design, sampling=sampling, draft=draft)
    solved = torch.tensor(design.correction.patterns)
    patterns = resampled(solved, system.power_modes.shape[-1])
    thick = system.response(torch.cat([patterns, _even(patterns)], 1)).as_complex()
    matrix = torch.tensor(design.correction.matrix)
    return Corrector.between(system.wavelengths_mm, solved, matrix, thick)


def _even(patterns: Tensor) -> Tensor:
    """One more pattern for each wavelength, whose sum is the mean field."""
    return torch.full_like(patterns[:, :1], patterns.shape[-1] ** -2)


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _modes(
    readout: DetectorReadout, last: Span, wavelength_mm: float, pitch_mm: float
) -> tuple[Tensor, Tensor]:
    """The power modes and the field mode, ``[mode, y, x]`` in the exit aperture."""
    series = fit_series(wavelength_mm, last.distance_mm, last.reach_mm)
    exit_waves = series.waves(coordinates_mm(round(readout.exit_mm / pitch_mm), pitch_mm))
    # Whatever arrives is smooth across the aperture, so a few profiles along each axis span it.
    _, strengths, profiles = torch.linalg.svd(exit_waves, full_matrices=False)
    profiles = profiles[strengths > 3e-3 * strengths[0]].to(torch.complex64)
    side = round(readout.detector_mm / pitch_mm)
    values = (len(profiles) * (profiles.shape[1] + side)) ** 2
    if values > _MOST_VALUES:
        raise UserError(
            f"The detector's modes would need {values / _MOST_VALUES:.3g} GB, and the limit is 1. "
            "Lower the sampling, or use a narrower exit or detector."
        )
    basis = torch.einsum("iy,jx->ijyx", profiles, profiles).flatten(0, 1)
    detected = propagate(
        basis,
        pitch_mm=pitch_mm,
        wavelength_mm=wavelength_mm / readout.slab_n,
        distance_mm=readout.slab_mm,
        shape=(side, side),
    ).flatten(1)
    mean_field = torch.tensordot(detected.mean(1)[None], basis, 1)
    if readout.detector == "field":
        return mean_field, mean_field

    mixtures = torch.linalg.qr(detected.T / side, mode="r").R
    # The plane before the exit limits the angles that arrive.
    source_mm = last.widths_mm[0] + 2 * max(map(abs, last.offset_mm))
    points = math.ceil(source_mm * float(series.wavenumbers[-1]) / math.pi)
    source_waves = series.waves(coordinates_mm(points, source_mm / points))
    back = SeriesGap((exit_waves,) * 2, series.factors().unbind(), (source_waves,) * 2)
    rows = from_parts(back(to_parts(basis).permute(2, 0, 1, 3)).permute(1, 2, 0, 3)).flatten(1)
    couplings, order = torch.linalg.eigh(mixtures @ (rows @ rows.mH) @ mixtures.mH)
    kept = couplings.cumsum(0) > _NEGLIGIBLE * couplings.sum()
    return torch.tensordot(order[:, kept].flip(1).mH @ mixtures, basis, 1), mean_field
