"""A batch against the model: who called which object what."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..storage.batches import Batch
from ..storage.calibrations import Calibration
from ..storage.camera_readout import CameraReadout
from ..storage.designs import Design, class_names
from ..storage.objects import Specimen
from ..storage.raster_runs import read_raster
from .raster_comparison import RasterComparison, compare_map
from .raster_maps import measured_map
from .trace_comparison import TraceComparison, compare_trace

# A camera has two verdicts. The threshold lies midway between the scores of the two kinds.
CAMERA_CLASSES = ("erased", "imaged")
IMAGED_PCC = 0.55


@dataclass(frozen=True, eq=False)
class Verdict:
    """One object's class by its label, the measurement, the model and the back ends, if known."""

    specimen: Specimen
    true_class: int | None
    measured_class: int | None
    model_class: int | None
    comparison: RasterComparison | TraceComparison
    feedback_class: int | None = None
    network_class: int | None = None


def verdict_names(design: Design) -> tuple[str, ...]:
    return CAMERA_CLASSES if isinstance(design.readout, CameraReadout) else class_names(design)


def judge(
    path: Path, design: Design, specimen: Specimen, calibration: Calibration | None = None
) -> Verdict:
    """Compare one finished run of a batch."""
    if not isinstance(design.readout, CameraReadout):
        trace = compare_trace(path, design=design, specimen=specimen)
        optical = (specimen.label, trace.measured_class, trace.model_class)
        return Verdict(specimen, *optical, trace, trace.feedback_class, trace.network_class)
    raster = compare_map(measured_map(read_raster(path), calibration), design, specimen)
    scores = raster.summary()
    measured, model = (
        None if scores[key] is None else int(scores[key] > IMAGED_PCC)
        for key in ("object_pcc", "model_object_pcc")
    )
    true = None if specimen.label is None else int(specimen.label in design.readout.target_classes)
    return Verdict(specimen, true, measured, model, raster)


@dataclass(frozen=True, eq=False)
class BatchComparison:
    """``verdicts`` holds the finished rows, by their number from 0."""

    batch: Batch
    design: Design
    verdicts: dict[int, Verdict]

    def pairs(self, first: str, second: str) -> list[tuple[int, int]]:
        """Two of a ``Verdict``'s classes, such as ``true``, for the objects that have both."""
        pairs = [
            (getattr(verdict, f"{first}_class"), getattr(verdict, f"{second}_class"))
            for verdict in self.verdicts.values()
        ]
        return [pair for pair in pairs if None not in pair]

    def _matching(self, first: str, second: str) -> float | None:
        matches = [one == other for one, other in self.pairs(first, second)]
        return float(np.mean(matches)) if matches else None

    def summary(self) -> dict[str, Any]:
        return {
            "agreement": self._matching("model", "measured"),
            "accuracy": self._matching("true", "measured"),
            "model_accuracy": self._matching("true", "model"),
            "feedback_accuracy": self._matching("true", "feedback"),
            "network_accuracy": self._matching("true", "network"),
            "objects_compared": len(self.verdicts),
            "objects_planned": len(self.batch.specimens),
            "simulated": self.batch.simulation is not None,
            "objects": [
                {"row": row + 1, "object": verdict.specimen.name, "label": verdict.specimen.label}
                | verdict.comparison.summary()
                for row, verdict in self.verdicts.items()
            ],
        }


def compare_batch(
    batch: Batch,
    design: Design,
    calibration: Calibration | None,
    progress: Callable[[str, int, int], None],
) -> BatchComparison:
    finished = [row for row in range(len(batch.specimens)) if batch.status(row) == "finished"]
    if not finished:
        raise ValueError(f"{batch.folder} has no finished run yet.")
    verdicts = {}
    for row in finished:
        verdicts[row] = judge(batch.run_path(row), design, batch.specimens[row], calibration)
        progress("Comparing", len(verdicts), len(finished))
    return BatchComparison(batch, design, verdicts)
