"""Quake 3 collision by a plain walk of the map's tree, equal to ioquake3 bit for bit on any query."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.oracles.collision.plain_map import PlainMap
    from verimove.oracles.collision.records import SLANTED
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["PlainMap"]
