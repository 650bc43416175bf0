"""How well `fit` finds what is wrong with simulated benches.

python benchmarks/fit.py misalignment [--benches 20]   offsets to 0.8 mm, gap errors to 1 mm
python benchmarks/fit.py mistakes                      each gross mistake, and a flawless bench
python benchmarks/fit.py retraining --first-seed 2     what a new last layer wins back
python benchmarks/fit.py spectra [--benches 5]         a tray of 50 digits on the other bench
python benchmarks/fit.py decoder                       what a new decoder wins back there
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from thzbench import workflows
from thzbench.storage.designs import load_design
from thzbench.storage.objects import load_specimen, shipped_digits
from thzbench.storage.tables import write_table

TWOS = [f"mnist:{index}" for index in np.flatnonzero(shipped_digits()[1] == 2)]
LATERAL = [f"layer{layer}.d{axis}_mm" for layer in (1, 2, 3) for axis in "xy"]
GAPS = [f"gap{gap}.dz_mm" for gap in (1, 2, 3, 4)]
RETRAINING = "stages=[{steps=400, learning_rate=0.15, erasure=0.3, sampling=2}]"
MISTAKES = {
    "mirror=x": "x axis is mirrored",
    "mirror=y": "y axis is mirrored",
    "mirror=diagonal": "axes are swapped",
    "layer2.turn=90": "Layer 2 is turned by 90°",
    "layer1.turn=180": "Layer 1 is turned by 180°",
    "layer3.flip=x": "Layer 3 is flipped in x",
    "order=1,3,2": "wrong order: 1, 3, 2",
}


def quiet():
    return workflows.Runner(tell=lambda _: None)


def scans(folder, design, sim, objects, fly=True):
    with workflows.connect("sim", sim=sim) as station:
        paths = [folder / f"{len(list(folder.iterdir()))}-{at}.h5" for at in range(len(objects))]
        for path, name in zip(paths, objects, strict=True):
            workflows.scan(station, path, design=design, object=name, fly=fly, runner=quiet())
    return paths


def seeded_truth(seed, offset_mm, gap_mm):
    random = np.random.default_rng([seed, 9])
    truth = {name: round(random.uniform(-offset_mm, offset_mm), 4) for name in LATERAL}
    truth |= {name: round(random.uniform(-gap_mm, gap_mm), 4) for name in GAPS}
    return truth, [f"seed={seed}", *(f"{name}={value}" for name, value in truth.items())]


def recover(seeds, limits_mm, measure):
    """Fit each seeded bench, and hold the estimates to its truth."""
    rows, cpu_s, explained = [], [], 0
    for seed in seeds:
        truth, sim = seeded_truth(seed, *limits_mm)
        runs = measure(seed, sim)
        started_s = time.process_time()
        found = workflows.fit(runs)
        cpu_s.append(time.process_time() - started_s)
        explained += found.explained
        estimates = [found.parameters.get(name) for name in truth]
        # A parameter without a number becomes NaN, and so counts as a miss.
        values, sigmas = np.array(
            [(e.value, e.sigma) if e else (None, None) for e in estimates], float
        ).T
        rows.append((np.abs(values - list(truth.values())), sigmas))
        line = {"seed": seed, "pcc": [found.pcc_before, found.pcc_after], "cpu_s": cpu_s[-1]}
        line |= {"error_mm": rows[-1][0].round(3).tolist(), "sigma_mm": sigmas.round(3).tolist()}
        print(json.dumps(line), flush=True)
    errors, sigmas = np.swapaxes(rows, 0, 1)
    lateral = slice(len(LATERAL))
    tolerances = [0.1] * len(LATERAL) + [0.2] * len(GAPS)
    return {
        "benches": len(rows),
        "explained": explained,
        "within_tolerance": int((errors <= tolerances).all(axis=1).sum()),
        "given_a_number": float(np.isfinite(sigmas).mean()),
        "within_two_sigma": float((errors <= 2 * sigmas).sum() / np.isfinite(sigmas).sum()),
        "median_lateral_error_mm": float(np.nanmedian(errors[:, lateral])),
        "median_lateral_sigma_mm": float(np.nanmedian(sigmas[:, lateral])),
        "median_cpu_s": float(np.median(cpu_s)),
        "longest_cpu_s": max(cpu_s),
    }


def misalignment(folder, options):
    seeds = range(options.first_seed, options.first_seed + (options.benches or 20))
    return recover(
        seeds, (0.8, 1.0), lambda _, sim: scans(folder, options.design, sim, TWOS[:4], fly=False)
    )


def tray(output, sim, first=0):
    """Five digits of each class through ``spectral-printed``, from the ``first`` of each on."""
    labels, table = shipped_digits()[1], output.with_suffix(".csv")
    places = [np.flatnonzero(labels == digit)[first : first + 5] for digit in range(10)]
    write_table(table, ["object"], [[f"mnist:{at}"] for at in np.ravel(places, "F")])
    workflows.batch(table, "sim", output, design="spectral-printed", sim=sim, runner=quiet())
    return output


def spectra(folder, options):
    seeds = range(options.first_seed, options.first_seed + (options.benches or 5))
    return recover(seeds, (0.4, 0.5), lambda seed, sim: tray(folder / str(seed), sim))


def decoder(folder, options):
    _, sim = seeded_truth(options.first_seed, 0.4, 0.5)
    built, retrained = folder / "as-built.h5", folder / "retrained.h5"
    workflows.fit(tray(folder / "fitted", sim), built)
    workflows.train("spectral-printed", retrained, start=built, only=["decoder"], data=options.data)
    unseen, keys = tray(folder / "unseen", sim, 5), ("feedback_accuracy", "network_accuracy")
    before, after = (workflows.compare(unseen, design=d).summary() for d in (None, retrained))
    changes = {key: [before[key], after[key]] for key in keys}
    return {"sim": sim, "accuracy": before["accuracy"], **changes}


def mistakes(folder, options):
    named = {}
    for seed, (option, words) in enumerate(MISTAKES.items()):
        runs = scans(folder, options.design, [f"seed={seed}", option], TWOS[:2])
        said = workflows.fit(runs).mistakes
        named[option] = len(said) == 1 and words in said[0]
        print(json.dumps({option: said}), flush=True)

    runs = scans(folder, options.design, [], TWOS[:2])
    with workflows.connect("sim") as station:
        # The operator is told one object, and mounts another.
        mount, other = station.simulation.mount, load_specimen(TWOS[5])
        station.simulation.mount = lambda design, said: mount(
            design, replace(said, picture=other.picture) if design else said
        )
        runs.append(folder / "wrong.h5")
        workflows.scan(station, runs[-1], design=options.design, object=TWOS[2], runner=quiet())
    said = workflows.fit(runs).mistakes
    named["wrong object"] = len(said) == 1 and f"looks like {TWOS[5]}" in said[0]

    flawless = workflows.fit(scans(folder, options.design, ["flaws=0"], TWOS[:4]))
    return {"named": named, "said_of_a_flawless_bench": flawless.mistakes + flawless.advice}


def retraining(folder, options):
    def mean_object_pcc(design, sim):
        runs = scans(folder, design, sim, TWOS[4:14])
        return float(np.mean([workflows.compare(run).summary()["object_pcc"] for run in runs]))

    _, sim = seeded_truth(options.first_seed, 0.8, 1.0)
    built, retrained = folder / "as-built.h5", folder / "retrained.h5"
    workflows.fit(scans(folder, options.design, sim, TWOS[:4]), built)
    started_s = time.process_time()
    workflows.train(
        options.design.name,
        retrained,
        start=built,
        only=["layer3"],
        data=options.data,
        settings=[RETRAINING],
    )
    cpu_s = time.process_time() - started_s
    flawless = mean_object_pcc(options.design, ["flaws=0"])
    misaligned, mended = (mean_object_pcc(design, sim) for design in (options.design, retrained))
    scores = {"flawless": flawless, "misaligned": misaligned, "retrained": mended}
    won_back = (mended - misaligned) / (flawless - misaligned)
    return {"sim": sim, **scores, "won_back": won_back, "training_cpu_s": cpu_s}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (misalignment, mistakes, retraining, spectra, decoder)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--design", default="camera-printed", type=load_design)
    parser.add_argument("--benches", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data", help="MNIST's folder; without it the files download.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(parts[arguments.part](Path(scratch), arguments), default=str))
