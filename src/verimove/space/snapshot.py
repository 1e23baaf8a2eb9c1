"""The state as plain tables, with nothing of the index or of removed bodies; and those tables in a file."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from verimove.errors import BadInput, reading
from verimove.files import StrPath, replacing
from verimove.lowlevel.structs import Array, allocate
from verimove.npz import Arrays
from verimove.scene import Box, Plane, Scene
from verimove.scene.items import Vector
from verimove.scene.numbers import column
from verimove.scene.scene import DEEPEST_TREE
from verimove.space.engine.records import ARRIVING, FIRST_PLANE, FIRST_TETHER, GONE, KINDS, Logged, Overlap
from verimove.space.events import Log
from verimove.space.state import SHARED_TRAITS, State

FORMAT_VERSION = 1
_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
_Time = Annotated[float, msgspec.Meta(ge=0)]

# Each table's columns, with their types and shapes. Bodies are referred to by slot, which counts from 1.
_TABLES: dict[str, dict[str, tuple[Any, ...]]] = {
    "body": {"id": (int,), "position": (float, 3), "velocity": (float, 3)}
    | dict.fromkeys(("since", "radius", "mass"), (float,)),
    "trait": {"slot": (int,), "parent": (int,), "layer": (int,), "mask": (int,), "sensor": (bool,)}
    | dict.fromkeys(("acceleration", "spin", "turn"), (float, 3))
    | dict.fromkeys(("turn_scalar", "gravity_scale", "valid_until"), (float,)),
    "tether": {"ends": (int, 2), "length": (float,), "image": (float, 3)},
    "overlap": {"a": (int,), "partner": (int,), "image": (float, 3), "since": (float,), "state": (int,)},
    "event": {"time": (float,), "kind": (int,), "a": (int,), "b": (int,), "impulse": (float,)},
}
_RULED = ("radius", "mass", "layer", "mask", "acceleration", "gravity_scale", "valid_until", "length")
Table = dict[str, Array]


class Header(msgspec.Struct):
    time: _Time
    collisions: _Count
    virial: float
    virial_since: _Time
    next_id: _Count
    keep: _Count
    dropped: _Count
    gravity: Vector
    restitution: float
    friction: float
    box: Box | None
    planes: list[Plane]
    names: dict[int, str]


@dataclasses.dataclass
class Snapshot:
    header: Header
    tables: dict[str, Table]


def take(state: State, log: Log) -> Snapshot:
    e, living = state.e, state.balls["style"] != GONE
    slots = np.cumsum(living) * living
    balls, ids, events = state.balls[state.living], state.ids[state.living], log.rows(state)
    special = np.flatnonzero(balls["traits"] != SHARED_TRAITS)
    traits = state.traits[balls["traits"][special]]
    held = state.held_tethers()
    tethers, overlaps = state.tethers[held], state.overlaps()
    overlaps.sort(order=["a", "partner", "since"])
    partners = overlaps["partner"]
    tied = partners <= FIRST_TETHER
    partners[tied] = FIRST_TETHER - (np.cumsum(held) - 1)[FIRST_TETHER - partners[tied]]
    partners[partners > 0] = slots[partners[partners > 0]]
    sources = {
        "body": (balls, {"id": ids}),
        "trait": (traits, {"slot": special + 1, "parent": slots[traits["parent"]]}),
        "tether": (tethers, {"ends": slots[tethers["ends"]]}),
        "overlap": (overlaps, {"a": slots[overlaps["a"]]}),
        "event": (events, {}),
    }
    named = np.array([number for number in state.names if number >= 0], int)
    named = named[np.isin(named, ids) | np.isin(named, events["a"]) | np.isin(named, events["b"])]
    header = Header(
        time=e.now,
        collisions=e.collisions,
        virial=e.virial,
        virial_since=state.virial_since,
        next_id=state.next_id,
        keep=log.keep,
        dropped=e.logged - len(events),
        gravity=state.gravity,
        restitution=e.restitution,
        friction=e.friction,
        box=state.box,
        planes=list(state.planes),
        names={number: state.names[number] for number in named.tolist()},
    )
    tables = {
        name: {key: changed[key] if key in changed else rows[key] for key in _TABLES[name]}
        for name, (rows, changed) in sources.items()
    }
    return Snapshot(header, tables)


def revive(snapshot: Snapshot) -> tuple[State, Log]:
    header, tables = snapshot.header, snapshot.tables
    keys = ("box", "planes", "gravity", "restitution", "friction")
    state = State(Scene(**{key: getattr(header, key) for key in keys}))
    state.e.now, state.e.collisions, state.e.virial = header.time, header.collisions, header.virial
    state.virial_since, state.next_id = header.virial_since, header.next_id
    _fill(state.new_slots(tables["body"]["id"]), tables["body"], "id")
    state.names |= header.names
    state.named |= {name: number for number, name in header.names.items() if state.find(number)}

    traits = tables["trait"]
    rows = state.new_traits(traits["slot"])
    _fill(state.traits[rows], traits, "slot", "parent")
    parts = traits["parent"] != 0
    state.adopt(traits["slot"][parts].tolist(), traits["parent"][parts].tolist())
    state.derive_pull(rows)
    for tether in zip(*tables["tether"].values(), strict=True):
        state.add_tether(*tether)
    state.set_overlaps(_fill(allocate(Overlap, len(tables["overlap"]["a"])), tables["overlap"]))
    log = Log(header.keep)
    log.fill(state, _fill(allocate(Logged, len(tables["event"]["a"])), tables["event"]), header.dropped)
    return state, log


def _fill(rows: Array, table: Table, *skipped: str) -> Array:
    for key in table.keys() - skipped:
        rows[key] = table[key]
    return rows


def save(snapshot: Snapshot, path: StrPath) -> None:
    arrays: dict[str, Any] = {
        f"{name}_{key}": values for name, table in snapshot.tables.items() for key, values in table.items()
    }
    header = np.frombuffer(msgspec.json.encode(snapshot.header), np.uint8)
    with replacing(path) as stream:
        np.savez(stream, snapshot_version=FORMAT_VERSION, header=header, **arrays)


def load(path: StrPath) -> tuple[State, Log]:
    with reading(path):
        arrays = Arrays.read(Path(path), "snapshot")
        if (version := arrays.take("snapshot_version", int)) != FORMAT_VERSION:
            raise BadInput(f"its format's version is {version}, and this release reads {FORMAT_VERSION}")
        try:
            header = msgspec.json.decode(arrays.take("header", np.uint8, None).tobytes(), type=Header)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise BadInput(f"its header is damaged: {error}") from None
        snapshot = Snapshot(header, {name: _table(arrays, name) for name in _TABLES})
        _check(snapshot)
        return revive(snapshot)


def _table(arrays: Arrays, name: str) -> Table:
    table: Table = {}
    count = None
    for key, (kind, *shape) in _TABLES[name].items():
        values = table[key] = arrays.take(f"{name}_{key}", kind, count, *shape)
        count = len(values)
        if key in _RULED:
            column(key, values, count, lambda row: f"{name} {row}: ")
        elif not np.isfinite(values).all():
            raise BadInput(f"{name}_{key} is not finite")
    return table


def _check(snapshot: Snapshot) -> None:
    """All that the kernels take on trust."""
    header = snapshot.header
    bodies, traits, tethers, overlaps, events = snapshot.tables.values()
    count, box = len(bodies["id"]), header.box
    planes = len(header.planes) + 6 * bool(box and not box.periodic)
    partners, ends = overlaps["partner"], tethers["ends"]

    def require(what: str, *conditions: Any) -> None:
        if not all(np.all(condition) for condition in conditions):
            raise BadInput(f"it is damaged: its {what} do not fit the rest")

    def within(values: Array, low: float, high: float) -> Array:
        return (values >= low) & (values <= high)

    room = min(np.subtract(box.max, box.min)) / 2 if box and box.periodic else math.inf
    require("bodies", np.diff(bodies["id"], prepend=-1, append=header.next_id) > 0, bodies["radius"] <= room)
    require("times", within(bodies["since"], 0, header.time), within(overlaps["since"], 0, header.time))
    require(
        "traits", np.diff(traits["slot"], prepend=0, append=count + 1) > 0, within(traits["parent"], 0, count)
    )
    require("traits", header.friction == 0 or len(traits["slot"]) == count)
    require("tethers", ends[:, 0] > 0, ends[:, 0] < ends[:, 1], ends[:, 1] <= count)
    require(
        "overlaps",
        within(overlaps["a"], 1, count),
        within(overlaps["state"], 0, ARRIVING),
        within(partners, 1, count)
        | within(FIRST_PLANE - partners, 0, planes - 1)
        | within(FIRST_TETHER - partners, 0, len(ends) - 1),
    )
    kept = len(events["a"])
    require(
        "events", within(events["kind"], 0, len(KINDS) - 1), kept == min(kept + header.dropped, header.keep)
    )
    parents = np.zeros(count + 1, int)
    parents[traits["slot"]] = above = traits["parent"]
    require("trees", np.isinf(bodies["mass"][np.append(traits["slot"][above > 0], above[above > 0]) - 1]))
    for _ in range(DEEPEST_TREE - 1):
        above = parents[above[above > 0]]
    require("trees", above == 0)
