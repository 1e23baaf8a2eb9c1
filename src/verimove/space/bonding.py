"""The Python side of lasting contact: room for it, and reading the bonds."""

from functools import partial

import numpy as np

from verimove.lowlevel.structs import Array, Struct, Word, allocate
from verimove.space.atomic import at_once
from verimove.space.contact import entry, statics
from verimove.space.contact.budget import STEPPED
from verimove.space.contact.records import (
    FEW,
    MOST_SUPPORTS,
    Brake,
    Group,
    Impact,
    Member,
    Pivot,
    Response,
    Row,
    Touch,
    TreeNode,
    Workshop,
)
from verimove.space.engine.bonds import spare_rows
from verimove.space.engine.records import FIRST_PLANE, FIRST_TETHER, GOING, Bond, Notice
from verimove.space.state import State, grown

CONTACT = np.dtype(
    [
        *((name, "i8") for name in "ab"),
        *((name, "f8", 3) for name in ("point", "normal")),
        ("gap", "f8"),
        *((name, "f8", 3) for name in ("force", "torque")),
        ("tether", "?"),
    ]
)
_CACHED = 4000  # bonds
_SCATTERED = 0.1  # of them
_STRAINED = 0.1  # of the greatest force: a bond that bears less has no part in a crush


def make_room(state: State) -> None:
    """For the bonds, and the scratch in which they are solved."""
    e = state.e
    equipped, e.equipped = e.equipped, 0  # so that the kernels ask again if Ctrl-C stops this
    state.give_all_traits()
    state.reserve("bonds", Bond, e.bonds_used + 5 * spare_rows(state.capacity) // 4)
    e.bond_rows, bodies = len(state.arrays["bonds"]), state.capacity + FEW + 1
    if len(state.arrays["notices"]) < e.bond_rows:
        state.hold("notices", grown(state.arrays["notices"], Notice, e.bond_rows))
    if len(state.arrays.get("island", ())) < bodies:
        state.hold("island", np.zeros(bodies, np.int32))
    workshop = _workshop(state, "workshop", bodies, e.bond_rows)
    workshop["supported"] = _workshop(state, "supported", 3, MOST_SUPPORTS + 1).ctypes.data
    workshop["resists"] = state.resists
    e.workshop, e.equipped = workshop.ctypes.data, equipped


def _workshop(state: State, name: str, bodies: int, rows: int) -> Array:
    """With room for so many of each. Pages that are never written cost nothing."""
    workshop = state.arrays.setdefault(name, allocate(Workshop, 1))
    scratch: dict[str, tuple[type[Struct], int]] = {
        **dict.fromkeys(("responses", "trials"), (Response, bodies)),
        **dict.fromkeys(("order", "reached", "queued", "struck"), (Word, rows + 1)),
        "members": (Member, bodies),
        "groups": (Group, bodies),
        "nodes": (TreeNode, bodies),
        "pivots": (Pivot, rows),
        "stirred": (Word, bodies),
        "rows": (Row, rows),
        "brakes": (Brake, rows),
        "touches": (Touch, rows),
        "impacts": (Impact, rows),
        "ends": (Word, 2 * rows),
    }
    for field, (struct, count) in scratch.items():
        if len(state.arrays.get(key := f"{name}.{field}", ())) < count:
            new = allocate(struct, count)
            at_once(
                partial(state.arrays.__setitem__, key, new),
                partial(workshop.__setitem__, field, new.ctypes.data),
            )
    workshop["e"] = state.header.ctypes.data
    return workshop


def equip(state: State) -> None:
    make_room(state)
    state.e.contact_code, state.e.equipped = entry.attend.address, state.slots


def tidy(state: State) -> None:
    """A large pile's steps go faster with its bonds in the order of its bodies."""
    e = state.e
    if e.bond_count > _CACHED and e.bonds_made > _SCATTERED * e.bond_count:
        bonds = state.arrays["bonds"][: e.bonds_used + 1]
        rows = np.argsort(bonds["a"], kind="stable")[-e.bond_count :]
        statics.lay_out.call(state.header, bonds[rows], len(rows))


def living(state: State) -> Array:
    """The rows of the bonds, in their order."""
    bonds = state.arrays["bonds"][: state.e.bonds_used + 1]
    rows = np.flatnonzero(bonds["a"])
    return np.asarray(
        rows[np.lexsort((*bonds["image"][rows].T[::-1], bonds["partner"][rows], bonds["a"][rows]))]
    )


def _other_ids(state: State, bonds: Array) -> Array:
    ids, partners = state.ids[bonds["b"]], bonds["partner"]
    fixed = bonds["b"] == 0
    surfaces = FIRST_PLANE - partners[fixed]
    facets = surfaces >= state.e.plane_count
    surfaces[facets] = state.e.plane_count + state.facets.owner[surfaces[facets] - state.e.plane_count]
    ids[fixed] = FIRST_PLANE - surfaces
    return np.asarray(ids)


def contacts(state: State) -> Array:
    rows = living(state)
    found = np.zeros(len(rows), CONTACT)
    if len(rows):
        make_room(state)
        bonds, readings = state.arrays["bonds"][rows], allocate(statics.Reading, len(rows))
        readings["bond"] = rows
        statics.read_bonds.call(state.header, readings, len(rows))
        for key in ("point", "normal", "gap", "force", "torque"):
            found[key] = readings[key]
        found["a"], found["b"] = state.ids[bonds["a"]], _other_ids(state, bonds)
        found["point"], found["tether"] = state.wrapped(found["point"]), bonds["partner"] <= FIRST_TETHER
    return np.asarray(found[found["force"].any(1)])


def is_held_still(state: State) -> Array:
    """For each slot: whether bonds take away all its acceleration, and no pile is stirring it."""
    traits, rows, bonds = state.traits, state.balls["traits"], state.arrays["bonds"][: state.e.bonds_used + 1]
    stirs = (traits["piled"] & np.isfinite(traits["until"]))[rows]
    a, b = bonds["a"], bonds["b"] * (bonds["a"] != 0)
    stirs[np.append(a[stirs[b]], b[stirs[a]])] = True
    held = (traits["first_bond"] != 0) & ~(traits["pull"].any(1) | traits["whirl"].any(1))
    return np.asarray(held[rows] & ~stirs)


def present_accuracy(state: State) -> float:
    """The loosest of the pieces and steps under way."""
    traits = state.traits[state.balls["traits"][state.living]]
    traits = traits[np.isfinite(traits["until"]) & (traits["first_bond"] != 0)]
    turns = traits["last_turn"][traits["last_turn"] > np.float32(state.e.scene_turn)].astype(float)
    return STEPPED if traits["piled"].any() else float((turns * turns).max(initial=state.tolerance))


def squeeze(state: State) -> tuple[list[str], list[str]]:
    """Who is being crushed, and by what."""
    bonds = state.arrays["bonds"][living(state)]
    loads = np.nan_to_num(abs(bonds["force"]).max(1), nan=np.inf)
    order = np.argsort(-loads, kind="stable")
    bonds = bonds[order[loads[order] >= _STRAINED * loads.max()]]
    ids = np.stack([state.ids[bonds["a"]], _other_ids(state, bonds)], 1).reshape(-1)
    movable = np.isfinite(state.balls["mass"][np.stack([bonds["a"], bonds["b"]], 1).reshape(-1)])
    victims, jaws = (
        [state.name(number) for number in dict.fromkeys(ids[each].tolist())] for each in (movable, ~movable)
    )
    return victims, jaws


def relieve(state: State) -> None:
    """The forces that show a crush are of no further use."""
    bonds = state.arrays["bonds"]
    at_once(
        partial(bonds["force"].fill, 0),
        partial(bonds["torque"].fill, 0),
        partial(setattr, state.e, "status", GOING),
    )
