"""The scripting API: one function for each command.

Each is imported when it is first used, so a script pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..acquisition.runner import Runner as Runner
    from .batching import batch as batch
    from .comparing import compare as compare
    from .demonstration import demo as demo
    from .designing import designs as designs
    from .designing import evaluate as evaluate
    from .designing import export as export
    from .designing import train as train
    from .diagnosing import fit as fit
    from .offline import convert as convert
    from .offline import material as material
    from .offline import spectrum as spectrum
    from .resuming import info as info
    from .resuming import resume as resume
    from .scanning import calibrate as calibrate
    from .scanning import scan as scan
    from .serving import serve as serve
    from .setting_up import check as check
    from .setting_up import init as init
    from .station import connect as connect
    from .tracing import trace as trace

_HOMES = {
    "Runner": "..acquisition.runner",
    "batch": ".batching",
    "calibrate": ".scanning",
    "check": ".setting_up",
    "compare": ".comparing",
    "connect": ".station",
    "convert": ".offline",
    "demo": ".demonstration",
    "designs": ".designing",
    "evaluate": ".designing",
    "export": ".designing",
    "fit": ".diagnosing",
    "info": ".resuming",
    "init": ".setting_up",
    "material": ".offline",
    "resume": ".resuming",
    "scan": ".scanning",
    "serve": ".serving",
    "spectrum": ".offline",
    "trace": ".tracing",
    "train": ".designing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(_HOMES)
