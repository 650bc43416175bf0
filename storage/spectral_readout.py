"""A classifier's single detector, and how its spectrum becomes class scores."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class SpectralReadout(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["classifier"] = "classifier"
    wavelengths_mm: tuple[float, ...]
