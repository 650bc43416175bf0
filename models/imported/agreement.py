"""How far the same layers differ as thin masks and as printed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from ...storage.datasets import NO_DATA, Dataset
from ...storage.designs import Design
from ...storage.objects import shipped_test_set, takes_objects
from .expectation import brightness, correlation
from .mending import mender_of

_TRIED = 8


def tried_objects(design: Design) -> Dataset:
    """The first shipped digits, or none for a design that works in the bare beam."""
    return shipped_test_set()[:_TRIED] if takes_objects(design) else NO_DATA


def tried_on(design: Design) -> str:
    return f"{_TRIED} test digits" if takes_objects(design) else "the bare beam"


def _seen(design: Design, optics: str) -> tuple[NDArray[np.float32] | None, NDArray[np.float32]]:
    found = mender_of(design).evaluate(design, tried_objects(design), optics=optics)
    return found.objects, found.outputs


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """What the readout sees of the ``objects``, or of the bare beam, under either optics."""

    objects: NDArray[np.float32] | None
    thin: NDArray[np.float32]
    thick: NDArray[np.float32]

    @classmethod
    def of(cls, design: Design) -> "Agreement":
        return cls(*_seen(design, "thin"), _seen(design, "thick")[1])

    @cached_property
    def correlation(self) -> float:
        return float(correlation(torch.tensor(self.thick), torch.tensor(self.thin)).mean())

    @cached_property
    def brightness(self) -> float:
        return float(brightness(torch.tensor(self.thick), torch.tensor(self.thin)).mean())

    def outshone_by(self, other: Design) -> float:
        """How many times as strongly other thin layers gather the light."""
        theirs, ours = (each.astype(float) for each in (_seen(other, "thin")[1], self.thin))
        return float(np.linalg.norm(theirs) / np.linalg.norm(ours))
