"""Routes to a goal, and maps of all that a player can reach."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.reach.reach_map import ReachMap
    from verimove.tasks.reach.route import Route, checked_limits, find, survey
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["ReachMap", "Route", "find", "survey"]
