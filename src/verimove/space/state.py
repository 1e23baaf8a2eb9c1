"""The arrays that decide every event, and their growth.

Ctrl-C may come between any two bytecodes, also while the last one is being dealt with. So a change is made
`at_once`, or in an order that is sound wherever it stops, or with a job in `State.pending` that mends it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.lowlevel.structs import Struct, allocate, as_ctype
from verimove.scene import ALL_LAYERS, MATERIAL, BodyTable, Facets, Scene, Surface, number_in
from verimove.space.atomic import at_once
from verimove.space.engine import queries, records, tree_building
from verimove.space.engine.records import (
    FIRST_PLANE,
    GONE,
    OUTSIDE,
    Ball,
    Chatter,
    Engine,
    Overlap,
    PersistentContact,
    Tether,
    Traits,
)
from verimove.space.surfaces import material_of, surface_tables, walls


def grown(old: Array, struct: type[Struct], rows: int) -> Array:
    """A longer copy, which ends in zeros."""
    new = allocate(struct, rows)
    new[: len(old)] = old
    return new


_ENGINE = as_ctype(Engine.dtype)
SHARED_TRAITS = 0
NOBODYS_TRAITS = 1
_OWN = ("acceleration", "spin", "gravity_scale", "valid_until", "layer", "mask", "sensor")
_USUAL = dict(zip(_OWN, (0.0, 0.0, 1.0, math.inf, 1, ALL_LAYERS, False), strict=True))
_BLANK = _USUAL | {
    "turn_scalar": 1.0,
    "first_tether": -1,
    "material": math.nan,
    "until": math.inf,
    "news": math.inf,
}
_LINKS = ["first_child", "root", "first_tether"]
_NO_STAMP = (1 << 31) - 2


class State:
    """`e` is the kernels' `Engine`. Slots are in order of id, and a removed one stays until a repack."""

    def __init__(self, setting: Scene, obstacles: Sequence[Surface], facets: Facets) -> None:
        """With the scene's box, planes and constants, and none of its bodies."""
        self.box = setting.box
        self.planes = setting.planes
        self.gravity = setting.gravity
        self.obstacles = obstacles
        self.facets = facets
        self.tolerance = setting.tolerance
        self.header = allocate(Engine, 1)
        self.e: Any = _ENGINE.from_buffer(self.header)
        self.period, self.per_period = self.header["period"][0], self.header["per_period"][0]
        self.arrays: dict[str, Array] = {}
        self.names: dict[int, str] = {}
        self.named: dict[str, int] = {}
        self.next_id = self.tether_count = 0
        self.piled_at = -1.0
        self.pending: Callable[[], None] | None = None
        self.trait_count = 2
        self.e.slots = 1
        self.header["material"] = material_of(setting)
        self.e.turn = math.sqrt(setting.tolerance)
        self.e.skin = setting.tolerance / 1000
        self.e.scene_turn, self.e.scene_skin, self.e.accuracy = self.e.turn, self.e.skin, setting.tolerance
        self.e.lossy = setting.restitution < 1 or setting.friction > 0
        self.e.first_stamp = _NO_STAMP
        self._rubs = setting.friction > 0
        self.ids = np.full(1, -1)
        for name, struct, rows in (("balls", Ball, 1), ("traits", Traits, 2), ("tethers", Tether, 0)):
            self.hold(name, allocate(struct, rows))
        self.hold("watched", np.zeros(1, np.uint8))
        self.hold("chatters", allocate(Chatter, 1))
        self.hold("contacts", allocate(PersistentContact, 0))
        self.hold("notices", allocate(records.Notice, 1))
        self.set_overlaps(allocate(Overlap, 0))
        for key, value in _BLANK.items():
            self.traits[key] = value
        self.traits[NOBODYS_TRAITS]["gravity_scale"] = 0
        self.derive_pull(slice(0, 2))
        nobody = self.balls[0]
        nobody["mass"] = math.inf
        nobody["traits"] = NOBODYS_TRAITS
        nobody["style"] = GONE
        self._set_boundaries()

    def hold(self, name: str, array: Array, *also: Callable[[], object]) -> None:
        """Keep an array and give the kernels its address, at once with any steps `also`."""
        at_once(
            partial(self.arrays.__setitem__, name, array),
            partial(setattr, self.e, name, array.ctypes.data),
            *also,
        )

    def complete(self, job: Callable[[], None]) -> None:
        """Do a job that can be done again from its start, as it is before the next use if Ctrl-C stops it."""
        self.pending = job
        try:
            job()
        except BadInput:  # it would only be refused again
            self.pending = None
            raise
        self.pending = None

    @property
    def gone(self) -> int:
        return int(self.e.gone)

    @property
    def slots(self) -> int:
        return int(self.e.slots)

    @property
    def capacity(self) -> int:
        return len(self.arrays["balls"])

    @property
    def balls(self) -> Array:
        return self.arrays["balls"][: self.slots]

    @property
    def traits(self) -> Array:
        return self.arrays["traits"][: self.trait_count]

    @property
    def tethers(self) -> Array:
        return self.arrays["tethers"][: self.tether_count]

    @property
    def living(self) -> slice | Array:
        """Picks the slots of the bodies that are not gone."""
        return np.flatnonzero(self.balls["style"] != GONE) if self.gone else slice(1, self.slots)

    def _set_boundaries(self) -> None:
        box = self.box
        self._corners: tuple[Array, Array] | None = None
        if box and box.periodic:
            self._corners = np.array(box.min), np.nextafter(box.max, -math.inf)
            self.period[:] = np.subtract(box.max, box.min)
            self.per_period[:] = 1 / self.period
        planes = [*self.planes, *(walls(box) if box and not box.periodic else ())]
        for name, array in surface_tables(planes, self.obstacles, self.facets).items():
            self.hold(name, array)
        self.e.plane_count, self.e.facet_count = len(planes), len(self.facets)
        if len(self.facets):
            self.e.first_leaf = len(self.arrays["bounds"]) // 2
            self.e.corner_rows = len(self.arrays["corners"])
            tree_building.build.call(self.header, allocate(tree_building.Centre, len(self.facets)))
        self.note_materials(self.arrays["planes"]["material"])
        self.add_names({FIRST_PLANE - row: each.name for row, each in enumerate([*planes, *self.obstacles])})

    def note_materials(self, materials: Array) -> None:
        if not np.isnan(materials).all():
            self.e.varied = self.e.lossy = True
            self._rubs |= bool((materials[:, records.FRICTION] > 0).any())

    @property
    def resists(self) -> bool:
        """Whether anything may resist rolling or spinning."""
        tables = (self.header, self.traits, self.arrays["planes"])
        return any((table["material"][:, records.ROLLING :] > 0).any() for table in tables)

    def give_all_traits(self) -> None:
        """Friction changes any body's spin, and lasting contact its acceleration."""
        shared = np.flatnonzero(self.balls["traits"] == SHARED_TRAITS)
        if len(shared):
            self.new_traits(shared)

    def skip_taken_ids(self, count: int) -> None:
        """A body with no name goes by its id, which another may have as its name."""
        while any(str(number) in self.named for number in range(self.next_id, self.next_id + count)):
            self.next_id += 1

    def add_names(self, names: dict[int, str]) -> None:
        self.names |= names
        self.named |= {name: number for number, name in names.items()}

    def name(self, number: int) -> str:
        return self.names.get(number) or str(number)

    def id_at(self, slot: int) -> int:
        """A plane's code is its id."""
        return int(self.ids[slot] if slot > 0 else slot)

    def name_at(self, slot: int) -> str:
        return self.name(self.id_at(slot))

    def find(self, body: str | int) -> int | None:
        """The slot of a body, or the code of a plane, by name or id."""
        if isinstance(body, str):
            number = self.named.get(body, number_in(body))
            if self.name(number) != body:
                return None
        elif isinstance(body, int | np.integer) and not isinstance(body, bool):
            number = int(body)
        else:
            raise BadInput(f"a body is given by its name or its id, not by {body!r}")
        if not 0 <= number < self.next_id:
            return number if number in self.names else None
        slot = int(self.ids[: self.slots].searchsorted(number))
        there = slot < self.slots and self.ids[slot] == number and self.arrays["balls"][slot]["style"] != GONE
        return slot if there else None

    def slot(self, body: str | int, planes: bool = False) -> int:
        slot = self.find(body)
        if slot is None or (slot < 0 and not planes):
            raise BadInput(f"there is no body {body!r}{suggestion(body, self.named) if slot is None else ''}")
        return slot

    def reserve(self, name: str, struct: type[Struct], rows: int) -> None:
        old = self.arrays[name]
        if rows > len(old):
            self.hold(name, grown(old, struct, max(rows + 8, 3 * len(old) // 2)))

    def new_slots(self, ids: Array) -> Array:
        first = self.slots
        self.reserve("balls", Ball, first + len(ids))
        if (more := self.capacity - len(self.ids)) > 0:
            self.hold("watched", np.append(self.arrays["watched"][: len(self.ids)], np.zeros(more, np.uint8)))
            self.reserve("chatters", Chatter, self.capacity)
            self.ids = np.append(self.ids, np.zeros(more, int))
        self.e.slots += len(ids)
        self.ids[first : self.slots] = ids
        return self.balls[first:]

    def new_traits(self, slots: Array) -> slice:
        """Give these slots rows of their own, with the usual values."""
        rows = slice(self.trait_count, self.trait_count + len(slots))
        self.reserve("traits", Traits, rows.stop)
        self.arrays["traits"][rows] = self.traits[SHARED_TRAITS]
        self.trait_count = rows.stop
        self.balls["traits"][slots] = np.arange(rows.start, rows.stop)
        return rows

    def derive_pull(self, rows: slice) -> None:
        traits = self.traits[rows]
        scale = np.where(traits["parent"], 0.0, traits["gravity_scale"])
        traits["weight"] = scale[:, None] * self.gravity + 0.0
        traits["pull"] = traits["weight"] + traits["acceleration"]
        self.e.layered |= bool(((traits["layer"] != 1) | (traits["mask"] != ALL_LAYERS)).any())

    def own_traits(self, slot: int) -> Any:
        if self.balls[slot]["traits"] == SHARED_TRAITS:
            self.new_traits(np.array([slot]))
        return self.traits[self.balls[slot]["traits"]]

    def append(self, table: BodyTable) -> None:
        """Add bodies whose names and parents have been checked."""
        first = self.slots
        columns = table.columns
        balls = self.new_slots(np.arange(self.next_id, self.next_id + len(table)))
        first_id = self.next_id
        self.next_id = self.next_id + len(table)
        self.add_names({first_id + row: name for row, name in table.names.items()})
        for key in ("position", "velocity", "radius", "mass"):
            balls[key] = columns[key]
        balls["since"] = self.e.now
        special = np.isinf(columns["mass"]) | self._rubs
        own = [key for key in _OWN if key in table.given]
        materials = table.given.intersection(MATERIAL)
        for key in materials:
            special |= ~np.isnan(columns[key])
        for key in own:
            differs = columns[key] != _USUAL[key]
            special |= differs.any(1) if differs.ndim == 2 else differs
        chosen = np.flatnonzero(special)
        if len(chosen):
            rows = self.new_traits(first + chosen)
            for key in own:
                self.traits[key][rows] = columns[key][chosen]
            if materials:
                self.set_materials(rows, np.stack([columns[key][chosen] for key in MATERIAL], 1))
            self.derive_pull(rows)

    def set_materials(self, rows: slice, materials: Array) -> None:
        rubbed = self._rubs
        self.traits["material"][rows] = materials
        self.note_materials(materials)
        if self._rubs and not rubbed:
            self.give_all_traits()

    def undoing(self, linked: Sequence[int]) -> Callable[[], None]:
        """A job that takes back the bodies and tethers added after now, which may link to these slots."""
        e = self.e
        slots = self.slots
        next_id = self.next_id
        traits = self.trait_count
        tethers = self.tether_count
        flags = e.varied, e.lossy, e.layered, self._rubs
        links = {slot: self.own_traits(slot)[_LINKS].item() for slot in linked}

        def undo() -> None:
            rows = self.arrays["overlaps"]
            ours = np.maximum(rows["a"], rows["partner"]) < slots
            self.set_overlaps(
                rows[ours & (rows["a"] > 0) & (rows["partner"] > records.FIRST_TETHER - tethers)]
            )
            for slot, values in links.items():
                self.traits[_LINKS][self.balls[slot]["traits"]] = values
            for number in range(next_id, self.next_id):
                self.named.pop(self.name(number), None)
                self.names.pop(number, None)
            self.balls[slots:] = 0
            e.slots = slots
            self.next_id = next_id
            self.tether_count = tethers
            self.trait_count = max(traits, int(self.balls["traits"].max()) + 1)
            e.varied, e.lossy, e.layered, self._rubs = flags

        return undo

    def overlaps(self) -> Array:
        """The rows that still matter."""
        rows = self.arrays["overlaps"]
        balls = self.balls
        rows = rows[balls["style"][rows["a"]] != GONE]
        other = rows["partner"].clip(0)
        tied = rows["partner"] <= records.FIRST_TETHER
        other[tied] = self.tethers["ends"][records.FIRST_TETHER - rows["partner"][tied], 1]
        recent = rows["since"] > np.maximum(balls["since"][rows["a"]], balls["since"][other])
        there = (other == 0) | (balls["style"][other] != GONE)
        return np.asarray(rows[there & (recent | (rows["state"] != OUTSIDE))])

    def set_overlaps(self, rows: Array) -> None:
        size = 1 << (4 * len(rows) + 32).bit_length()
        count = len(rows)
        steps = [partial(setattr, self.e, "overlap_rows", size), partial(setattr, self.e, "overlap_count", 0)]
        if count:
            steps.append(partial(queries.remember_all.call, self.header, np.ascontiguousarray(rows), count))
        self.hold("overlaps", allocate(Overlap, size), *steps)

    @property
    def notices(self) -> Array:
        """The events that the loop has stopped for."""
        return self.arrays["notices"][: self.e.notice_count]

    def reset_pressure(self) -> None:
        values = {"virial": 0, "kinetic": 0, "virial_since": self.e.now}
        at_once(*(partial(setattr, self.e, *each) for each in values.items()))

    def twice_kinetic(self) -> float:
        """Twice the kinetic energy of translation, now."""
        masses = self.balls["mass"][self.living]
        velocities = self.read(queries.VELOCITY)
        return float(
            np.einsum("i,i", np.nan_to_num(masses, posinf=0), np.einsum("ij,ij->i", *[velocities] * 2))
        )

    def read(self, what: int, slot: int | None = None) -> Array:
        """One of `queries`' POSITION, VELOCITY and SPIN, for one body or all."""
        out = np.empty((self.slots - 1 - self.gone if slot is None else 1, 3))
        queries.read.call(self.header, slot or 1, self.slots if slot is None else slot + 1, what, out)
        return out

    def wrapped(self, positions: Array) -> Array:
        """Moves them into a periodic box, in place."""
        if self._corners:
            low, top = self._corners
            positions -= np.floor((positions - low) / self.period) * self.period
            np.minimum(np.maximum(positions, low, out=positions), top, out=positions)
        return positions
