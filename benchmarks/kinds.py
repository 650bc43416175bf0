"""The figures of `regions-10`: full wave against thick, and a tray of fly scans.

python benchmarks/kinds.py [DESIGN]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import thzbench
from thzbench.models.regions.network import RegionsNetwork
from thzbench.storage.designs import load_design
from thzbench.storage.objects import shipped_test_set

design = load_design(sys.argv[1] if sys.argv[1:] else "regions-10")
digits = shipped_test_set()

firsts = [f"mnist:{index}" for index in np.unique(digits.labels, return_index=True)[1]]
with TemporaryDirectory() as folder:
    tray = Path(folder) / "tray"
    thzbench.batch(firsts, "sim", tray, design=design, fly=True)
    found = thzbench.compare(tray).summary()
print(f"Fly scans of {', '.join(firsts)}:")
print(f"  accuracy {found['accuracy']:.0%}, agreement with the model {found['agreement']:.0%}")
print(f"  least PCC with the model {min(row['pcc'] for row in found['objects']):.3f}", flush=True)

twenty = digits[:20]
thick, solved = (RegionsNetwork.evaluate(design, twenty, optics=o) for o in ("thick", "maxwell"))
print(f"The first 20 test digits: the same class on {(thick.predicted == solved.predicted).sum()}")
print(f"  thick {thick.scores}\n  full wave {solved.scores}")
