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
from verimove.space import ties
from verimove.space.engine import queries, roster
from verimove.space.engine.records import FIRST_PLANE, FIRST_TETHER, MOST_PERIODS
from verimove.space.index import Index
from verimove.space.state import State

_CHUNK = 1 << 14


def check_newcomers(state: State, table: BodyTable) -> None:
    """What a `Scene` checks, against the bodies that are there. A parent must come before its parts."""
    check_fit(table, state.box)
    rows: dict[str, int] = {}
    depths: dict[int, tuple[str, float, int]] = {}
    for row in range(len(table)):
        name = table.name(row)
        check_name(name, f"body {state.next_id + row}")
        if name in rows or state.find(name) is not None:
            raise BadInput(f"the name {name!r} is used twice")
        depths[row] = name, table.columns["mass"][row], 1
        if (parent := table.parents.get(row)) is not None:
            if parent in rows:
                root, mass, depth = depths[rows[parent]]
            else:
                chain = ties.ancestry(state, state.slot(parent))
                root = state.name_at(chain[-1])
                mass = state.balls[chain[-1]]["mass"]
                depth = len(chain)
            depths[row] = root, mass, depth + 1
            check_tree(table.label(row), *depths[row])
        if table.columns["valid_until"][row] < state.e.now:
            raise BadInput(f"{table.label(row)}: valid_until is in the past")
        rows[name] = row


def _check_places(state: State, table: BodyTable) -> None:
    places = table.columns["position"]
    limit = MOST_PERIODS * state.period.min()
    if limit and max(places.max(initial=0), -places.min(initial=0)) > limit:
        farthest = table.label(int(abs(places).max(1).argmax()))
        raise BadInput(f"{farthest}: it is over {MOST_PERIODS:g} periodic boxes from the origin")


def add(state: State, index: Index, table: BodyTable) -> None:
    _check_places(state, table)
    parents = [slot for name in set(table.parents.values()) if (slot := state.find(name))]
    first = state.slots
    was_ready = index.ready
    state.pending = partial(_undo, index, state.undoing(parents))
    index.ready = False
    state.append(table)
    ties.adopt(state, [first + row for row in table.parents], list(map(state.slot, table.parents.values())))
    index.ready = was_ready
    index.enlist(first)
    if not _admit(state, first, state.slots):
        depth = state.e.last.impulse
        a = state.e.last.a
        b = state.e.last.b
        one, other = (b, a) if b > 0 else (a, b)
        is_plane = FIRST_PLANE - b < state.e.plane_count
        where = "inside body" if b > 0 else "inside or behind" if is_plane else "inside"
        raise BadInput(f"body {state.name_at(one)!r} starts {where} {state.name_at(other)!r}, by {depth:.3g}")
    state.pending = None


def _undo(index: Index, undo: Callable[[], None]) -> None:
    index.ready = False
    undo()


def _admit(state: State, first: int, end: int) -> bool:
    for start in range(first, end, _CHUNK):
        while status := queries.admit.call(state.header, start, min(start + _CHUNK, end)):
            if status == queries.CLASH:
                return False
            state.set_overlaps(state.overlaps())
    return True


def tie(state: State, index: Index, tether: Tether, running: bool) -> None:
    """In a space that is `running`, the tether holds from now, and not from its ends' last change."""
    ends = sorted(map(state.slot, tether.between))
    if ends[0] == ends[1]:
        raise BadInput(f"{tether_label(tether)}: it needs two different bodies")
    apart = state.read(queries.POSITION, ends[0])[0] - state.read(queries.POSITION, ends[1])[0]
    code = FIRST_TETHER - state.tether_count
    own = math.nan if tether.restitution is None else tether.restitution
    state.pending = partial(_undo, index, state.undoing(ends))
    ties.add_tether(state, ends, tether.length, np.rint(apart * state.per_period), own)
    if not _admit(state, code, code + 1):
        distance = math.hypot(*(apart - np.rint(apart * state.per_period) * state.period))
        raise BadInput(
            f"{tether_label(tether)}: its length is {tether.length:.9g}, but they are {distance:.9g} apart"
        )
    state.complete(partial(_steer, state, index, ends if running else (), {}))


def redirect(state: State, index: Index, slot: int, changes: Mapping[str, ArrayLike]) -> None:
    label = f"body {state.name_at(slot)!r}"
    values = {key: checked(key, value, label) for key, value in changes.items()}
    if values.get("valid_until", math.inf) < state.e.now:
        raise BadInput(f"{label}: valid_until is a time on the clock, and must not be before {state.e.now}")
    state.complete(partial(_steer, state, index, (slot,), values))


def _steer(state: State, index: Index, slots: Sequence[int], values: Mapping[str, Any]) -> None:
    for slot in slots:
        index.prepare()
        index.tend(roster.REBASE, slot, slot + 1)
        index.ready = False
        for key, value in values.items():
            (state.balls[slot] if key == "velocity" else state.own_traits(slot))[key] = value
        if "acceleration" in values:
            row = state.balls[slot]["traits"]
            state.derive_pull(slice(row, row + 1))
        index.tend(roster.DISTURB, slot, slot + 1)


def remove(state: State, index: Index, slot: int) -> None:
    state.complete(partial(_dismiss, state, index, ties.family(state, slot)))


def _dismiss(state: State, index: Index, slots: Sequence[int]) -> None:
    """Their names are free again, but kept events can still be told by them."""
    index.prepare()
    for slot in slots:
        index.tend(roster.DISMISS, slot, slot + 1)
        state.named.pop(state.name_at(slot), None)
