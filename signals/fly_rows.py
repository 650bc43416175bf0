"""From samples that were taken on the move to the cells of a raster's row."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

Row = NDArray[np.float64]

MOST_OFFSET_MM = 1.0
_OFFSET_RESOLUTION_MM = 0.005
_LEAST_LIKENESS = 0.9
# Two standard deviations, squared, with about one sample in three independent.
_GAIN_BY_CHANCE = 2**2 * 3


def sample_positions_mm(
    count: int, *, trigger_mm: float, velocity_mm_per_s: float, rate_hz: float, lag_s: float
) -> Row:
    """Where the detector was when the signal that each sample shows came in.

    Args:
        lag_s: The filter's mean delay, which is n·τ for n equal poles.
    """
    return trigger_mm + velocity_mm_per_s * (np.arange(count) / rate_hz - lag_s)


def cell_means(positions_mm: Row, values: Row, *, cells_mm: Row, step_mm: float) -> Row:
    """Average evenly spaced samples over each cell, a sample on a border counting in part."""
    if positions_mm[0] > positions_mm[-1]:
        positions_mm, values = positions_mm[::-1], values[::-1]
    spacing_mm = positions_mm[1] - positions_mm[0]
    borders_mm = np.append(positions_mm - spacing_mm / 2, positions_mm[-1] + spacing_mm / 2)
    sums = np.append(0, np.cumsum(values))
    low_mm, high_mm = np.clip(
        [cells_mm - step_mm / 2, cells_mm + step_mm / 2], *borders_mm[[0, -1]]
    )
    covered = np.where(high_mm > low_mm, (high_mm - low_mm) / spacing_mm, np.nan)
    total = np.interp(high_mm, borders_mm, sums) - np.interp(low_mm, borders_mm, sums)
    return np.asarray(total / covered)


def offset_mm(fixed_mm: Row, fixed: Row, shifted_mm: Row, shifted: Row) -> float | None:
    """What to add to ``shifted_mm`` so that two sweeps of one line agree.

    None if the line has too little structure to tell.
    """
    low_mm = max(fixed_mm.min(), shifted_mm.min()) + MOST_OFFSET_MM / 2
    high_mm = min(fixed_mm.max(), shifted_mm.max()) - MOST_OFFSET_MM / 2
    if high_mm - low_mm < 2 * MOST_OFFSET_MM:
        return None
    line_mm = np.linspace(low_mm, high_mm, 2 * len(fixed))
    trials_mm = np.arange(-MOST_OFFSET_MM, MOST_OFFSET_MM, _OFFSET_RESOLUTION_MM)
    # Each sweep goes half way, so that interpolation smooths the two alike.
    first, second = (
        CubicSpline(np.sort(at_mm), values[np.argsort(at_mm)])
        for at_mm, values in ((fixed_mm, fixed), (shifted_mm, shifted))
    )
    misfits = [np.var(first(line_mm + t / 2) - second(line_mm - t / 2)) for t in trials_mm]
    best = int(np.argmin(misfits))
    unrelated = np.var(first(line_mm)) + np.var(second(line_mm))
    if best in (0, len(trials_mm) - 1) or misfits[best] >= (1 - _LEAST_LIKENESS) * unrelated:
        return None
    # Noise alone improves the fit a little. Such an offset would add error, not take it away.
    gain = misfits[len(trials_mm) // 2] - misfits[best]
    return float(trials_mm[best]) if gain > _GAIN_BY_CHANCE * misfits[best] / len(fixed) else 0.0
