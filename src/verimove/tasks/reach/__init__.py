"""Routes to a goal, and maps of all that a player can reach."""

from verimove.tasks.reach.reach_map import ReachMap, is_reach_map
from verimove.tasks.reach.route import Route, find, survey

__all__ = ["ReachMap", "Route", "find", "is_reach_map", "survey"]
