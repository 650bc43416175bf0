"""A module for each command, or group of commands."""

__all__ = [
    "batch",
    "bench",
    "catalogue",
    "compare",
    "data",
    "evaluate",
    "export",
    "fit",
    "importing",
    "info",
    "offline",
    "resume",
    "scan",
    "serve",
    "trace",
    "train",
]
