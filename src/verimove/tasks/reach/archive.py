"""The archive, as in Go-Explore: every *niche* that any search has seen, and the best way to each.

A niche is a box of the map in one situation, with the player on the ground or not. Fast players also differ
by speed and direction. In a survey, a niche is just a cell of the reach map.
"""

import math
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, UInt8, Vec3
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import length
from verimove.tasks.reach.actions import NO_ROW, MacroAction
from verimove.tasks.reach.grid import RowIndex, Table, find_or_add_row, grid_key, hash_key, horizontal
from verimove.tasks.reach.nodes import WEAPON_BITS, Node

CELL_SIZE = 32, 32, 16  # of a reach map, in map units
MAX_NICHES = 1 << 21
_GROUND_NICHE = 64, 64, 16
_AIR_NICHE = 128, 128, 64
_FAST = 400  # above this speed, each band of speed in each of four directions is a niche of its own
_SPEED_BAND = 200
_BOOSTED_CLIMB = 150  # an armed player who rises faster is in a niche of its own too
_MAX_FALL_SPEED = 150  # a player who falls faster may be past saving, and is never returned to
_MAX_TREE_ROWS = 1 << 22  # after which the steps that no niche needs are dropped
_MEMO_SLOTS_PER_NICHE = 8
_MOST_MEMO_SLOTS = 1 << 22
MEMO_FRAMES = 4  # in a unit of `Memo.time`
_INT16_MAX = 32767


class Niche(Struct):
    """A niche, and the best player that has been in it."""

    key: Int64
    step: MacroAction  # that led there; its parent is void unless it `may_return`
    origin: Vec3
    frame: int
    stage: int
    situation: int
    merit: float  # its supplies, less the seconds that it took
    sightings: int  # the number of searches that saw it
    on_ground: bool
    may_return: bool


class Memo(Struct):
    """What a search is told of a niche. It is found by the key's hash alone, so two niches may share one."""

    sightings: Int16
    time: Int16  # at which the best player came


@inline
def niche_key(node: Node, is_survey: bool) -> int:
    """A number for the niche that a node is in."""
    x, y, z = CELL_SIZE if is_survey else _GROUND_NICHE if node.on_ground else _AIR_NICHE
    key = 2 * grid_key(node.origin * vec(f32(1 / x), f32(1 / y), f32(1 / z))) + node.on_ground
    band = 0
    speed = length(horizontal(node.velocity))
    is_boosted = node.situation & WEAPON_BITS != 0 and node.velocity.z > _BOOSTED_CLIMB and not is_survey
    if speed > _FAST and not is_survey:
        quadrant = 2 * (node.velocity.x > node.velocity.y) + (node.velocity.x > -node.velocity.y)
        band = 4 * int(1 + (speed - _FAST) / _SPEED_BAND) + quadrant
    return hash_key(key) ^ (node.situation << 32 | node.stage << 24 | 2 * band | is_boosted)


@inline
def visit(index: RowIndex, niches: Ptr[Niche], key: int, node: Node, msec: int, is_survey: bool) -> None:
    """Note a node in one search's own table of niches."""
    row = find_or_add_row(index, key)
    if row == NO_ROW:
        return
    niche = niches[row]
    merit = f32((0 if is_survey else node.supplies) - node.frame * msec / 1000)
    if not niche.sightings or merit > niche.merit:
        copy(niche.step, node.step)
        niche.origin = node.origin
        niche.frame = node.frame
        niche.stage = node.stage
        niche.situation = node.situation
        niche.merit = merit
        niche.sightings = 1
        niche.on_ground = node.on_ground
        niche.may_return = node.on_ground or node.velocity.z > -_MAX_FALL_SPEED


@entry("the search's archive")
def _merge(index: RowIndex, niches: Ptr[Niche], found: Ptr[Niche], count: int, taken: Ptr[int]) -> int:
    """Count each sighting, and take the better players. List the rows of those, and return how many."""
    changed = 0
    for other in range(count):
        row = find_or_add_row(index, found[other].key)
        if row != NO_ROW:
            sightings = niches[row].sightings
            if not sightings or found[other].merit > niches[row].merit:
                copy(niches[row], found[other])
                taken[changed] = row
                changed += 1
            niches[row].sightings = min(sightings + 1, _INT16_MAX)
    return changed


@entry("the search's memory")
def _write_memos(niches: Ptr[Niche], count: int, memos: Ptr[Memo], mask: int) -> None:
    for row in range(count):
        memo = memos[hash_key(niches[row].key) & mask]
        memo.sightings = niches[row].sightings
        memo.time = min(niches[row].frame // MEMO_FRAMES, _INT16_MAX)


@entry("the search's ancestors")
def _mark_ancestors(tree: Ptr[MacroAction], count: int, marks: Ptr[UInt8]) -> None:
    for row in range(count - 1, -1, -1):
        if marks[row] and tree[row].parent != NO_ROW:
            marks[tree[row].parent] = 1


@entry("the search's paths")
def _climb(tree: Ptr[MacroAction], row: int, rows: Ptr[int], most: int) -> int:
    count = 0
    while row != NO_ROW and count < most:
        rows[count] = row
        count += 1
        row = tree[row].parent
    return count


def path_to(tree: Array, row: int, most: int) -> Array:
    """The rows of a tree's steps from its root to this one, of which there are at `most` so many."""
    rows = np.empty(most, np.int32)
    return rows[: _climb.call(tree, row, rows, most)][::-1]


def pruned(tree: Array, leaves: Array) -> tuple[Array, Array]:
    """The part of a tree that leads to some rows, and their rows in that. A leaf may be NO_ROW."""
    marks = np.zeros(len(tree) + 1, np.uint8)  # the last stands for NO_ROW
    marks[leaves] = 1
    _mark_ancestors.call(tree, len(tree), marks)
    kept = np.flatnonzero(marks[:-1])
    new_rows = np.full(len(marks), NO_ROW, np.int32)
    new_rows[kept] = np.arange(len(kept))
    part = tree.take(kept)
    part["parent"] = new_rows[part["parent"]]
    return part, new_rows[leaves]


class Root(NamedTuple):
    """The `row` of the archive's tree from which a search started, in that `edition` of the tree."""

    row: int
    edition: int


class Archive:
    """The `niches`, and the `tree` of the steps that lead to them. A full archive keeps what it has."""

    def __init__(self) -> None:
        self._table = Table(Niche, MAX_NICHES)
        self._room = np.zeros(0, MacroAction.dtype)
        self._tree_rows = 0
        self._most_tree_rows = _MAX_TREE_ROWS
        self.edition = 0

    @property
    def niches(self) -> Array:
        """The `Niche`s so far."""
        return self._table.rows

    @property
    def tree(self) -> Array:
        """The `MacroAction`s so far."""
        return self._room[: self._tree_rows]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_room": self.tree}

    def memos(self) -> Array:
        """A new table of `Memo`s, whose length is a power of two."""
        count = len(self.niches)
        slots = min(1 << math.ceil(math.log2(_MEMO_SLOTS_PER_NICHE * count + 1)), _MOST_MEMO_SLOTS)
        memos = np.zeros(slots, Memo.dtype)
        _write_memos.call(self._table.rows, count, memos, slots - 1)
        return memos

    def add(self, niches: Array, tree: Array, root: Root) -> int:
        """Take what a search found from a `root`, with its own `tree`. Returns how many niches are new."""
        if root.edition != self.edition:
            return 0
        known = len(self.niches)
        taken = np.empty(len(niches), np.int32)
        taken = taken[: _merge.call(self._table.data, self._table.rows, niches, len(niches), taken)]
        taken = taken[self.niches["may_return"][taken]]
        parents = self.niches["step"]["parent"]
        part, leaves = pruned(tree, parents[taken])
        part["parent"] = np.where(part["parent"] == NO_ROW, root.row, part["parent"] + self._tree_rows)
        parents[taken] = np.where(leaves == NO_ROW, root.row, leaves + self._tree_rows)
        self._append(part)
        if self._tree_rows > self._most_tree_rows:
            self._prune()
        return len(self.niches) - known

    def _prune(self) -> None:
        """Drop the steps that no niche needs. What searches that are under way find is then lost."""
        returnable = self.niches["may_return"]
        parents = self.niches["step"]["parent"]
        self._room, parents[returnable] = pruned(self.tree, parents[returnable])
        self._tree_rows = len(self._room)
        self._most_tree_rows = max(_MAX_TREE_ROWS, 2 * self._tree_rows)
        self.edition += 1

    def _append(self, steps: Array) -> None:
        end = self._tree_rows + len(steps)
        if end > len(self._room):
            room = np.empty(2 * end, MacroAction.dtype)
            room[: self._tree_rows] = self.tree
            self._room = room
        self._room[self._tree_rows : end] = steps
        self._tree_rows = end
