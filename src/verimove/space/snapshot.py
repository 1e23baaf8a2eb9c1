"""The state as plain tables, with nothing of the index or of removed bodies."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import allocate
from verimove.scene import MATERIAL, Box, Facets, Plane, Scene, Surface, Vector
from verimove.space import contact_state, ties
from verimove.space.contact.budget import STEPPED
from verimove.space.contact.statics import lay_out
from verimove.space.engine import queries
from verimove.space.engine.records import FIRST_TETHER, GONE, Logged, Overlap, PersistentContact
from verimove.space.events import Log
from verimove.space.state import SHARED_TRAITS, State

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
_Time = Annotated[float, msgspec.Meta(ge=0)]


def _columns(*groups: tuple[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
    return {key: kind for keys, kind in groups for key in keys.split()}


# Each table's columns, with their types and shapes. Bodies are referred to by slot, which counts from 1.
_INT = (int,)
_FLOAT = (float,)
_BOOL = (bool,)
_VECTOR = (float, 3)
TABLES = {
    "body": _columns(("id", _INT), ("position velocity", _VECTOR), ("since radius mass", _FLOAT)),
    "trait": _columns(
        ("slot parent layer mask", _INT),
        ("sensor", _BOOL),
        ("acceleration spin turn", _VECTOR),
        ("turn_scalar gravity_scale valid_until level", _FLOAT),
        ("material", (float, len(MATERIAL))),
    ),
    "tether": _columns(("ends", (int, 2)), ("length", _FLOAT), ("image", _VECTOR), ("restitution", _FLOAT)),
    "overlap": _columns(("a partner state", _INT), ("image", _VECTOR), ("since", _FLOAT)),
    "event": _columns(("time impulse", _FLOAT), ("kind a b", _INT)),
    "chatter": _columns(("slot count heard", _INT), ("time vigour spent", _FLOAT)),
    "piece": _columns(
        ("slot stay", _INT),
        ("piled rooted conserving", _BOOL),
        ("pull whirl anchor", _VECTOR),
        ("until news leeway calm step last_turn", _FLOAT),
    ),
    "bond": _columns(
        ("a b partner kind", _INT),
        ("bounced", _BOOL),
        ("image force torque", _VECTOR),
        ("level news impulse peak", _FLOAT),
    ),
    "facet": _columns(("corners owner solid", _INT), ("normal", _VECTOR), ("radius", _FLOAT)),
    "corner": _columns(("at", _VECTOR)),
}
Table = dict[str, Array]
_SURFACE = [field.name for field in dataclasses.fields(Surface)]


class Header(msgspec.Struct):
    time: _Time
    collisions: _Count
    virial: float
    virial_since: _Time
    pile_steps: _Count
    chatters: bool
    next_id: _Count
    keep: _Count
    dropped: _Count
    gravity: Vector
    restitution: float
    friction: float
    rolling_resistance: float
    spinning_resistance: float
    tolerance: float
    box: Box | None
    planes: list[Plane]
    obstacles: list[Surface]
    names: dict[int, str]
    kinetic: float | None = None  # the first two formats lack these
    accuracy: _Time | None = None


@dataclasses.dataclass
class Snapshot:
    header: Header
    tables: dict[str, Table]
    obstacles: Sequence[Surface] = ()  # with their shapes, which a file has only as facets

    attributes: dict[str, Any] | None = None  # the user's own, which a copy keeps and a file does not


def take(state: State, log: Log) -> Snapshot:
    e = state.e
    living = state.balls["style"] != GONE
    slots = np.cumsum(living) * living
    balls = state.balls[state.living]
    ids = state.ids[state.living]
    events = log.rows(state)
    special = np.flatnonzero(balls["traits"] != SHARED_TRAITS)
    traits = state.traits[balls["traits"][special]]
    held = ties.held_tethers(state)
    tethers = state.tethers[held]
    overlaps = state.overlaps()
    overlaps.sort(order=["a", "partner", "since"])
    contacts = state.arrays["contacts"][contact_state.living(state)]
    facets = state.facets
    for partners in (overlaps["partner"], contacts["partner"]):
        tied = partners <= FIRST_TETHER
        partners[tied] = FIRST_TETHER - (np.cumsum(held) - 1)[FIRST_TETHER - partners[tied]]
        partners[partners > 0] = slots[partners[partners > 0]]
    in_piece = (traits["first_contact"] != 0) | (traits["until"] < math.inf)
    chatters = state.arrays["chatters"][: state.slots][state.living]
    heard = np.flatnonzero((chatters["vigour"] > 0) | (chatters["count"] > 0) | (chatters["time"] > 0))
    sources: dict[str, tuple[Any, Table]] = {
        "body": (balls, {"id": ids}),
        "trait": (traits, {"slot": special + 1, "parent": slots[traits["parent"]]}),
        "tether": (tethers, {"ends": slots[tethers["ends"]]}),
        "overlap": (overlaps, {"a": slots[overlaps["a"]]}),
        "event": (events, {}),
        "chatter": (chatters[heard], {"slot": heard + 1}),
        "piece": (traits[in_piece], {"slot": special[in_piece] + 1}),
        "bond": (contacts, {"a": slots[contacts["a"]], "b": slots[contacts["b"]]}),
        "facet": (vars(facets), {"corners": np.diff(facets.starts)}),
        "corner": (None, {"at": facets.vertices}),
    }
    named = np.array([number for number in state.names if number >= 0], int)
    named = named[np.isin(named, ids) | np.isin(named, events["a"]) | np.isin(named, events["b"])]
    header = Header(
        time=e.now,
        collisions=e.collisions,
        virial=e.virial,
        virial_since=e.virial_since,
        kinetic=e.kinetic,
        next_id=state.next_id,
        keep=log.keep,
        dropped=e.logged - len(events),
        gravity=state.gravity,
        **dict(zip(MATERIAL, e.material, strict=True)),
        tolerance=state.tolerance,
        pile_steps=e.pile_steps,
        accuracy=e.accuracy,
        chatters=e.lossy,
        obstacles=[Surface(**{key: getattr(each, key) for key in _SURFACE}) for each in state.obstacles],
        box=state.box,
        planes=list(state.planes),
        names={number: state.names[number] for number in named.tolist()},
    )
    tables = {
        name: {key: changed[key] if key in changed else rows[key] for key in TABLES[name]}
        for name, (rows, changed) in sources.items()
    }
    return Snapshot(header, tables, state.obstacles)


def revive(snapshot: Snapshot) -> tuple[State, Log]:
    header = snapshot.header
    tables = snapshot.tables
    keys = ("box", "planes", "gravity", "tolerance", *MATERIAL)
    facets = dict(tables["facet"])
    starts = np.append(0, facets.pop("corners").cumsum())
    setting = Scene(**{key: getattr(header, key) for key in keys})
    state = State(
        setting, snapshot.obstacles or header.obstacles, Facets(tables["corner"]["at"], starts, **facets)
    )
    state.e.pile_steps = header.pile_steps
    state.e.lossy = state.e.lossy or header.chatters
    state.e.accuracy = header.accuracy or (STEPPED if header.pile_steps else header.tolerance)
    state.e.now = header.time
    state.e.collisions = header.collisions
    state.e.virial = header.virial
    state.e.virial_since = header.virial_since
    state.next_id = header.next_id
    _fill(state.new_slots(tables["body"]["id"]), tables["body"], "id")
    state.names |= header.names
    state.named |= {name: number for number, name in header.names.items() if state.find(number)}

    traits = tables["trait"]
    rows = state.new_traits(traits["slot"])
    _fill(state.traits[rows], traits, "slot", "parent")
    parts = traits["parent"] != 0
    ties.adopt(state, traits["slot"][parts].tolist(), traits["parent"][parts].tolist())
    state.derive_pull(rows)
    state.set_materials(rows, traits["material"])
    for tether in zip(*tables["tether"].values(), strict=True):
        ties.add_tether(state, *tether)
    state.set_overlaps(_fill(allocate(Overlap, len(tables["overlap"]["a"])), tables["overlap"]))
    _revive_contact(state, tables)
    state.e.kinetic = _steady_kinetic(state) if header.kinetic is None else header.kinetic
    log = Log(header.keep)
    log.fill(state, _fill(allocate(Logged, len(tables["event"]["a"])), tables["event"]), header.dropped)
    return state, log


def _steady_kinetic(state: State) -> float:
    """As if the kinetic energy had been the present one all along, which leaves the pressure as it was."""
    whole = state.twice_kinetic() * (state.e.now - state.e.virial_since)
    return float(whole - queries.kinetic_until_now.call(state.header))


def _revive_contact(state: State, tables: dict[str, Table]) -> None:
    chatters = tables["chatter"]
    pieces = tables["piece"]
    count = len(tables["bond"]["a"])
    for key in chatters.keys() - {"slot"}:
        state.arrays["chatters"][key][chatters["slot"]] = chatters[key]
    if len(pieces["slot"]):
        state.e.contacts_used = count
        contact_state.make_room(state)
        for key in pieces.keys() - {"slot"}:
            state.traits[key][state.balls["traits"][pieces["slot"]]] = pieces[key]
        lay_out.call(state.header, _fill(allocate(PersistentContact, count), tables["bond"]), count)


def _fill(rows: Array, table: Table, *skipped: str) -> Array:
    for key in table.keys() - skipped:
        rows[key] = table[key]
    return rows
