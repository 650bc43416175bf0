"""STL files for the printer."""

from pathlib import Path

from ....workflows.command_lines import option_words, shell_line
from ....workflows.commands.export import Exported, export
from ...forms.fields import NumberField, Switch, WordsField
from ...forms.task import Task, TaskForm
from ...widgets.basic import Table
from ...widgets.layout import column, label
from ...widgets.wording import in_words
from .base import Context, Job


class Printing(Job):
    def __init__(self, context: Context) -> None:
        super().__init__("Nothing exported yet", "The layers, a holder and any stencils, in mm.")
        fields = {
            "objects": WordsField("Stencils", hint="such as: mnist:1 logo.png"),
            "step_mm": NumberField("Printer's step", "the design's", "mm"),
            "clearance_mm": NumberField("Clearance", "0.1", "mm"),
            "data": context.data_field("shipped digits"),
            "force": Switch("Even if it fails", "Export a thin design that would fail as printed."),
        }
        fields["force"].perishable = True
        stem = lambda options: f"{Path(options['design']).stem}-parts"  # noqa: E731
        self.form = TaskForm(
            context.scheduler,
            context.pool,
            "Export for printing",
            {"": fields},
            Task("Export", "Exporting", export, "", stem),
            lambda: {"design": context.design()},
        )
        self.parts, self.advice = (
            Table({"File": 26, "Size (mm)": 24}, "Flat back at (mm)"),
            label(wrap=True),
        )
        self.parts.setSelectionMode(Table.SelectionMode.NoSelection)
        self.lay_out(column(self.parts, self.advice, grow=self.parts), foot=self.command)

    def show_result(self, result: Exported) -> None:
        self.title.setText(f"{result.design.title}, in {result.folder.name}")
        figures = result.scores.figures.items() if result.scores else ()
        told = ", ".join(f"{in_words(name)} {value:.3g}" for name, value in figures)
        under = result.scores and f"Under {result.scores.optics} optics, on {result.scores.source}"
        self.subtitle.setText(f"{under}: {told}" if told else "")
        self.parts.set_rows(
            [(p.file, "{:g} × {:g} × {:g}".format(*p.size_mm), p.back_mm) for p in result.parts]
        )
        self.advice.setText(" ".join(result.advice))
        self.warnings.set(result.warnings)
        options = dict(self.asked)
        words = ["thzbench", "export", options.pop("design")]
        options["object"] = options.pop("objects", None)
        self.command.set(shell_line([*words, *option_words(options)]))
