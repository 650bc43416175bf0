"""The shipped designs and recipes belong together."""

import pytest
from thzbench.models.training.recipes import load_recipe
from thzbench.storage.designs import load_design, shipped_designs
from thzbench.storage.recipe_files import shipped_recipes
from thzbench.workflows import designs


@pytest.mark.parametrize("name", shipped_designs())
def test_a_shipped_design_carries_its_shipped_recipe(name, tmp_path):
    design = load_design(name)
    assert design.optics == "thick"
    (tmp_path / "copy.toml").write_text(design.recipe, encoding="utf-8")
    assert load_recipe(tmp_path / "copy.toml").model_dump() == load_recipe(name).model_dump()


def test_every_recipe_is_listed_and_trains_thick():
    listed = designs().summary()
    assert {entry["name"] for entry in listed["designs"]} == shipped_designs().keys()
    assert len(listed["designs"] + listed["recipes_only"]) == len(shipped_recipes())
    assert {load_recipe(name).optics for name in shipped_recipes()} == {"thick"}
