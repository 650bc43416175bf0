"""A classifier's object-to-detector matrices, by reciprocity.

The detected field is linear in the object, and the detector has few modes. Sending those backwards
through the layers once gives a matrix for each wavelength, and any batch of objects is then one
matrix product.

A layer is not sampled on a fine grid. It only ever meets waves within the gaps' band, so its flat
steps are replaced by weights on as few nodes as give the same sums over that band.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..storage.designs import Design
from ..storage.spectral_readout import SpectralReadout
from .assembly import AS_DESIGNED, Assembly
from .layers import layer_transmission
from .objects import rebin
from .propagation import coordinates_mm
from .spectral_detector import detector_modes
from .spectral_gaps import cross, fit_gap, multiply, to_parts


def spectral_readout(design: Design) -> SpectralReadout:
    if not isinstance(design.readout, SpectralReadout):
        raise ValueError(f"{design.name} is a camera. Give a spectral classifier's design.")
    return design.readout


class Optics:
    """All that is fixed about a classifier at some wavelengths: everything but its heights.

    Args:
        sampling: Samples along the side of a pixel, in the layers, object and apertures alike.
        play_mm: How far a layer may be moved sideways.
        exit_plane_mm: The width of the patterns sent back, if wider than the exit aperture.
        draft: For training. Use one node a pixel, which misjudges the sharpest deflections, and
            bfloat16 where the processor has it.

    Attributes:
        lit: The object's features that the entrance leaves open, along either axis.
        power_modes: For each wavelength, ``[mode, y, x]``; see ``detector_modes``.
        field_modes: Likewise, with one mode each.
    """

    def __init__(
        self,
        design: Design,
        wavelengths_mm: Sequence[float],
        *,
        sampling: int = 2,
        play_mm: float = 0.0,
        exit_plane_mm: float = 0.0,
        draft: bool = False,
    ) -> None:
        if sampling < 1:
            raise ValueError(f"The sampling is {sampling}, and must be at least 1 sample a pixel.")
        readout = spectral_readout(design)
        layers, pixels, _ = design.heights_mm.shape
        pitch_mm = design.pitch_mm / sampling
        self._material = design.material
        self._wavelengths_mm = np.array(wavelengths_mm)
        self._samples_mm = coordinates_mm(pixels * sampling, pitch_mm).view(pixels, sampling)
        self._pitch_mm = pitch_mm
        quick = draft and torch.cpu._is_avx512_bf16_supported()
        self._dtype = torch.bfloat16 if quick else torch.float32

        layer_mm = pixels * design.pitch_mm + 2 * play_mm
        exit_samples = round(readout.exit_mm / pitch_mm)
        rim = max(0, round((exit_plane_mm - readout.exit_mm) / 2 / pitch_mm))
        exit_mm = coordinates_mm(exit_samples + 2 * rim, pitch_mm)
        widths_mm = [readout.entrance_mm, *[layer_mm] * layers, len(exit_mm) * pitch_mm]
        self._gaps = [
            [
                fit_gap(wavelength_mm, gap_mm, (widths_mm[i] + widths_mm[i + 1]) / 2)
                for i, gap_mm in enumerate(design.gaps_mm)
            ]
            for wavelength_mm in wavelengths_mm
        ]
        self._place_nodes(layer_mm, design.pitch_mm if draft else None)

        form = design.object_format
        object_mm = coordinates_mm(round(form.width_mm / design.pitch_mm) * sampling, pitch_mm)
        stripes = torch.eye(form.features, dtype=torch.float64)[:, None].repeat(1, form.features, 1)
        lengths_mm = rebin(stripes, len(object_mm))[:, 0].T * pitch_mm  # [sample, feature]
        lengths_mm[object_mm.abs() > readout.entrance_mm / 2] = 0
        first = int(lengths_mm.any(0).nonzero()[0])
        self.lit = slice(first, form.features - first)
        self._open_mm = lengths_mm.sum(0).float()

        self._ends: list[list[tuple[Tensor, Tensor]]] = []  # Each gap's waves, object side first.
        self.power_modes: list[Tensor] = []
        self.field_modes: list[Tensor] = []
        planes_mm = [object_mm, *[self._nodes_mm] * layers, exit_mm]
        for gaps in self._gaps:
            ends = [[g.waves(x) for x in planes_mm[i : i + 2]] for i, g in enumerate(gaps)]
            ends[0][0] = ends[0][0] @ lengths_mm[:, self.lit]
            self._ends.append([(near.to(self._dtype), far.to(self._dtype)) for near, far in ends])
            power, field = detector_modes(
                readout, gaps[-1], pitch_mm=pitch_mm, source_width_mm=widths_mm[-2]
            )
            self.power_modes.append(torch.nn.functional.pad(power, [rim] * 4))
            self.field_modes.append(torch.nn.functional.pad(field, [rim] * 4))
        self._factors = [[gap.factors(self._dtype) for gap in gaps] for gaps in self._gaps]
        self._centred = self._node_weights(0.0)

    def matrices(
        self, heights_mm: Tensor, patterns: Sequence[Tensor], assembly: Assembly = AS_DESIGNED
    ) -> Tensor:
        """What each lit feature adds to each pattern's sum: ``[feature, wavelength, part, mode]``.

        It is differentiable in the heights.

        Args:
            patterns: For each wavelength, ``[mode, y, x]`` on the exit plane.
            assembly: Its offsets are exact, its gap errors are phase ramps, and its beam is unused.
        """
        transmissions = layer_transmission(
            heights_mm[:, None], self._material, wavelength_mm=self._wavelengths_mm[:, None, None]
        )
        parts = torch.view_as_real(transmissions).permute(0, 2, 1, 4, 3).to(self._dtype)
        offsets_mm = assembly.layer_offsets_mm or [(0.0, 0.0)] * len(heights_mm)
        masks = []
        for layer, offset_mm in zip(parts, offsets_mm, strict=True):
            columns, rows = (self._node_weights(d) if d else self._centred for d in offset_mm)
            mask = (rows @ layer.flatten(1)).view(len(rows), -1, 2, 1, len(layer)) @ columns.T
            masks.append(mask)
        factors = self._factors
        if assembly.gap_errors_mm:
            factors = [
                [
                    g.factors(self._dtype, dz)
                    for g, dz in zip(row, assembly.gap_errors_mm, strict=True)
                ]
                for row in self._gaps
            ]
        padded = torch.nn.utils.rnn.pad_sequence(list(patterns), batch_first=True)
        sources = [to_parts(modes).to(self._dtype) for modes in padded]
        matrices: Tensor = _SendBack.apply(sources, self._ends, factors, *masks)
        return matrices

    def open_area_mm2(self, features: Tensor) -> Tensor:
        """The power that passes each of ``[object, y, x]``, as an area of the flat beam."""
        return features.square() @ self._open_mm @ self._open_mm

    def _place_nodes(self, width_mm: float, spacing_mm: float | None) -> None:
        if spacing_mm is None:
            # A layer turns a wave of one gap into a wave of the next: its band is twice theirs.
            highest = max(float(gap.wavenumbers[-1]) for gaps in self._gaps for gap in gaps)
            self._band_per_mm = highest / math.pi
            spacing_mm = 0.47 / self._band_per_mm
            width_mm += 2 * spacing_mm
        else:
            self._band_per_mm = 0.5 / spacing_mm
        self._nodes_mm = coordinates_mm(math.ceil(width_mm / spacing_mm), spacing_mm)
        overlaps = torch.sinc(2 * self._band_per_mm * (self._nodes_mm[:, None] - self._nodes_mm))
        self._unmix = torch.linalg.inv(overlaps + 1e-6 * torch.eye(len(overlaps)))

    def _node_weights(self, offset_mm: float) -> Tensor:
        """Each pixel's length, shared among the nodes by least squares: ``[node, pixel]``."""
        apart_mm = self._nodes_mm[:, None, None] - self._samples_mm - offset_mm
        overlaps = torch.sinc(2 * self._band_per_mm * apart_mm).sum(-1)
        weights: Tensor = self._unmix @ overlaps * self._pitch_mm
        return weights.to(self._dtype)


class _SendBack(torch.autograd.Function):
    """Wavelength by wavelength, so that the fields stay in the processor's cache.

    The gradient is the same walk in the other direction: at each layer, the product of the field
    from the detector and the field from the object.
    """

    @staticmethod
    def forward(
        context: Any,
        sources: list[Tensor],
        ends: list[list[tuple[Tensor, Tensor]]],
        factors: list[list[Tensor]],
        *masks: Tensor,
    ) -> Tensor:
        context.save_for_backward(*masks)
        context.ends, context.factors, context.arrivals = ends, factors, []
        on_object = []
        for wavelength, fields in enumerate(sources):
            arrivals: list[Tensor] = []
            for gap, (near, far) in reversed(list(enumerate(ends[wavelength]))):
                fields = cross(fields, far, factors[wavelength][gap], near)
                if gap:
                    arrivals.insert(0, fields)
                    fields = multiply(fields, masks[gap - 1][:, wavelength])
            context.arrivals.append(arrivals)
            on_object.append(fields.permute(0, 3, 1, 2).flatten(0, 1))
        return torch.stack(on_object, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        masks = context.saved_tensors
        gradients = [torch.empty_like(mask) for mask in masks]
        conjugate = torch.tensor([[1], [-1]]).to(gradient)
        side = math.isqrt(len(gradient))
        departures = (gradient * conjugate).unflatten(0, (side, side)).permute(2, 0, 3, 4, 1)
        for wavelength, fields in enumerate(departures):
            for layer, arrival in enumerate(context.arrivals[wavelength]):
                if layer:
                    fields = multiply(fields, masks[layer - 1][:, wavelength])
                near, far = context.ends[wavelength][layer]
                fields = cross(fields, near, context.factors[wavelength][layer], far)
                gradients[layer][:, wavelength] = multiply(fields, arrival).sum(2, keepdim=True)
        return None, None, None, *(g * conjugate[..., None] for g in gradients)


def detected_powers(amplitudes: Tensor, matrices: Tensor) -> Tensor:
    """The power ``[object, wavelength]`` in these modes, from lit features ``[object, y, x]``."""
    sums = amplitudes.flatten(1).to(matrices) @ matrices.flatten(1)
    return sums.float().square().view(len(sums), matrices.shape[1], -1).sum(-1)
