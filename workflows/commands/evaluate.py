"""Scoring a design on its test set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import UserError
from ...storage.datasets import NO_DATA, Dataset, DatasetName, holds_class_folders, load_dataset
from ...storage.designs import Design, load_design, shipped_designs, stored_settings
from ...storage.objects import shipped_test_set, takes_objects
from ...storage.optics import optics_name
from ..names import Progress, checked_design

if TYPE_CHECKING:
    from ...analysis.reports.evaluations import Tolerances
    from ...models.evaluation import Evaluation
    from ...models.network import AnyNetwork


@dataclass(frozen=True)
class Scores:
    """What a design should do once printed.

    Attributes:
        source: The pictures that the ``figures`` are from.
    """

    optics: str
    source: str
    figures: Mapping[str, float]


def evaluate(
    design: str | Path | Design,
    *,
    data: str | Path | None = None,
    optics: str = "thick",
    fineness: int | None = None,
    sampling: int = 2,
    limit: int | None = None,
    each: int | None = None,
    report: str | Path | None = None,
    against: str | Path | Design | Sequence[str | Path | Design] = (),
    recipe: str | Path | None = None,
    progress: Progress | None = None,
) -> "Evaluation":
    """Score a design on the test set of the data that it was trained on.

    Args:
        optics: ``thick``, ``thin`` or ``maxwell``.
        fineness: Under ``maxwell``, the solver's cells along a pixel's side. The default is 4.
        sampling: Samples along each side of a printed pixel.
        limit: Score only this many of the first test pictures.
        each: Score only the first so many for each verdict: of a camera's targets and of its
            other pictures, or of each of a classifier's classes.
        report: A page (.html) of galleries and curves, or those alone (.png, .pdf or .svg).
        against: Designs to draw beside this one under misalignment. The default is a shipped one
            with the same layers that is vaccinated if this one is not, or the other way round.
        recipe: For a kind of your own, the recipe file that names its code. The design names it
            too, but a design never runs code.
    """
    design, optics = checked_design(design), optics_name(optics)
    if not 1 <= sampling <= 8 or any(count is not None and count < 1 for count in (limit, each)):
        raise UserError("`sampling` must be from 1 to 8, and `limit` and `each` at least 1.")
    if fineness is not None and optics != "maxwell":
        raise UserError("`fineness` is that of the solver's grid. Give `optics` maxwell too.")
    if report:
        from ...analysis.reports.page import check_report_path

        check_report_path(Path(report))
    against = [against] if isinstance(against, str | Path | Design) else against
    others = [checked_design(other) for other in against]
    if others and not (report and all(d.readout.kind == design.readout.kind for d in others)):
        raise UserError(f"`against` needs `report`, and another {design.readout.kind}.")
    if others and optics == "maxwell":
        raise UserError("The solver is too slow for the curves of `against`. Use thick `optics`.")

    from ...models.optics.thick import FullWave

    network, solver = scoring_network(design, recipe), None
    if (data or limit or each) and not _shown_objects(network, design):
        raise UserError(f"{design.name} takes no objects. Leave out `data`, `limit` and `each`.")
    if optics == "maxwell":
        solver = FullWave(FullWave.fineness if fineness is None else fineness, progress)
    test_set = _test_set(network, design, data)[:limit]
    if each:
        test_set = _first_of_each(network, design, test_set, each)
    evaluation = network.evaluate(
        design, test_set, sampling=sampling, optics=solver or optics, progress=progress
    )
    evaluation = replace(evaluation, fineness=solver.fineness if solver else None)
    if not report:
        return evaluation

    from ...analysis.reports.evaluations import write_evaluation_report

    drawn = [design, *(others or _counterparts(design))]
    tolerances = [] if solver else _tolerances(network, drawn, test_set, sampling, optics, progress)
    write_evaluation_report(evaluation, tolerances, Path(report))
    return replace(evaluation, report=Path(report))


def check_optics(
    design: str | Path | Design,
    *,
    data: str | Path | None = None,
    each: int = 1,
    fineness: int | None = None,
    progress: Progress | None = None,
    on_scores: Callable[[Scores], None] = lambda scores: None,
) -> list[Scores]:
    """Score the same few objects under thin, thick and full-wave optics, as ``evaluate`` would.

    Args:
        on_scores: Gets each result as it comes, since the last takes minutes.
    """
    from ...models.optics.thick import FullWave

    design, found = checked_design(design), []
    if each < 1:
        raise UserError("`each` must be at least 1.")
    network = scoring_network(design, None)
    solver = FullWave(FullWave.fineness if fineness is None else fineness, progress)
    tried, source = few_objects(network, design, data, each)
    for optics in ("thin", "thick", solver):
        scores = network.evaluate(design, tried, optics=optics, progress=progress).scores
        found.append(Scores(str(optics), source, scores))
        on_scores(found[-1])
    return found


def scoring_network(design: Design, recipe: str | Path | None) -> "type[AnyNetwork]":
    from ...models.registry import scorer_of
    from ...models.training.recipes import own_network, read_recipe

    kind = design.readout.kind
    if recipe is not None:
        trained_as = stored_settings(design).get("kind", kind)
        if read_recipe(recipe)[0].get("kind") != trained_as:
            raise UserError(f"{design.name} is of the kind {trained_as}, and {recipe} is not.")
        if own := own_network(recipe):
            return own
    network = scorer_of(design)
    if network is None:
        raise UserError(
            f"{design.name} is {design.readout.noun}, which only that kind's own code can score. "
            "A design never runs code, so give its recipe file with `recipe`."
        )
    return network


def few_objects(
    network: "type[AnyNetwork]", design: Design, data: str | Path | None, each: int
) -> tuple[Dataset, str]:
    """So many test pictures for each verdict, and what to call them. MNIST needs no download."""
    if not _shown_objects(network, design):
        return NO_DATA, "its target"
    if data is None and _dataset_name(design, data) == "mnist":
        test_set = shipped_test_set()
    else:
        test_set = _test_set(network, design, data)
    tried = _first_of_each(network, design, test_set, each)
    return tried, f"{len(tried)} test pictures"


def _shown_objects(network: "type[AnyNetwork]", design: Design) -> bool:
    return network.recipe_type.takes_objects and takes_objects(design)


def _dataset_name(design: Design, folder: str | Path | None) -> DatasetName:
    unnamed: DatasetName = "pictures" if folder and holds_class_folders(folder) else "mnist"
    name: DatasetName = stored_settings(design).get("dataset", unnamed)
    return name


def _test_set(network: "type[AnyNetwork]", design: Design, folder: str | Path | None) -> Dataset:
    if not _shown_objects(network, design):
        return NO_DATA
    if not network.knows_task and folder is None:
        return shipped_test_set()
    side = max(28, design.object_format.item_features or design.object_format.features)
    return load_dataset(_dataset_name(design, folder), "test", folder, side=side)


def _first_of_each(
    network: "type[AnyNetwork]", design: Design, test_set: Dataset, count: int
) -> Dataset:
    """The first pictures for each verdict that they should get."""
    test_set = network.known(design, test_set)
    verdicts = np.array([network.expected(design, label) for label in test_set.labels])
    firsts = [np.flatnonzero(verdicts == verdict)[:count] for verdict in set(verdicts)]
    return test_set[np.sort(np.concatenate(firsts))]


def _tolerances(
    network: "type[AnyNetwork]",
    drawn: Sequence[Design],
    test_set: Dataset,
    sampling: int,
    optics: str,
    progress: Progress | None,
) -> "Tolerances":
    from ...models.evaluation import Curves, tolerance_curves

    titles = network.sweeps(drawn[0])
    play_mm = max(max(sweep.ranges_mm) for sweep in titles)
    panels: list[dict[str, Curves]] = [{} for _ in titles]
    for design in drawn:
        state = "vaccinated" if _vaccinated(design) else "not vaccinated"
        scorer = network.scorer(design, test_set, sampling=sampling, optics=optics, play_mm=play_mm)
        for panel, sweep in zip(panels, network.sweeps(design), strict=True):
            curves = tolerance_curves(design, scorer, sweep, progress=progress)
            panel[f"{design.name} {design.fingerprint} ({state})"] = curves
    return list(zip(titles, panels, strict=True))


def _vaccinated(design: Design) -> bool:
    return any(stored_settings(design).get("vaccination", {}).values())


def _counterparts(design: Design) -> list[Design]:
    def setting(other: Design) -> tuple[object, ...]:
        return other.heights_mm.shape, other.readout, stored_settings(other).get("dataset")

    shipped = map(load_design, shipped_designs().values())
    alike = (other for other in shipped if setting(other) == setting(design))
    return [other for other in alike if _vaccinated(other) != _vaccinated(design)][:1]
