"""Pictures."""

from verimove.view.paths import plot

__all__ = ["plot"]
