"""A material's complex index against frequency."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Material:
    """A table of n + iκ, where κ > 0 absorbs. A table of one row holds at every frequency."""

    name: str
    frequency_thz: NDArray[np.float64]
    n: NDArray[np.float64]
    kappa: NDArray[np.float64]

    @classmethod
    def constant(cls, name: str, *, n: float, kappa: float) -> "Material":
        return cls(name, np.zeros(1), np.array([n]), np.array([kappa]))

    def index(self, frequency_thz: ArrayLike) -> NDArray[np.complex128]:
        """Interpolate n + iκ. A frequency outside the table is refused."""
        frequency = np.asarray(frequency_thz, dtype=float)
        low, high = self.frequency_thz[0], self.frequency_thz[-1]
        if len(self.n) > 1 and not (low <= frequency.min() and frequency.max() <= high):
            raise ValueError(
                f"The material {self.name} is known from {low:.3g} to {high:.3g} THz, but is "
                f"needed from {frequency.min():.3g} to {frequency.max():.3g} THz. "
                "Measure it over that band."
            )
        table = self.n + 1j * self.kappa
        return np.asarray(np.interp(frequency, self.frequency_thz, table), dtype=np.complex128)
