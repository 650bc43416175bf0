"""The scripting API: one function for each command.

Each is imported when it is first used, so a script pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..acquisition.runner import Runner as Runner
    from .scanning import calibrate as calibrate
    from .scanning import scan as scan
    from .station import connect as connect

_HOMES = {
    "Runner": "..acquisition.runner",
    "calibrate": ".scanning",
    "connect": ".station",
    "scan": ".scanning",
    "trace": ".tracing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(_HOMES)
