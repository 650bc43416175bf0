import numpy as np
import pytest


@pytest.fixture(scope="session")
def pulse():
    """A single-cycle pulse whose spectrum peaks near 0.6 THz, with its peak at ``at_ps``."""

    def field(time_ps, at_ps=10.0):
        u = (np.asarray(time_ps) - at_ps) / 0.35
        return (1 - u**2) * np.exp(-(u**2) / 2)

    return field
