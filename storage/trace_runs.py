"""The datasets of a time-domain run. Delays count from the stage's home."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .run_layout import add_group, add_plot, allocate, attach_axes
from .runs import Run, open_run

TRACE_KIND = "trace"
OPEN_BEAM, EMPTY_HOLDER = "open beam", "empty holder"
BYTES_PER_SAMPLE = 16
BYTES_PER_DELAY = 8


@dataclass(frozen=True, eq=False)
class Readings:
    """One trace as the lock-in gave it: X + iY in volts rms, and the delay at each sample."""

    signal_v: NDArray[np.complex128]
    delay_ps: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Traces:
    """Finished traces on one grid of delays, as X + iY in ``[trace, delay]``."""

    delay_ps: NDArray[np.float64]
    signal_v: NDArray[np.complex128]
    gain_v_per_a: float


@dataclass(frozen=True, eq=False)
class Reference:
    """A copy of the run by which spectra are divided. ``kind`` says what was in its beam."""

    traces: Traces
    kind: str
    name: str
    started: datetime


@dataclass(frozen=True, eq=False)
class TraceRun:
    """A time-domain run.

    Attributes:
        numbers: Which of the planned traces the finished ones are.
        rising: For each of them, whether the delay grew while it was taken.
    """

    run: Run
    traces: Traces
    numbers: NDArray[np.intp]
    rising: NDArray[np.bool_]
    time_s: NDArray[np.float64]
    reference: Reference | None


def lay_out_traces(
    entry: h5py.Group,
    delay_ps: NDArray[np.float64],
    *,
    traces: int,
    samples: int,
    gain_v_per_a: float,
    reference: Reference | None,
) -> None:
    """Reserve ``data``, the traces on the grid, and ``readings``, with room for ``samples``."""
    data = add_plot(entry, "X", [("trace", np.arange(traces), ""), ("delay", delay_ps, "ps")])
    data.attrs["gain_v_per_a"] = gain_v_per_a
    readings = add_group(entry, "readings")
    for name in "XY":
        attach_axes(data, allocate(data, name, (traces, len(delay_ps)), "<f4", units="V"))
        allocate(readings, name, (traces, samples), "<f4", units="V")
    data["X"].attrs["interpretation"] = "spectrum"
    attach_axes(data, allocate(data, "time", (traces,), units="s"))
    for name in ("rising", "done"):
        attach_axes(data, allocate(data, name, (traces,), "u1"))
    allocate(readings, "delay", (traces, samples), units="ps")
    allocate(readings, "length", (traces,), "<i8")
    if reference:
        copy = add_group(entry, "reference")
        copy.attrs.update(
            kind=reference.kind,
            name=reference.name,
            start_time=reference.started.isoformat(),
            gain_v_per_a=reference.traces.gain_v_per_a,
        )
        copy.create_dataset("delay", data=reference.traces.delay_ps).attrs["units"] = "ps"
        signal_v = reference.traces.signal_v
        for name, values_v in (("X", signal_v.real), ("Y", signal_v.imag)):
            copy.create_dataset(name, data=values_v, dtype="<f4").attrs["units"] = "V"


def trace_datasets(
    readings: Readings, on_grid_v: NDArray[np.complex128], time_s: float
) -> Mapping[str, ArrayLike]:
    return {
        "data/X": on_grid_v.real,
        "data/Y": on_grid_v.imag,
        "data/time": time_s,
        "data/rising": readings.delay_ps[-1] > readings.delay_ps[0],
        "readings/X": readings.signal_v.real,
        "readings/Y": readings.signal_v.imag,
        "readings/delay": readings.delay_ps,
        "readings/length": len(readings.delay_ps),
    }


def read_trace_run(path: str | Path, other_reference: str | Path | None = None) -> TraceRun:
    """Read the finished traces, with the reference that the run holds unless another is named."""
    with open_run(path) as (run, entry):
        if run.header.kind != TRACE_KIND:
            raise ValueError(f"{path} is a {run.header.kind} run, not a time-domain one.")
        data, reference = entry["data"], None
        if other_reference:
            reference = read_reference(other_reference, simulated=run.simulated)
        elif copy := entry.get("reference"):
            started = datetime.fromisoformat(copy.attrs["start_time"])
            traces = _traces(copy, slice(None))
            reference = Reference(traces, copy.attrs["kind"], copy.attrs["name"], started)
        return TraceRun(
            run,
            _traces(data, run.done),
            numbers=np.flatnonzero(run.done),
            rising=data["rising"][()][run.done] == 1,
            time_s=data["time"][()][run.done],
            reference=reference,
        )


def read_reference(path: str | Path, *, simulated: bool) -> Reference:
    """Read a run as the reference of another, which is simulated or not."""
    found = read_trace_run(path)
    run, header = found.run, found.run.header
    design, specimen = header.subject.design, header.subject.specimen
    if specimen.name != "none" or (design and design.heights_mm.any()):
        held = f"the layers of {design.name}" if design else specimen.name
        raise ValueError(
            f"{path} was taken through {held}. A reference is a trace with no design and "
            "no object, or one taken with --empty-holder."
        )
    if run.status != "finished":
        raise ValueError(f"The reference {path} is not finished. Resume it first.")
    if run.simulated != simulated:
        raise ValueError(f"The reference {path} is of another bench: only one is simulated.")
    kind = EMPTY_HOLDER if design else OPEN_BEAM
    return Reference(found.traces, kind, run.path.name, header.started)


def _traces(group: h5py.Group, rows: Any) -> Traces:
    signal_v = group["X"][()][rows].astype(float) + 1j * group["Y"][()][rows]
    return Traces(group["delay"][()], signal_v, float(group.attrs["gain_v_per_a"]))


def read_readings(path: str | Path, number: int) -> Readings:
    """One finished trace, untouched."""
    with open_run(path) as (run, entry):
        if not run.done[number]:
            raise ValueError(f"Trace {number} of {path} has not been measured.")
        group = entry["readings"]
        x_v, y_v, delay_ps = (
            group[name][number, : group["length"][number]].astype(float)
            for name in ("X", "Y", "delay")
        )
        return Readings(x_v + 1j * y_v, delay_ps)
