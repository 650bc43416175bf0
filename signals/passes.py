"""Cut a record of position and signal into its passes over the range."""

from itertools import pairwise

import numpy as np

from .spectra import Floats


def find_passes(position: Floats, *, min_samples: int) -> list[slice]:
    """The passes from one end of the range to the other, in either direction.

    A turn counts only within a tenth of an end, so noise on the position makes none. A jump back
    to the start is no pass, and neither is the part of one with which a shaker's record begins.
    """
    low, span = position.min(), np.ptp(position)
    side = (position > low + 0.9 * span).astype(int) - (position < low + 0.1 * span)
    near_end = np.flatnonzero(side)
    visits = np.split(near_end, np.flatnonzero(np.diff(side[near_end])) + 1)
    if len(visits) == 2 and near_end[0] == 0 and near_end[-1] == len(position) - 1:
        return [slice(0, len(position))]
    turns = []
    for visit in visits:
        outwards = side[visit] * position[visit]
        extreme = visit[outwards == outwards.max()]
        turns.append((int(extreme[0]), int(extreme[-1])))
    passes = [slice(left[1], reached[0] + 1) for left, reached in pairwise(turns)]
    longest = max((part.stop - part.start for part in passes), default=0)
    return [part for part in passes if part.stop - part.start >= max(min_samples, longest / 4)]


def worst_backstep(position: Floats) -> tuple[int, float]:
    """The sample of one pass that lies farthest behind an earlier one, and how far."""
    first, second = np.array_split(position, 2)
    forward = position if np.median(second) >= np.median(first) else -position
    behind = np.maximum.accumulate(forward) - forward
    return int(np.argmax(behind)), float(behind.max())


def in_order(position: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Sort one pass by position. Readings at the same position are averaged."""
    places, index, counts = np.unique(position, return_inverse=True, return_counts=True)
    return places, np.asarray(np.bincount(index, values) / counts, dtype=float)
