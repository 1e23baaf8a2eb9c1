"""Routes to a goal, and maps of all that a player can reach."""

from verimove.tasks.reach.reach_map import ReachMap
from verimove.tasks.reach.route import Route, find, survey

__all__ = ["ReachMap", "Route", "find", "survey"]
