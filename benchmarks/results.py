"""Score the shipped designs, and write the two results pages of docs/reference.

Scores are kept in results.json under the design's fingerprint and the command, so only what has
changed is measured again. With names, no other design is.

    python benchmarks/results.py MNIST FASHION_MNIST [NAME...]
"""

import json
import sys
import time
from pathlib import Path

from thzbench.storage.designs import load_design, shipped_designs, stored_settings
from thzbench.workflows import evaluate

KEPT = Path(__file__).with_suffix(".json")
DOCS = Path(__file__).parents[1] / "docs" / "reference"

# Li et al., Table 1, in %: accuracy, efficiency, and the best accuracy after feedback.
PAPER = {
    "spectral-printed": (95.05, 0.048, 95.37),
    "spectral-efficient": (84.02, 0.966, 91.29),
    "spectral-balanced": (93.28, 0.125, 94.27),
    "spectral-10": (96.07, 0.006, 96.30),
    "spectral-differential": (96.82, 0.004, 96.81),
}

PAGE = """# The {kind}s' results

<!-- Written by benchmarks/results.py. Edit that, and not this page. -->

{introduction}

{table}

Each row is `thzbench evaluate NAME --optics OPTICS`, with the options shown. Each design is from
one seed of `thzbench train NAME -o FILE`. Times are CPU time on one core of an AMD EPYC,
{processor}.
"""
PROCESSOR = {
    "camera": "a Zen 3 for `camera-3` and `camera-permutation`, and a Zen 5 for the rest",
    "classifier": "a Zen 5",
}
CAMERAS = """These are modelled through thick layers on the test split, and nothing has been
printed. [The cameras](../explanations/cameras.md) explains the scores. Bai et al.'s own figures
were not to be had, so none stands beside ours."""
CLASSIFIERS = """These are modelled on MNIST's 10,000 test digits, in %, and nothing has been
printed. The standard error of an accuracy near 95 % is 0.2 points. Li et al.'s figures, in
brackets, are for thin masks. [The classifiers](../explanations/classifiers.md) says how the
systems differ. Each design holds the solver's solution for its final heights, so only another
`--fineness` solves again."""


def trials(design):
    """The options of each evaluation. The designs that are meant for printing get more."""
    if design.name == "spectral-printed":
        return [{"optics": "maxwell"}, {"optics": "maxwell", "fineness": 5}]
    if design.name == "camera-printed":
        few = [{"optics": optics, "each": 12} for optics in ("thick", "maxwell")]
        return [{"optics": "thick"}, *few]
    if design.readout.kind == "classifier":
        return [{"optics": "maxwell"}]
    return [{"optics": "thick", "each": 200}]


def camera_cells(name, scores):
    pccs = ("binned_target_pcc", "binned_other_pcc", "target_pcc", "other_pcc")
    return {
        **{key.replace("_", " ").removesuffix(" pcc"): f"{scores[key]:.3f}" for key in pccs},
        "efficiency": f"{100 * scores['efficiency']:.2g} %",
        "objects": f"{scores['objects']:,}",
    }


def classifier_cells(name, scores):
    accuracy, efficiency, feedback = PAPER[name]
    return {
        "accuracy": f"{100 * scores['accuracy']:.2f} ({accuracy:.2f})",
        "efficiency": f"{100 * scores['efficiency']:.3g} ({efficiency})",
        "after feedback": f"{100 * scores['feedback_accuracy']:.2f} ({feedback:.2f})",
        "network": f"{100 * scores['network_accuracy']:.2f}",
    }


def key_of(design, options):
    return " ".join([design.title, *(f"--{name} {value}" for name, value in options.items())])


def table(designs, kept, cells):
    rows = []
    for design in designs:
        trained = f"{design.scores['training_cpu_s'] / 60:.0f} min"
        for options in trials(design):
            if scores := kept.get(key_of(design, options)):
                more = [f"`--{name} {value}`" for name, value in list(options.items())[1:]]
                rows.append(
                    {
                        "design": f"`{design.name}` {design.fingerprint}",
                        "optics": " ".join([options["optics"], *more]),
                        **cells(design.name, scores),
                        "training": trained,
                        "scoring": f"{scores['cpu_s']:.0f} s",
                    }
                )
    lines = [map(str.capitalize, rows[0]), ["---"] * len(rows[0]), *map(dict.values, rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(mnist, fashion, *names):
    designs = [load_design(name) for name in shipped_designs()]
    designs = [each for each in designs if each.readout.kind in ("camera", "classifier")]
    wanted = {
        key_of(each, options): (each, options) for each in designs for options in trials(each)
    }
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    kept = {key: scores for key, scores in kept.items() if key in wanted}
    for key, (design, options) in wanted.items():
        if key not in kept and (design.name in names or not names):
            data = mnist if stored_settings(design)["dataset"] == "mnist" else fashion
            start_s = time.process_time()
            evaluation = evaluate(design, data=data, **options)
            cost = {"objects": len(evaluation.labels), "cpu_s": time.process_time() - start_s}
            kept[key] = {k: round(v, 6) for k, v in {**evaluation.scores, **cost}.items()}
            KEPT.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")
            print(key, kept[key], flush=True)
    for kind, introduction, cells in (
        ("camera", CAMERAS, camera_cells),
        ("classifier", CLASSIFIERS, classifier_cells),
    ):
        own = [design for design in designs if design.readout.kind == kind]
        page = PAGE.format(
            kind=kind,
            introduction=introduction,
            table=table(own, kept, cells),
            processor=PROCESSOR[kind],
        )
        (DOCS / f"{kind}-results.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
