"""Finding recipe files. They ship beside the models, but listing them needs no torch."""

from pathlib import Path

_SHIPPED = Path(__file__).parents[1] / "models" / "recipe_files"


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def find_recipe(name_or_path: str | Path) -> Path:
    path, shipped = Path(name_or_path), shipped_recipes()
    if path.is_file():
        return path
    if str(name_or_path).lower() not in shipped:
        raise FileNotFoundError(
            f"There is no recipe {name_or_path}. Give a TOML file or one of: {', '.join(shipped)}."
        )
    return shipped[str(name_or_path).lower()]
