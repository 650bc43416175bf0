"""A classifier corrected by the full-wave solver."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from small_designs import DIGITS, classifier, rough_mm
from thzbench.models import FullWave, System, propagate
from thzbench.models.classifier.detector import with_correction
from thzbench.models.objects import object_features
from thzbench.models.spectral_response import class_frequencies_thz, predict_spectrum
from thzbench.storage.designs import load_design, save_design
from thzbench.storage.materials import Material
from thzbench.storage.misalignment import Assembly

PLAIN, PICTURE, SOLVER = classifier(rough_mm(1, 12, 12)), DIGITS.pictures[1] / 255, FullWave(3)


@pytest.fixture(scope="module")
def corrected():
    return with_correction(PLAIN, SOLVER, modes=4)


def powers(design, **options):
    return predict_spectrum(design, PICTURE, class_frequencies_thz(design), **options)[0]


@torch.no_grad()
def test_the_corrected_model_gives_what_the_solver_finds_going_forward(corrected):
    fields = System(PLAIN, optics=SOLVER)(torch.tensor(object_features(PLAIN, PICTURE)))
    slab = {"pitch_mm": 0.25, "distance_mm": 5}
    solved = [
        float(propagate(field, wavelength_mm=mm / 3.4, **slab).abs().square().mean())
        for field, mm in zip(fields, (1.2, 1.45), strict=True)
    ]
    assert powers(corrected) == pytest.approx(solved, rel=0.03)
    assert powers(PLAIN) != pytest.approx(solved, rel=0.06)


def test_the_file_carries_it_and_thin_optics_ignore_it(corrected, tmp_path):
    save_design(corrected, tmp_path / "design.h5")
    read = load_design(tmp_path / "design.h5")
    assert (read.best_optics, PLAIN.best_optics) == ("maxwell", "thick")
    assert np.array_equal(powers(read), powers(corrected))
    assert np.array_equal(powers(read, optics="thin"), powers(PLAIN, optics="thin"))


def test_it_holds_on_a_bench_that_is_slightly_off(corrected):
    bench = Assembly(((0.01, 0.0),), (0.02, -0.01), height_scale=1.001)
    assert powers(corrected, assembly=bench) == pytest.approx(powers(corrected), rel=0.02)
    fitted = replace(corrected, assembly=bench, name="fitted")
    assert powers(fitted) == pytest.approx(powers(corrected, assembly=bench))


@pytest.mark.parametrize(
    "change",
    [
        {"heights_mm": PLAIN.heights_mm + 0.025 * np.eye(12, dtype=np.float32)},
        {"material": Material.constant("resin", n=1.71, kappa=0.03)},
        {"gaps_mm": (6.0, 7.0)},
        {"polarisation": "y"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_it_is_dropped_with_what_it_was_solved_for(corrected, change):
    changed = replace(corrected, **change)
    assert (changed.correction, changed.best_optics) == (None, "thick")
    assert np.array_equal(powers(changed), powers(replace(PLAIN, **change)))


def test_the_solver_runs_only_for_what_the_design_has_not_solved(corrected):
    def interrupt(*progress):
        raise InterruptedError

    solved = with_correction(PLAIN, FullWave())
    assert np.array_equal(powers(solved, optics=FullWave(4, interrupt)), powers(solved))
    for design, fineness, assembly in (
        (PLAIN, 4, Assembly()),
        (solved, 5, Assembly()),
        (solved, 4, Assembly(((0.1, 0.0),))),
        (corrected, 4, Assembly()),  # It has too few modes.
    ):
        with pytest.raises(InterruptedError):
            powers(design, optics=FullWave(fineness, interrupt), assembly=assembly)
