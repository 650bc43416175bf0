"""The settings of a spectral filter."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...errors import UserError
from ...storage.designs import Design
from ..tasks.recipe import Frequency, SpectrumRecipe, stored_target
from ..training.settings import Settings, Weight

Rows = Annotated[tuple[tuple[Frequency, Weight], ...], Field(min_length=2, max_length=1000)]
# Without a band of its own, the detector is read this far to either side of a pass band's centre.
_BAND = 0.3


class Target(Settings):
    """A Gaussian pass band, or any shape.

    Attributes:
        centre_thz: The centre of a Gaussian pass band.
        width_thz: Its width at half power, which must span two steps of the frequencies. By default
            a tenth of the centre.
        rows: In place of the pass band, (THz, power) to any scale, joined by straight lines.
    """

    centre_thz: Frequency = 0.25
    width_thz: Annotated[float, Field(gt=0, le=30)] | None = None
    rows: Rows | None = None

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if self.rows and not (np.diff(np.array(self.rows)[:, 0]) > 0).all():
            raise UserError("the frequencies of rows must rise")
        return self

    @property
    def half_power_thz(self) -> float:
        return self.width_thz or self.centre_thz / 10

    @property
    def band_thz(self) -> tuple[float, float]:
        if self.rows:
            return self.rows[0][0], self.rows[-1][0]
        return round((1 - _BAND) * self.centre_thz, 9), round((1 + _BAND) * self.centre_thz, 9)

    def powers(self, frequencies_thz: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.rows:
            at_thz, powers = np.array(self.rows).T
            return np.asarray(np.interp(frequencies_thz, at_thz, powers, left=0, right=0))
        return 0.5 ** ((2 * (frequencies_thz - self.centre_thz) / self.half_power_thz) ** 2)


class Loss(Settings):
    """A filter's loss.

    Attributes:
        efficiency: The loss is 1 − ``likeness``, the cosine with the target, and this weight on −ln
            of the band's power.
    """

    efficiency: Weight = 0.01


class FilterRecipe(SpectrumRecipe):
    """A filter, which shapes the spectrum at one small detector.

    Unless it is given, the band that is trained is the target's centre ± 30 %, or the range of its
    rows. Nothing is blocked outside it.
    """

    fixed = (
        *SpectrumRecipe.fixed,
        *(f"readout.{name}" for name in ("lowest_thz", "highest_thz", "frequencies")),
        *(f"target.{name}" for name in Target.model_fields),
    )
    takes_objects = False

    target: Target = Target()
    loss: Loss = Loss()

    @model_validator(mode="before")
    @classmethod
    def _band_follows_target(cls, settings: Any) -> Any:
        try:
            low_thz, high_thz = Target(**settings.get("target", {})).band_thz
            readout = {"lowest_thz": low_thz, "highest_thz": high_thz} | settings.get("readout", {})
        except (ValueError, TypeError):  # The fields' own checks will name it.
            return settings
        return {**settings, "readout": readout}

    @model_validator(mode="after")
    def _target_fits(self) -> Self:
        target, given = self.target, self.readout
        frequencies_thz = np.linspace(given.lowest_thz, given.highest_thz, given.frequencies)
        step_thz = frequencies_thz[1] - frequencies_thz[0]
        if not (target.rows or given.lowest_thz < target.centre_thz < given.highest_thz):
            raise UserError("target.centre_thz must lie between readout.lowest_thz and highest_thz")
        if not target.rows and target.half_power_thz < 2 * step_thz:
            raise UserError(
                f"target.width_thz must be at least {2 * step_thz:.3g}, which is two of the "
                "readout's steps. Widen it, or raise readout.frequencies"
            )
        if not target.powers(frequencies_thz).any():
            raise UserError("target.rows give no power at any of the readout's frequencies")
        return self

    @classmethod
    def settings_of(cls, design: Design, trains_layers: bool) -> dict[str, Any]:
        return super().settings_of(design, trains_layers) | stored_target(design, Target)
