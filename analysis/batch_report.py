"""The report's section on a batch: both confusion matrices, and a line for each object."""

from matplotlib.figure import Figure

from ..storage.camera_readout import CameraReadout
from ..storage.runs import read_run
from .batch_comparison import CAMERA_CLASSES, IMAGED_PCC, BatchComparison, Verdict
from .confusion import draw_confusion
from .page import Page
from .raster_comparison import RasterComparison
from .raster_report import add_raster_comparison
from .run_report import SIMULATED
from .trace_report import add_trace_comparison

MOST_OBJECTS_DRAWN = 10


def add_batch_comparison(
    page: Page, comparison: BatchComparison, *, drawn: int = MOST_OBJECTS_DRAWN
) -> None:
    summary, readout = comparison.summary(), comparison.design.readout
    if summary["simulated"]:
        page.notice(SIMULATED)
    for row in comparison.verdicts:
        for warning in read_run(comparison.batch.run_path(row)).summary()["warnings"]:
            page.notice(f"Row {row + 1}: {warning}")
    labels = {
        "agreement": "agreement with the model",
        "accuracy": "measured accuracy",
        "model_accuracy": "the model's accuracy",
    }
    page.scores(
        [
            (label, f"{summary[key]:.0%}")
            for key, label in labels.items()
            if summary[key] is not None
        ]
        + [("objects measured", f"{summary['objects_compared']} of {summary['objects_planned']}")]
    )
    if isinstance(readout, CameraReadout):
        names: tuple[str, ...] = CAMERA_CLASSES
        page.paragraph(f"An object counts as imaged when the PCC with it is above {IMAGED_PCC}.")
    else:
        names = tuple(str(number) for number in range(readout.classes))
    page.figure(_confusion_figure(comparison, names), "confusion matrices")
    _add_table(page, comparison, names)
    # Disagreements first, since they are what the reader came to look into.
    rows = sorted(comparison.verdicts.items(), key=lambda item: _agrees(item[1]))
    for row, verdict in sorted(rows[:drawn], key=lambda item: item[0]):
        page.heading(f"Row {row + 1}: {verdict.specimen.name}", 3)
        if isinstance(verdict.comparison, RasterComparison):
            add_raster_comparison(page, verdict.comparison)
        else:
            add_trace_comparison(page, verdict.comparison)


def _agrees(verdict: Verdict) -> bool:
    return verdict.measured_class == verdict.model_class


def _confusion_figure(comparison: BatchComparison, names: tuple[str, ...]) -> Figure:
    # Without labels, the model's class is all there is to hold the measurement to.
    panels = [("true", "model"), ("true", "measured")] if comparison.pairs("true", "model") else []
    panels.append(("model", "measured"))
    figure = Figure(figsize=(3.8 * len(panels), 3.8), layout="constrained")
    for axes, (rows, columns) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        pairs = [pair for pair in comparison.pairs(rows, columns) if max(pair) < len(names)]
        title = f"{columns.capitalize()} against {'label' if rows == 'true' else rows}"
        draw_confusion(axes, [p[0] for p in pairs], [p[1] for p in pairs], len(names), title)
        axes.set(xticklabels=names, yticklabels=names)
        axes.set(ylabel=f"{rows} class", xlabel=f"{columns} class")
    return figure


def _add_table(page: Page, comparison: BatchComparison, names: tuple[str, ...]) -> None:
    def named(number: int | None) -> str:
        return "" if number is None else names[number] if number < len(names) else str(number)

    scores = {row: verdict.comparison.summary() for row, verdict in comparison.verdicts.items()}
    first = next(iter(scores.values()))
    extras = [
        key for key in ("pcc", "nmse", "object_pcc", "margin", "feedback_class") if key in first
    ]
    lines = []
    for row, specimen in enumerate(comparison.batch.specimens):
        line: list[object] = [
            row + 1,
            specimen.name,
            "" if specimen.label is None else specimen.label,
        ]
        if verdict := comparison.verdicts.get(row):
            line += [named(verdict.model_class), named(verdict.measured_class)]
            line += ["yes" if _agrees(verdict) else "NO"]
            values = (scores[row].get(key) for key in extras)
            line += [f"{v:.3g}" if isinstance(v, float) else "" if v is None else v for v in values]
        else:
            line += ["", comparison.batch.status(row)]
        lines.append(line)
    header = ["row", "object", "label", "model", "measured", "agree"]
    page.table(header + [key.replace("_", " ") for key in extras], lines)
