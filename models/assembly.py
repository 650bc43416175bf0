"""How the printed parts really sit on a bench."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assembly:
    """Departures from a design's geometry. The default is the design as drawn.

    Attributes:
        layer_offsets_mm: Each layer's (dx, dy). Empty means none.
        gap_errors_mm: Added to each gap, the first of which follows the object. Empty means none.
        beam_radius_mm: Where a Gaussian beam's power is down to 1/e². Infinity is flat.
        beam_tilt_rad: The beam's angle toward (+x, +y).
    """

    layer_offsets_mm: tuple[tuple[float, float], ...] = ()
    gap_errors_mm: tuple[float, ...] = ()
    beam_radius_mm: float = float("inf")
    beam_tilt_rad: tuple[float, float] = (0.0, 0.0)


AS_DESIGNED = Assembly()
