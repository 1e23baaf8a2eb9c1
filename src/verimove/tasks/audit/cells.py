"""The cells into which a roadmap divides a map. Each has one kind of ending: STANDS, SWIMS or HANGS."""

import numpy as np

from verimove.arguments import Array
from verimove.maps import PLAYER_MINS, World
from verimove.tasks import places
from verimove.tasks.audit.playing import STANDS

CELL = 32  # the width of a cell on the ground
STEPS_PER_UNIT = 8  # the heights of level floors are counted in these
_SIZES = CELL * np.array([(1, 1, 0.5), (2, 2, 2), (1, 1, 0.5)])  # by kind
_LEVEL = len(_SIZES)  # in a key, as a fourth kind
_KEY_BITS = 20  # for each axis
_PROBE = np.array([0, 0, 0.5], np.float32)
_HEIGHT_GRID = 1024  # to the unit. A trace's own rounding is finer


def cell_widths(kinds: Array) -> Array:
    """The width of a cell of each kind."""
    return np.asarray(_SIZES[kinds, 0])


def cell_centres(origins: Array, kinds: Array) -> Array:
    """The middle of each place's cell, at the place's own height."""
    centres = (np.floor(origins / _SIZES[kinds]) + 0.5) * _SIZES[kinds]
    centres[:, 2] = origins[:, 2]
    return np.asarray(centres)


def cell_keys(world: World, origins: Array, kinds: Array) -> Array:
    """A number for the cell of each place. Each level floor has cells of its own, even a trim a unit high."""
    cells = np.floor(np.nan_to_num(origins) / _SIZES[kinds]).astype(np.int64)
    is_level, standing = on_level_ground(world, origins)
    is_level &= kinds == STANDS
    cells[is_level, 2] = levels(standing[is_level])
    packed = ((cells & (1 << _KEY_BITS) - 1) << _KEY_BITS * np.arange(3)).sum(1)
    return np.asarray(packed << 2 | np.where(is_level, _LEVEL, kinds))


def on_level_ground(world: World, origins: Array, depths: Array | float = 0) -> tuple[Array, Array]:
    """Whether each player has level ground within these depths, and its origin when it stands there."""
    ends = origins - _PROBE - np.outer(depths, (0, 0, 1))
    hits = world.trace(origins + _PROBE, ends, PLAYER_MINS, places.CROUCHED_MAXS)
    standing = np.array(origins)
    standing[:, 2] = np.round(hits.endpos[:, 2] * _HEIGHT_GRID) / _HEIGHT_GRID
    return (hits.fraction < 1) & (hits.normal[:, 2] == 1) & (hits.startsolid == 0), standing


def levels(origins: Array) -> Array:
    """The height of each origin, in steps."""
    return np.asarray(np.rint(origins[:, 2] * STEPS_PER_UNIT), np.int64)
