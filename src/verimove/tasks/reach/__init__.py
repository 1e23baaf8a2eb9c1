"""Routes to a goal, and maps of all that a player can reach."""

from verimove.tasks.reach.reach_map import ReachMap, is_reach_map

__all__ = ["ReachMap", "is_reach_map"]
