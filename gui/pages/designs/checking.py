"""A design's scores under each optics, full wave included, on the same few objects."""

from pathlib import Path

from ....workflows.commands.evaluate import Scores, check_optics
from ...forms.fields import NumberField
from ...forms.task import Task, TaskForm
from ...widgets.basic import Table
from ...widgets.wording import in_words
from .base import Context, Job

_HINT = "Thin, thick and then full wave, which takes minutes for each object."


class Checking(Job):
    def __init__(self, context: Context) -> None:
        super().__init__("Not checked yet", _HINT)
        each, fineness = (
            NumberField("Objects", "1", whole=True),
            NumberField("Fineness", "4", whole=True),
        )
        each.setToolTip("How many test pictures for each verdict: a class, or imaged and erased.")
        fineness.setToolTip("The solver's cells along a pixel's side.")
        fields = {"each": each, "fineness": fineness, "data": context.data_field("shipped digits")}
        self.form = TaskForm(
            context.scheduler,
            context.pool,
            "Check under full wave",
            {"": fields},
            Task(
                "Check", "Checking", check_optics, listeners={"on_scores": self._add}, brief=False
            ),
            lambda: {"design": context.design()},
        )
        self.found: dict[str, Scores] = {}
        self.table = Table({"Score": 28, "Thin": 12, "Thick": 12}, "Full wave")
        self.table.setSelectionMode(Table.SelectionMode.NoSelection)
        self.lay_out(self.table)

    def begin(self) -> None:
        self.found = {}
        self.title.setText(f"{Path(self.asked['design']).name} under each optics")
        self.subtitle.setText(_HINT)
        self.table.clear()

    def _add(self, scores: Scores) -> None:
        self.found[scores.optics] = scores
        self.subtitle.setText(f"Modelled, not measured · on {scores.source}")
        columns = [each.figures for each in self.found.values()]
        self.table.set_rows(
            [
                (in_words(name), *(f"{each[name]:.4g}" if name in each else "" for each in columns))
                for name in scores.figures
            ]
        )

    def show_result(self, result: object) -> None:
        """Each column was shown as it came."""
