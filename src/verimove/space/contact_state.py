"""The Python side of lasting contact: room for it, and reading the contacts."""

from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import Struct, Word, allocate
from verimove.space.atomic import at_once
from verimove.space.contact import entry, statics
from verimove.space.contact.budget import STEPPED
from verimove.space.contact.records import (
    FEW,
    MOST_SUPPORTS,
    Group,
    Impact,
    Member,
    Pivot,
    Response,
    RollingRow,
    Row,
    SolverContext,
    Touch,
    TreeNode,
)
from verimove.space.engine.contacts import spare_rows
from verimove.space.engine.records import (
    FIRST_PLANE,
    FIRST_TETHER,
    GOING,
    MOST_REPORTS,
    Notice,
    PersistentContact,
)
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
_CACHED = 4000  # contacts
_SCATTERED = 0.1  # of them
_STRAINED = 0.1  # of the greatest force: a contact that bears less has no part in a crush


def make_room(state: State) -> None:
    """For the contacts, and the scratch in which they are solved."""
    e = state.e
    # so that the kernels ask again if Ctrl-C stops this
    equipped = e.equipped
    e.equipped = 0
    state.give_all_traits()
    state.reserve(
        "contacts", PersistentContact, e.contacts_used + 5 * spare_rows(state.capacity, e.facet_count) // 4
    )
    e.contact_rows = len(state.arrays["contacts"])
    bodies = state.capacity + FEW + 1
    if len(state.arrays["notices"]) < MOST_REPORTS * e.contact_rows:
        state.hold("notices", grown(state.notices, Notice, MOST_REPORTS * e.contact_rows))
    if len(state.arrays.get("island", ())) < bodies:
        state.hold("island", np.zeros(bodies, np.int32))
    context = _context(state, "context", bodies, e.contact_rows)
    context["supported"] = _context(state, "supported", 3, MOST_SUPPORTS + 1).ctypes.data
    context["resists"] = state.resists
    e.context = context.ctypes.data
    e.equipped = equipped


def _context(state: State, name: str, bodies: int, rows: int) -> Array:
    """With room for so many of each. Pages that are never written cost nothing."""
    context = state.arrays.setdefault(name, allocate(SolverContext, 1))
    scratch: dict[str, tuple[type[Struct], int]] = {
        **dict.fromkeys(("responses", "trials"), (Response, bodies)),
        **dict.fromkeys(("order", "reached", "queued", "struck"), (Word, rows + 1)),
        "members": (Member, bodies),
        "groups": (Group, bodies),
        "nodes": (TreeNode, bodies),
        "pivots": (Pivot, rows),
        "stirred": (Word, bodies),
        "rows": (Row, rows),
        "rolling_rows": (RollingRow, rows),
        "touches": (Touch, rows),
        "impacts": (Impact, rows),
        "ends": (Word, 2 * rows),
    }
    for field, (struct, count) in scratch.items():
        if len(state.arrays.get(key := f"{name}.{field}", ())) < count:
            new = allocate(struct, count)
            at_once(
                partial(state.arrays.__setitem__, key, new),
                partial(context.__setitem__, field, new.ctypes.data),
            )
    context["e"] = state.header.ctypes.data
    return context


def equip(state: State) -> None:
    make_room(state)
    state.e.contact_code = entry.attend.address
    state.e.equipped = state.slots


def tidy(state: State) -> None:
    """A large pile's steps go faster with its contacts in the order of its bodies."""
    e = state.e
    if e.contact_count > _CACHED and e.contacts_made > _SCATTERED * e.contact_count:
        contacts = state.arrays["contacts"][: e.contacts_used + 1]
        rows = np.argsort(contacts["a"], kind="stable")[-e.contact_count :]
        statics.lay_out.call(state.header, contacts[rows], len(rows))


def living(state: State) -> Array:
    """The rows of the contacts, in their order."""
    contacts = state.arrays["contacts"][: state.e.contacts_used + 1]
    rows = np.flatnonzero(contacts["a"])
    return np.asarray(
        rows[np.lexsort((*contacts["image"][rows].T[::-1], contacts["partner"][rows], contacts["a"][rows]))]
    )


def _other_ids(state: State, contacts: Array) -> Array:
    ids = state.ids[contacts["b"]]
    partners = contacts["partner"]
    fixed = contacts["b"] == 0
    surfaces = FIRST_PLANE - partners[fixed]
    facets = surfaces >= state.e.plane_count
    surfaces[facets] = state.e.plane_count + state.facets.owner[surfaces[facets] - state.e.plane_count]
    ids[fixed] = FIRST_PLANE - surfaces
    return np.asarray(ids)


def readings_of_contacts(state: State) -> Array:
    rows = living(state)
    found = np.zeros(len(rows), CONTACT)
    if len(rows):
        make_room(state)
        contacts = state.arrays["contacts"][rows]
        readings = allocate(statics.Reading, len(rows))
        readings["contact"] = rows
        statics.read_contacts.call(state.header, readings, len(rows))
        for key in ("point", "normal", "gap", "force", "torque"):
            found[key] = readings[key]
        found["a"], found["b"] = state.ids[contacts["a"]], _other_ids(state, contacts)
        found["point"], found["tether"] = state.wrapped(found["point"]), contacts["partner"] <= FIRST_TETHER
    return np.asarray(found[found["force"].any(1)])


def is_held_still(state: State) -> Array:
    """For each slot: whether contacts take away all its acceleration, and no pile is stirring it."""
    traits = state.traits
    rows = state.balls["traits"]
    contacts = state.arrays["contacts"][: state.e.contacts_used + 1]
    stirs = (traits["piled"] & np.isfinite(traits["until"]))[rows]
    a = contacts["a"]
    b = contacts["b"] * (contacts["a"] != 0)
    stirs[np.append(a[stirs[b]], b[stirs[a]])] = True
    held = (traits["first_contact"] != 0) & ~(traits["pull"].any(1) | traits["whirl"].any(1))
    return np.asarray(held[rows] & ~stirs)


def present_accuracy(state: State) -> float:
    """The loosest of the pieces and steps under way."""
    traits = state.traits[state.balls["traits"][state.living]]
    traits = traits[np.isfinite(traits["until"]) & (traits["first_contact"] != 0)]
    turns = traits["last_turn"][traits["last_turn"] > np.float32(state.e.scene_turn)].astype(float)
    return STEPPED if traits["piled"].any() else float((turns * turns).max(initial=state.tolerance))


def squeeze(state: State) -> tuple[list[str], list[str]]:
    """Who is being crushed, and by what."""
    contacts = state.arrays["contacts"][living(state)]
    loads = np.nan_to_num(abs(contacts["force"]).max(1), nan=np.inf)
    order = np.argsort(-loads, kind="stable")
    contacts = contacts[order[loads[order] >= _STRAINED * loads.max()]]
    ids = np.stack([state.ids[contacts["a"]], _other_ids(state, contacts)], 1).reshape(-1)
    movable = np.isfinite(state.balls["mass"][np.stack([contacts["a"], contacts["b"]], 1).reshape(-1)])
    victims, jaws = (
        [state.name(number) for number in dict.fromkeys(ids[each].tolist())] for each in (movable, ~movable)
    )
    return victims, jaws


def relieve(state: State) -> None:
    """The forces that show a crush are of no further use."""
    contacts = state.arrays["contacts"]
    at_once(
        partial(contacts["force"].fill, 0),
        partial(contacts["torque"].fill, 0),
        partial(setattr, state.e, "status", GOING),
    )
