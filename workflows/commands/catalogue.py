"""Listing the shipped recipes and designs."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...storage.designs import Design, load_design, shipped_designs
from ...storage.recipe_files import shipped_recipes
from ...storage.text import read_text


@dataclass(frozen=True)
class Listed:
    """A shipped recipe, with the design that it gave if that ships too."""

    name: str
    kind: str
    description: str
    design: Design | None

    def summary(self) -> dict[str, Any]:
        names = {"name": self.name, "kind": self.kind, "description": self.description}
        if self.design is None:
            return names
        layers, *pixels = self.design.heights_mm.shape
        return names | {
            "layers": layers,
            "pixels": pixels,
            "fingerprint": self.design.fingerprint,
            "optics": self.design.best_optics,
            "scores": self.design.scores,
        }


@dataclass(frozen=True)
class Catalogue:
    entries: Sequence[Listed]

    def summary(self) -> dict[str, Any]:
        return {
            "designs": [entry.summary() for entry in self.entries if entry.design],
            "recipes_only": [entry.summary() for entry in self.entries if not entry.design],
        }


def designs() -> Catalogue:
    """List the shipped recipes and designs, with the scores that those carry."""
    trained, entries = shipped_designs(), []
    for name, path in shipped_recipes().items():
        recipe = tomllib.loads(read_text(path))
        design = load_design(trained[name]) if name in trained else None
        entries.append(Listed(name, recipe["kind"], recipe.get("description", ""), design))
    return Catalogue(entries)
