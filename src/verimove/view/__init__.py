"""Pictures and pages."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verimove.view.paths import plot
    from verimove.view.run import plot_run

__all__ = ["plot", "plot_run"]
_HOMES = {"plot": "paths", "plot_run": "run"}


def __getattr__(name: str) -> object:
    """Import on first use, so that a picture of a scene does not wait for the maps."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"verimove.view.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'verimove.view' has no attribute {name!r}")
