"""Class scores from a time-domain run, with errors from its repeats."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..signals.slab_model import LIGHT_MM_PER_PS
from ..signals.spectra import Floats, transform_at
from ..storage.designs import Design
from ..storage.spectral_readout import SpectralReadout
from ..storage.trace_runs import EMPTY_HOLDER, TraceRun, read_trace_run
from .trace_spectra import AveragedTrace, average_run

DECISIVE_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Errors are standard errors, and NaN with a single trace.

    Attributes:
        powers: At the readout's wavelengths, as a share of the open beam's.
        values: For each class. They add up to 1, unless they are differential.
        margin: The highest of them, less the second highest.
    """

    powers: Floats
    power_errors: Floats
    values: Floats
    errors: Floats
    margin: float
    margin_error: float

    @property
    def winner(self) -> int:
        return int(self.values.argmax())

    @property
    def decisive(self) -> bool:
        return self.margin > DECISIVE_ERRORS * self.margin_error


@dataclass(frozen=True, eq=False)
class ReferencedTrace:
    """A run and its reference, averaged, with the design that the run was taken through."""

    run: TraceRun
    design: Design
    readout: SpectralReadout
    sample: AveragedTrace
    reference: AveragedTrace

    def powers(self, frequency_thz: Floats) -> tuple[Floats, list[Floats]]:
        """Power over the open beam's; then the same with each repeat left out in turn, once for
        the run's repeats and once for the reference's."""
        own, own_left = _powers(self.sample, frequency_thz)
        theirs, theirs_left = _powers(self.reference, frequency_thz)
        holder: Floats | float = 1.0
        if self.run.reference and self.run.reference.kind == EMPTY_HOLDER:
            from ..models.spectral_response import predict_spectrum  # Loads torch.

            holder, _ = predict_spectrum(self.design, None, frequency_thz)
        return holder * own / theirs, [holder * own_left / theirs, holder * own / theirs_left]

    def scores(self) -> ClassScores:
        frequency_thz = LIGHT_MM_PER_PS / np.array(self.readout.wavelengths_mm)
        low_thz, high_thz = self.reference.quality.band_thz or (0.0, 0.0)
        high_thz = min(high_thz, self.run.run.header.plan["band_thz"])
        if not low_thz <= frequency_thz.min() <= frequency_thz.max() <= high_thz:
            raise ValueError(
                f"{self.design.name} needs {frequency_thz.min():.3f} to {frequency_thz.max():.3f} "
                f"THz, but {self.run.run.path.name} and its reference are good from {low_thz:.3f} "
                f"to {high_thz:.3f} THz. Measure again with a wider band or a better reference."
            )
        powers, left_out = self.powers(frequency_thz)
        values = normalised_scores(self.readout, powers)
        others = [normalised_scores(self.readout, rows) for rows in left_out]
        second, first = np.argsort(values)[-2:]
        return ClassScores(
            powers,
            _jackknife(left_out),
            values,
            _jackknife(others),
            margin=float(values[first] - values[second]),
            margin_error=float(_jackknife([rows[:, first] - rows[:, second] for rows in others])),
        )


def normalised_scores(readout: SpectralReadout, powers: Floats) -> Floats:
    scores = readout.class_scores(powers)
    if readout.encoding == "differential":
        return scores
    return np.asarray(scores / np.maximum(scores.sum(axis=-1, keepdims=True), 1e-300))


def _powers(trace: AveragedTrace, frequency_thz: Floats) -> tuple[Floats, Floats]:
    # Fields are averaged before they are squared, or noise would add to every score.
    average = trace.average
    fields = transform_at(average.time_ps, average.aligned, frequency_thz, trace.spectrum.window)
    left_out = (fields.sum(axis=0) - fields) * (1 / (len(fields) - 1 or np.nan))
    return np.abs(fields.mean(axis=0)) ** 2, np.abs(left_out) ** 2


def _jackknife(groups: list[Floats]) -> Floats:
    """The standard error, from estimates that each lack one repeat of an independent group."""
    return np.asarray(np.sqrt(sum((len(rows) - 1) * rows.var(axis=0) for rows in groups)))


def referenced_trace(
    path: str | Path, *, design: Design | None = None, reference: str | Path | None = None
) -> ReferencedTrace:
    """Read a classifier's run. A design or a reference that is given replaces the run's own."""
    run = read_trace_run(path, reference)
    design = design or run.run.header.subject.design
    if design is None:
        raise ValueError(f"{path} was taken with no design. Give one with --design.")
    if not isinstance(design.readout, SpectralReadout):
        raise ValueError(f"{design.name} is a camera, but {path} is a time trace.")
    sample, their_trace = average_run(run)
    if their_trace is None:
        raise ValueError(f"{path} has no reference. Give an open-beam run with --reference.")
    return ReferencedTrace(run, design, design.readout, sample, their_trace)


def class_powers(path: str | Path) -> Floats:
    """The power at each of the design's wavelengths, as a share of the open beam's."""
    return referenced_trace(path).scores().powers
