"""verimove computes game motion exactly, fast, and shows that it is right."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from verimove.errors import BadInput

if TYPE_CHECKING:
    from verimove import game, maps, movement, qvm, scene, space, tasks, verify, view

__all__ = ["BadInput", "game", "maps", "movement", "qvm", "scene", "space", "tasks", "verify", "view"]


def __getattr__(name: str) -> ModuleType:
    """Import a package on first use, so that `verimove --help` does not wait for Numba."""
    if name in __all__:
        return importlib.import_module(f"verimove.{name}")
    raise AttributeError(f"module 'verimove' has no attribute {name!r}")
