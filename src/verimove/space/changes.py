"""Adding, tying, redirecting and removing. Each happens wholly or not at all.

Adding and tying are undone if they are refused or interrupted. The others are checked first, and finished.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput
from verimove.scene import BodyTable, Tether, check_fit, check_name, check_tree, checked, tether_label
from verimove.space import queries
from verimove.space.broadphase import membership
from verimove.space.broadphase.index import IndexManager
from verimove.space.codes import FIRST_PLANE, FIRST_TETHER
from verimove.space.state import MAX_PERIODS
from verimove.space.storage import TRAIT_OF_KEY, Storage

_CHUNK = 1 << 14  # of bodies, after which Python can notice Ctrl-C


def check_new_bodies(store: Storage, table: BodyTable) -> None:
    """Check what a `Scene` checks, against the bodies that are there. A parent must come before its parts."""
    check_fit(table, store.box)
    rows: dict[str, int] = {}
    depths: dict[int, tuple[str, float, int]] = {}  # for each row: its root's name and mass, and its depth
    for row in range(len(table)):
        name = table.name(row)
        check_name(name, f"body {store.next_id + row}")
        if name in rows or store.find(name) is not None:
            raise BadInput(f"the name {name!r} is used twice")
        depths[row] = name, table.columns["mass"][row], 1
        if (parent := table.parents.get(row)) is not None:
            if parent in rows:
                root, mass, depth = depths[rows[parent]]
            else:
                ancestry = store.ancestry(store.slot(parent))
                root = store.name_at(ancestry[-1])
                mass = store.bodies[ancestry[-1]]["mass"]
                depth = len(ancestry)
            depths[row] = root, mass, depth + 1
            check_tree(table.label(row), *depths[row])
        if table.columns["valid_until"][row] < store.state.now:
            raise BadInput(f"{table.label(row)}: valid_until is in the past")
        rows[name] = row


def _check_positions(store: Storage, table: BodyTable) -> None:
    positions = table.columns["position"]
    limit = MAX_PERIODS * store.period.min()
    if limit and max(positions.max(initial=0), -positions.min(initial=0)) > limit:
        farthest = table.label(int(abs(positions).max(1).argmax()))
        raise BadInput(f"{farthest}: it is over {MAX_PERIODS:g} periodic boxes from the origin")


def add(store: Storage, index: IndexManager, table: BodyTable) -> None:
    """Add bodies, unless one starts in a forbidden overlap."""
    _check_positions(store, table)
    parents = [slot for name in set(table.parents.values()) if (slot := store.find(name))]
    first = store.slot_count
    was_ready = index.ready
    store.pending = partial(_undo, index, store.undo_job(parents))
    index.ready = False
    store.append(table)
    store.attach_parts([first + row for row in table.parents], list(map(store.slot, table.parents.values())))
    index.ready = was_ready
    index.insert_from(first)
    if not _starts_fit(store, first, store.slot_count):
        raise BadInput(_describe_start_overlap(store))
    store.pending = None


def _describe_start_overlap(store: Storage) -> str:
    found = store.reports.start_overlap
    if found.partner > 0:  # the later body is the new one
        what = f"{store.name_at(found.partner)!r} starts inside body {store.name_at(found.a)!r}"
    else:
        where = "inside or behind" if FIRST_PLANE - found.partner < store.state.plane_count else "inside"
        what = f"{store.name_at(found.a)!r} starts {where} {store.name_at(found.partner)!r}"
    return f"body {what}, by {found.depth:.3g}"


def _undo(index: IndexManager, undo: Callable[[], None]) -> None:
    index.ready = False
    undo()


def _starts_fit(store: Storage, first: int, end: int) -> bool:
    for start in range(first, end, _CHUNK):
        while status := queries.check_starts.call(store.header, start, min(start + _CHUNK, end)):
            if status == queries.OVERLAPS:
                return False
            store.set_overlaps(store.overlaps())
    return True


def tie(store: Storage, index: IndexManager, tether: Tether, running: bool) -> None:
    """Add a tether. In a space that is `running`, it holds from now, and not from its ends' last change."""
    label = tether_label(tether)
    ends = sorted(map(store.slot, tether.between))
    if ends[0] == ends[1]:
        raise BadInput(f"{label}: it needs two different bodies")
    offset = store.read(queries.POSITION, ends[0])[0] - store.read(queries.POSITION, ends[1])[0]
    code = FIRST_TETHER - store.tether_count
    image = np.rint(offset * store.inverse_period)
    restitution = math.nan if tether.restitution is None else tether.restitution
    store.pending = partial(_undo, index, store.undo_job(ends))
    store.add_tether(ends, tether.length, image, restitution)
    if not _starts_fit(store, code, code + 1):
        distance = math.hypot(*(offset - image * store.period))
        raise BadInput(f"{label}: its length is {tether.length:.9g}, but they are {distance:.9g} apart")
    store.complete(partial(_change_motion, store, index, ends if running else (), {}))


def redirect(store: Storage, index: IndexManager, slot: int, changes: Mapping[str, ArrayLike]) -> None:
    """Check and set some of a body's velocity, acceleration, spin and valid_until."""
    label = f"body {store.name_at(slot)!r}"
    values = {key: checked(key, value, label) for key, value in changes.items()}
    now = store.state.now
    if values.get("valid_until", math.inf) < now:
        raise BadInput(f"{label}: valid_until is a time on the clock, and must not be before {now}")
    store.complete(partial(_change_motion, store, index, (slot,), values))


def _change_motion(store: Storage, index: IndexManager, slots: Sequence[int], values: dict[str, Any]) -> None:
    for slot in slots:
        index.prepare()
        index.edit(membership.REBASE, slot, slot + 1)
        index.ready = False
        for key, value in values.items():
            owner = store.bodies[slot] if key == "velocity" else store.own_traits(slot)
            owner[TRAIT_OF_KEY.get(key, key)] = value
        if "acceleration" in values:
            row = store.bodies[slot]["traits"]
            store.update_accelerations(slice(row, row + 1))
        index.edit(membership.REINSERT, slot, slot + 1)


def remove(store: Storage, index: IndexManager, slot: int) -> None:
    """Remove a body and its parts."""
    store.complete(partial(_remove_slots, store, index, store.with_parts(slot)))


def _remove_slots(store: Storage, index: IndexManager, slots: Sequence[int]) -> None:
    """Their names are free again, but kept events can still be told by them."""
    index.prepare()
    for slot in slots:
        index.edit(membership.REMOVE, slot, slot + 1)
        store.ids_by_name.pop(store.name_at(slot), None)
