"""Pictures and pages."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.view.paths import plot
    from verimove.view.run import plot_run

__all__ = ["plot", "plot_run"]

__getattr__, __dir__ = on_first_use(__name__, {"plot": "paths:plot", "plot_run": "run:plot_run"})
