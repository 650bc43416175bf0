"""Slow changes of gain, from repeated visits to reference points."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

# The prior: gain wanders like a random walk, by this fraction in a minute.
WANDER_PER_ROOT_S = 0.02 / np.sqrt(60)
MIN_RELATIVE_ERROR = 1e-3


def gain_at_visits(
    time_s: NDArray[np.float64],
    power: NDArray[np.float64],
    relative_error: NDArray[np.float64],
    place: NDArray[np.intp],
) -> NDArray[np.float64]:
    """The gain at each visit, relative to the first.

    Fits log(power) = log(level of that place) + log(gain), weighted by the errors. The prior keeps
    a dim, noisy reference from writing its noise into the map.

    Args:
        place: For each visit, which reference point it read, counted from 0.
    """
    visits, places = len(time_s), int(place.max()) + 1
    identity = sparse.eye_array(visits, format="csr")
    which = sparse.eye_array(places, format="csr")[place]
    trust = 1 / np.maximum(relative_error, MIN_RELATIVE_ERROR)
    stiffness = 1 / (WANDER_PER_ROOT_S * np.sqrt(np.maximum(np.diff(time_s), 1e-3)))
    weighted = sparse.diags_array(trust)
    steps = sparse.diags_array(stiffness) @ (identity[1:] - identity[:-1])
    # The first gain is 1 by definition, so its column goes.
    system = sparse.block_array(
        [[weighted @ which, weighted @ identity[:, 1:]], [None, steps[:, 1:]]]
    )
    wanted = np.concatenate([trust * np.log(power), np.zeros(visits - 1)])
    solution = spsolve((system.T @ system).tocsc(), system.T @ wanted)
    return np.asarray(np.exp(np.concatenate([[0.0], solution[places:]])))
