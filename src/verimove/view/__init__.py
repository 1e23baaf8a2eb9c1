"""Pictures."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verimove.view.paths import plot

__all__ = ["plot"]


def __getattr__(name: str) -> object:
    """Import on first use, so that a picture of a scene does not wait for the maps."""
    if name == "plot":
        from verimove.view.paths import plot

        return plot
    raise AttributeError(f"module 'verimove.view' has no attribute {name!r}")
