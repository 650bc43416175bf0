"""The settings of a network whose output is an image or a spectrum."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ...constants import LIGHT_MM_PER_PS
from ...storage.design_limits import WIDEST_IN_WAVELENGTHS, Length, Pitch, Wavelength
from ...storage.designs import Design, ObjectFormat, stored_settings
from ...storage.readouts.base import Readout
from ...storage.readouts.detector import DetectorKind, DetectorReadout
from ...storage.readouts.image import ImageReadout
from ..camera.recipe import MOST_HELD, CameraLayers, Pixels
from ..optics.layers import MOST_SAMPLES
from ..training.settings import MOST_STAGES, Count, Height, Phase, Recipe, Settings, Stage, pick

Frequency = Annotated[float, Field(ge=0.01, le=30)]


class TaskLayers(CameraLayers):
    pixels: Pixels = 60
    gap_mm: Length | tuple[Length, ...] = 15.0
    base_mm: Height = 0.3
    blur_pixels: Annotated[float, Field(ge=0, le=20)] = 0.7


class Objects(Settings):
    """See `ObjectFormat`.

    Attributes:
        width_mm: The picture's side. By default the layers'.
        features: Squares along that side.
        threshold: Brighter features are open, and the rest opaque. By default objects are grey.
        phase_rad: Objects are phase objects, whose white delays by this much.
    """

    width_mm: Length | None = None
    features: Pixels = 28
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    phase_rad: Phase | None = None


class TaskStage(Stage):
    """A stage. Validation is at a sampling of 2 or more, with no draft, on 64 objects.

    Attributes:
        batch: Objects in a step.
        draft: Whether this stage takes the quicker draft of the model. Thick layers are validated
            without it.
    """

    batch: Annotated[Count, Field(le=20_000)] = 16
    draft: bool = True


class TaskRecipe(Recipe):
    """A subclass adds settings of its own as fields."""

    fixed = (*Recipe.fixed, "layers.relief_mm", "layers.count", "layers.gap_mm")

    layers: TaskLayers = TaskLayers()
    objects: Objects = Objects()
    stages: Annotated[tuple[TaskStage, ...], Field(min_length=1, max_length=MOST_STAGES)]

    @abstractmethod
    def readout_for(self, class_names: Sequence[str]) -> Readout:
        """What the design stores of its output, and all that measuring it will know."""

    @property
    def object_format(self) -> ObjectFormat:
        width_mm = self.objects.width_mm or round(self.layers.pixels * self.layers.pitch_mm, 9)
        return ObjectFormat(width_mm=width_mm, **self.objects.model_dump(exclude={"width_mm"}))

    def fields_a_step(self, stage: TaskStage) -> int:
        """How many fields a step carries through the layers."""
        return stage.batch if self.takes_objects else 1

    def check_sizes(self, shortest_mm: float, widths_mm: Mapping[str, float]) -> None:
        """Refuse planes that are not whole pixels, or too large."""
        layers, widths_mm = (
            self.layers,
            {"objects.width_mm": self.object_format.width_mm, **widths_mm},
        )
        counts = {name: width_mm / layers.pitch_mm for name, width_mm in widths_mm.items()}
        pixels = max(layers.pixels, *counts.values())
        rules = {
            f"{name} must be a whole number of pixels of {layers.pitch_mm:g} mm": (
                math.isclose(count, round(count))
            )
            for name, count in counts.items()
        }
        sides = [pixels * max(stage.sampling, 2) for stage in self.stages]
        held = (
            self.fields_a_step(stage) * (layers.count + 1) * (pixels * stage.sampling) ** 2
            for stage in self.stages
        )
        rules |= {
            f"each plane must be from 1 to {WIDEST_IN_WAVELENGTHS} wavelengths wide": (
                1 <= pixels * layers.pitch_mm / shortest_mm <= WIDEST_IN_WAVELENGTHS
            ),
            f"a plane may have at most {MOST_SAMPLES} samples a side": max(sides) <= MOST_SAMPLES,
            f"fields times gaps times a layer's samples may be at most {MOST_HELD:,}": (
                max(held) <= MOST_HELD
            ),
        }
        self.check_rules(shortest_mm, rules)

    @classmethod
    def settings_of(cls, design: Design, trains_layers: bool) -> dict[str, Any]:
        gaps_mm = design.gaps_mm
        form = design.object_format.model_dump(include=set(Objects.model_fields))
        own = {
            "layers.count": len(design.heights_mm),
            "layers.gap_mm": gaps_mm[0] if len(set(gaps_mm)) == 1 else list(gaps_mm),
            "layers.relief_mm": None,
            **{f"objects.{name}": value for name, value in form.items()},
        }
        return own | pick(stored_settings(design), ["layers.relief_mm"])


def stored_target(design: Design, target: type[Settings]) -> dict[str, Any]:
    """Every setting of the target that the design was trained for, its defaults too."""
    table = stored_settings(design).get("target")
    return {} if table is None else {f"target.{key}": value for key, value in target(**table)}


class Output(Settings):
    """The image.

    Attributes:
        width_mm: The image's side. By default the object's.
        features: The squares along it, on which it is scored. By default the object's.
    """

    width_mm: Length | None = None
    features: Pixels | None = None


class ImageRecipe(TaskRecipe):
    """A task that is read as an image.

    Attributes:
        wavelength_mm: The beam's.
    """

    wavelength_mm: Wavelength = 0.75
    output: Output = Output()

    @property
    def output_mm(self) -> float:
        return self.output.width_mm or self.object_format.width_mm

    def readout_for(self, class_names: Sequence[str]) -> ImageReadout:
        features = self.output.features or self.objects.features
        return ImageReadout(
            kind=self.kind,
            wavelength_mm=self.wavelength_mm,
            features=features,
            feature_mm=round(self.output_mm / features, 9),
        )

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        self.check_sizes(self.wavelength_mm, {"output.width_mm": self.output_mm})
        return self

    @classmethod
    def settings_of(cls, design: Design, trains_layers: bool) -> dict[str, Any]:
        readout = ImageReadout.of(design)
        return super().settings_of(design, trains_layers) | {
            "wavelength_mm": readout.wavelength_mm,
            "output.width_mm": round(readout.width_mm, 6),
            "output.features": readout.features,
        }


class SpectrumLayers(TaskLayers):
    pitch_mm: Pitch = 0.5


class Detector(Settings):
    """See `DetectorReadout`.

    Attributes:
        lowest_thz: The band that is trained. Its shortest wavelength is no shorter than the pitch.
        highest_thz: The band that is trained. Its shortest wavelength is no shorter than the pitch.
        frequencies: How many, evenly spaced.
        entrance_mm: The side of the aperture on the object.
        exit_mm: The side of the aperture after the last gap, at most 16 of the shortest wavelength.
        slab_mm: The slab between the exit and the detector.
        slab_n: That slab's index.
        detector_mm: The detector's side.
        detector: ``field`` is nearer to a photoconductive antenna.
    """

    lowest_thz: Frequency = 0.17
    highest_thz: Frequency = 0.33
    frequencies: Annotated[Count, Field(ge=2, le=200)] = 33
    entrance_mm: Length = 10.0
    exit_mm: Length = 2.0
    slab_mm: Length = 5.0
    slab_n: Annotated[float, Field(ge=1, le=20)] = 3.4
    detector_mm: Length = 2.0
    detector: DetectorKind = "power"


_GEOMETRY = Detector.model_fields.keys() & DetectorReadout.model_fields.keys()


class SpectrumRecipe(TaskRecipe):
    """A task that is read as a spectrum, at one detector."""

    layers: SpectrumLayers = SpectrumLayers()
    readout: Detector = Detector()

    def readout_for(self, class_names: Sequence[str]) -> DetectorReadout:
        given = self.readout
        frequencies_thz = np.linspace(given.lowest_thz, given.highest_thz, given.frequencies)
        return DetectorReadout(
            kind=self.kind,
            wavelengths_mm=tuple((LIGHT_MM_PER_PS / frequencies_thz).tolist()),
            **given.model_dump(include=_GEOMETRY),
        )

    def fields_a_step(self, stage: TaskStage) -> int:
        return self.readout.frequencies * super().fields_a_step(stage)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        given, layers = self.readout, self.layers
        shortest_mm = LIGHT_MM_PER_PS / given.highest_thz
        rules = {
            "readout.highest_thz must be more than readout.lowest_thz": (
                given.highest_thz > given.lowest_thz
            ),
            f"at readout.highest_thz, layers.pitch_mm may be at most {shortest_mm:.3g}": (
                layers.pitch_mm <= shortest_mm
            ),
            # The model's memory grows with the square of each of these widths in wavelengths.
            "the layers may be at most 150 of the shortest wavelength wide": (
                layers.pixels * layers.pitch_mm <= 150 * shortest_mm
            ),
            "the exit may be at most 16 of the shortest wavelength wide": (
                given.exit_mm <= 16 * shortest_mm
            ),
        }
        self.check_rules(shortest_mm, rules)
        names = ("entrance_mm", "exit_mm", "detector_mm")
        self.check_sizes(shortest_mm, {f"readout.{name}": getattr(given, name) for name in names})
        return self

    @classmethod
    def settings_of(cls, design: Design, trains_layers: bool) -> dict[str, Any]:
        readout = DetectorReadout.of(design)
        given = readout.model_dump(include=_GEOMETRY) | {
            "lowest_thz": round(float(readout.frequencies_thz.min()), 9),
            "highest_thz": round(float(readout.frequencies_thz.max()), 9),
            "frequencies": len(readout.wavelengths_mm),
        }
        own = {f"readout.{name}": value for name, value in given.items()}
        return super().settings_of(design, trains_layers) | own
