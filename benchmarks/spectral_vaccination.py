"""``spectral-vaccinated`` against its unvaccinated twin, for each detector size (Li, Fig. S15).

It trains the six designs into FOLDER, unless they are there, and prints the classification
network's accuracy on the test digits, as a mean over random benches.

    python benchmarks/spectral_vaccination.py MNIST FOLDER [STEPS]
"""

import sys
from pathlib import Path

from thzbench.models.spectral_evaluation import evaluate_classifier, misaligned_accuracy
from thzbench.storage.datasets import load_dataset
from thzbench.storage.designs import load_design
from thzbench.workflows import train

# A wider detector has more modes to send back.
MODES = {2: 5, 4: 10, 8: 24}
RANGES_MM = (0.25, 0.5)
MOVED = {"layer 2": [2], "all": [1, 2, 3]}


def main(data: str, folder: str, steps: str = "200") -> None:
    test_set = load_dataset("mnist", "test", data)
    cases = [f"{name} ±{range_mm}" for name in MOVED for range_mm in RANGES_MM]
    print("detector", "trained for", "aligned", *cases, "CPU", sep=" | ")
    for detector_mm, modes in MODES.items():
        for lateral_mm in (0.0, 0.25):
            path = Path(folder, f"detector-{detector_mm}-lateral-{lateral_mm}.h5")
            settings = [
                f"readout.detector_mm={detector_mm}",
                f"vaccination.lateral_mm={lateral_mm}",
                f"stages.1.modes={modes}",
                f"stages.1.steps={steps}",
            ]
            if not path.exists():
                train("spectral-vaccinated", path, data=data, settings=settings)
            design = load_design(path)
            evaluation = evaluate_classifier(design, test_set)
            scores = [evaluation.summary()["network_accuracy"]]
            for layers in MOVED.values():
                tables = misaligned_accuracy(design, evaluation, RANGES_MM, layers=layers)
                scores += tables["network_accuracy"].mean(1).tolist()
            cells = [f"{100 * score:.1f}" for score in scores]
            time = f"{design.scores['training_cpu_s']:.0f} s"
            print(f"{detector_mm} mm", f"±{lateral_mm} mm", *cells, time, sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
