"""Routes to a goal, and maps of all that a player can reach.

The search is a series of beam searches over macro-actions. docs/reach-search.md defines the terms, follows
the data from file to file, and says where to make the usual changes.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.reach.earlier_run import Section
    from verimove.tasks.reach.reach_map import ReachMap
    from verimove.tasks.reach.route import Route
    from verimove.tasks.reach.searches import checked_limits, find, survey
    from verimove.tasks.timers import timer_cvars
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["ReachMap", "Route", "Section", "find", "survey", "timer_cvars"]
