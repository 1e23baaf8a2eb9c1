"""Pictures and pages."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.view import games, level, page, picture, queries, reached, runs
    from verimove.view.film import Film
    from verimove.view.formats import FORMATS, picture_format
    from verimove.view.paths import plot
    from verimove.view.run import draw, plot_run
    from verimove.view.stage import Stage
    from verimove.view.trails import Trails
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["plot", "plot_run"]
