"""Quake 3 collision by a plain walk of the map's tree, equal to ioquake3 bit for bit on any query."""

from verimove.oracles.collision.plain_map import PlainMap

__all__ = ["PlainMap"]
