"""The settings of a hologram or a lens."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import model_validator

from ...errors import UserError
from ...storage.design_limits import Length
from ...storage.designs import Design
from ...storage.readouts.image import ImageReadout
from ..tasks.recipe import ImageRecipe, stored_target
from ..training.settings import Settings, Weight


class Target(Settings):
    """A picture of the intensity, or a Gaussian spot.

    Attributes:
        picture: The intensity. It is read as an object is, and the design keeps it.
        figure: Whether the picture's ``light`` or ``dark`` parts are to shine, if that is in doubt.
        width_mm: That of the picture's longer side. The default is the output's.
        spot_mm: In place of a picture, a Gaussian spot's diameter at 1/e² of its power.
        centre_mm: The spot's (x, y).
    """

    picture: str | None = None
    figure: Literal["light", "dark"] | None = None
    width_mm: Length | None = None
    spot_mm: Length | None = None
    centre_mm: tuple[float, float] = (0.0, 0.0)

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        of_spot = self.spot_mm or any(self.centre_mm)
        if of_spot and (self.picture or self.figure or self.width_mm):
            raise UserError(
                "give either a picture with its width_mm, or spot_mm with its centre_mm"
            )
        return self


class Loss(Settings):
    """A hologram's loss.

    Attributes:
        efficiency: The loss is 1 − PCC, and this weight on −ln of the share of the beam that falls
            on the target.
    """

    efficiency: Weight = 0.05


class HologramRecipe(ImageRecipe):
    """A hologram or a lens, which turns the bare beam into a picture or a spot.

    Its output has one feature a pixel by default.
    """

    fixed = (
        *ImageRecipe.fixed,
        *("output.width_mm", "output.features"),
        *(f"target.{name}" for name in Target.model_fields),
    )
    takes_objects = False

    target: Target = Target()
    loss: Loss = Loss()

    def readout_for(self, class_names: Sequence[str]) -> ImageReadout:
        """By default the features are pixels, so that no speckle hides within one."""
        features = self.output.features or round(self.output_mm / self.layers.pitch_mm)
        finer = {"features": features, "feature_mm": round(self.output_mm / features, 9)}
        return super().readout_for(class_names).model_copy(update=finer)

    @model_validator(mode="after")
    def _target_fits(self) -> Self:
        target, width_mm = self.target, self.output_mm
        if (target.width_mm or 0) > width_mm:
            raise UserError(f"target.width_mm may be at most the output's {width_mm:g} mm")
        if 2 * max(map(abs, target.centre_mm)) + (target.spot_mm or 0) > width_mm:
            raise UserError(f"the spot must lie within the output, which is {width_mm:g} mm wide")
        if target.spot_mm and target.spot_mm < self.wavelength_mm:
            raise UserError("target.spot_mm must be at least wavelength_mm")
        return self

    @classmethod
    def settings_of(cls, design: Design, trains_layers: bool) -> dict[str, Any]:
        """The design holds its target, so the picture's file may be gone."""
        return super().settings_of(design, trains_layers) | stored_target(design, Target)
