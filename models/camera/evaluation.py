"""Scoring a camera from its printed heights, in float32 and with plain FFTs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...storage.datasets import Dataset
from ...storage.designs import Design
from ...storage.misalignment import AS_DESIGNED, Assembly
from ...storage.readouts.camera import CameraReadout
from ..evaluation import Evaluation, in_batches
from ..objects import rebin, resizing_weights
from ..optics.layers import check_sampling
from ..optics.system import LinearResponse, System
from ..optics.thick import Optics, chosen_optics
from ..training.loop import Progress, best_device
from .inputs import OutputPairing, compose, split_classes
from .leakage import leak_accuracy
from .losses import efficiency, leaked_pcc, pcc

_GALLERY = 10
_SAMPLES_A_CALL = 250_000
# A call slices thick layers anew, which costs as much as carrying a few fields through them.
_THICK_FIELDS_A_CALL, _MOST_SAMPLES_A_CALL = 8, 3_000_000
_SUPERPOSED_A_CALL = 100
_SUPERPOSED_SAMPLES = 2**27  # 1 GB.


@dataclass(frozen=True, eq=False)
class Example:
    """An item's intensity, the output as it lies on the detector, and that output decoded."""

    label: int
    shown: NDArray[np.float32]
    raw: NDArray[np.float32]
    decoded: NDArray[np.float32]
    pcc: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CameraEvaluation(Evaluation):
    """Per-item scores: ``pcc`` is plain for a target, and the leaked |PCC| for any other item."""

    merit_name = "binned PCC of targets less that of others"

    is_target: NDArray[np.bool_]
    pcc: NDArray[np.float32]
    binned_pcc: NDArray[np.float32]
    efficiency: NDArray[np.float32]
    leak: Mapping[str, float]
    examples: tuple[Example, ...]

    @property
    def scores(self) -> dict[str, float]:
        target, other = self.is_target, ~self.is_target
        return {
            "target_pcc": float(self.pcc[target].mean()),
            "other_pcc": float(self.pcc[other].mean()),
            "binned_target_pcc": float(self.binned_pcc[target].mean()),
            "binned_other_pcc": float(self.binned_pcc[other].mean()),
            "efficiency": float(self.efficiency[target].mean()),
            "other_efficiency": float(self.efficiency[other].mean()),
            **self.leak,
        }

    @property
    def merit(self) -> float:
        return self.scores["binned_target_pcc"] - self.scores["binned_other_pcc"]


@torch.no_grad()
def evaluate_camera(
    design: Design,
    test_set: Dataset,
    *,
    sampling: int = 2,
    optics: Optics = "thick",
    progress: Progress | None = None,
) -> CameraEvaluation:
    """Score every picture of the classes that the camera was trained on."""
    readout, pairing = CameraReadout.of(design), OutputPairing(design)
    data = test_set[np.sort(np.concatenate(split_classes(test_set, readout)))]
    is_target = np.isin(data.labels, readout.target_classes)
    # The gallery has the first targets, and the first picture of each other class.
    firsts = np.unique(data.labels, return_index=True)[1]
    gallery = [*np.flatnonzero(is_target)[:_GALLERY], *firsts[~is_target[firsts]][:_GALLERY]]
    examples: dict[int, Example] = {}
    scores, scans, done = [], [], 0
    optics = chosen_optics(optics, progress)
    for fields, outputs in _outputs(design, data, sampling, optics, AS_DESIGNED, progress):
        count = min(len(fields) * design.object_format.cells**2, len(data) - done)
        targets = torch.from_numpy(is_target[done : done + count])
        fine, binned = (
            [images[:count] for images in pairing.pairs(outputs, fields, binned=binned)]
            for binned in (False, True)
        )
        raw = pairing.items(outputs)[:count]
        plain, coarse = (torch.where(targets, pcc(*p), leaked_pcc(*p)) for p in (fine, binned))
        bright = efficiency(raw, pairing.passed(fields)[:count])
        scores.append(torch.stack([plain, coarse, bright]))
        # The leak is read from what a scan at half a feature's step would record.
        scans.append(rebin(raw[~targets], 2 * binned[0].shape[-1]))
        for item in (index - done for index in gallery if done <= index < done + count):
            shown, output, decoded = (kind[item].numpy().copy() for kind in (fine[1], raw, fine[0]))
            label = int(data.labels[done + item])
            examples[done + item] = Example(label, shown, output, decoded, float(plain[item]))
        done += count
    plain, coarse, bright = torch.cat(scores, dim=1)
    return CameraEvaluation(
        design=design,
        sampling=sampling,
        optics=str(optics),
        class_names=data.class_names,
        labels=data.labels,
        is_target=is_target,
        pcc=plain.numpy(),
        binned_pcc=coarse.numpy(),
        efficiency=bright.numpy(),
        leak=leak_accuracy(torch.cat(scans), data.labels[~is_target]),
        examples=tuple(examples[index] for index in gallery),
    )


def scores_on_bench(
    design: Design, test_set: Dataset, sampling: int, optics: Optics, assembly: Assembly, bench: int
) -> dict[str, float]:
    """Binned scores of a few pictures of each kind, which are the bench's own."""
    slow = design.heights_mm.size > 100_000 * design.object_format.cells**2
    count, random = 2 if slow else 8, np.random.default_rng(bench)
    pools = split_classes(test_set, CameraReadout.of(design))
    data = test_set[np.concatenate([random.choice(pool, count) for pool in pools])]
    batches = _outputs(design, data, sampling, optics, assembly, None)
    fields, outputs = map(torch.cat, zip(*batches, strict=True))
    seen, shown = OutputPairing(design).pairs(outputs, fields, binned=True)
    return {
        "binned_target_pcc": float(pcc(seen, shown)[:count].mean()),
        "binned_other_pcc": float(leaked_pcc(seen, shown)[count : 2 * count].mean()),
    }


def _outputs(
    design: Design,
    data: Dataset,
    sampling: int,
    optics: Optics,
    assembly: Assembly,
    progress: Progress | None,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of object fields, and their output intensities on the layers' pixels.

    Optics is linear in the object. So where a picture has fewer pixels than there are pictures,
    each pixel's light is propagated once, and an output is a weighted sum of those fields.
    """
    check_sampling(design, sampling)
    form, random = design.object_format, np.random.default_rng(0)
    pixels, cells = round(form.width_mm / design.pitch_mm), form.cells**2
    layer_samples = design.heights_mm[0].size * sampling**2
    batch = max(1, _SAMPLES_A_CALL // layer_samples)
    if optics == "thick":
        batch = max(batch, min(_THICK_FIELDS_A_CALL, _MOST_SAMPLES_A_CALL // layer_samples))
    system = System(
        design, sampling=sampling, assembly=assembly, output_mm=form.width_mm, optics=optics
    )
    # The solver works on the processor, and reports its own progress.
    device = best_device() if isinstance(optics, str) else torch.device("cpu")
    if not isinstance(optics, str):
        batch, progress = max(batch, torch.get_num_threads()), None
    elif device.type == "cuda":
        batch *= 32
    system.to(device)
    side, samples = data.pictures.shape[-1], system.spans[-1].far[0]
    enlarged = form.threshold is None and side < form.features
    profiles = resizing_weights(side, form.features).T if enlarged else torch.eye(form.features)
    sources, response = len(profiles) ** 2, None
    fits = sources * samples**2 <= _SUPERPOSED_SAMPLES
    if form.item_features is None and not form.phase_rad and sources < len(data) and fits:
        system.expect(sources)
        response = LinearResponse(torch.empty(sources, 1, 2, samples**2, device=device))
        rows, columns = torch.unravel_index(torch.arange(sources), [len(profiles)] * 2)
        for some in in_batches(sources, batch, "Propagating", progress):
            light = system(
                (profiles[rows[some], :, None] * profiles[columns[some], None]).to(device)
            )
            response.matrix[some, 0] = torch.view_as_real(light).flatten(1, 2).mT
        batch = _SUPERPOSED_A_CALL
    else:
        system.expect(-(-len(data) // cells))
    # The last multiplexed field is filled up from the start of the set.
    order = np.arange(len(data) + -len(data) % cells) % len(data)
    for some in in_batches(len(order), batch * cells, "Scoring", progress):
        pictures = torch.from_numpy(data.pictures[order[some]]) / 255
        fields = compose(pictures, form, random)
        if response is None:
            outputs = system.intensity(fields.to(device))
        else:
            outputs = response.intensities(pictures if enlarged else fields)
        yield fields, rebin(outputs.view(-1, samples, samples), pixels).cpu()
