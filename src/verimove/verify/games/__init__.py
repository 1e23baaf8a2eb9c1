"""Recordings of whole games: reading, replaying, comparing, writing and timing them."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verimove.verify.games import checking, recording, setup

__all__ = ["checking", "recording", "setup"]


def __getattr__(name: str) -> ModuleType:
    """Import a module on first use, so that other recordings do not wait for the host of games."""
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
