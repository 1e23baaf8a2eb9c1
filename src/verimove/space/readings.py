"""What can be read from a space. None of it changes a bit of what follows."""

import copy
import math
import threading
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.scene import Box, Facets, Plane, Surface, Tether, Vector
from verimove.space import contact_state, ties
from verimove.space.engine.queries import POSITION, SPIN, VELOCITY, kinetic_until_now
from verimove.space.engine.records import INERTIA
from verimove.space.events import Log
from verimove.space.state import State
from verimove.threads import serialised


class BodyState(NamedTuple):
    position: Array
    velocity: Array
    spin: Array

    def __copy__(self) -> "BodyState":
        return copy.deepcopy(self)


class Readings:
    _unmended: State
    _log: Log
    _lock: threading.RLock

    @property
    def _state(self) -> State:
        """With any change that was cut short finished or undone."""
        state = self._unmended
        if state.pending:
            state.complete(state.pending)
        return state

    @property
    @serialised
    def time(self) -> float:
        return float(self._state.e.now)

    @property
    @serialised
    def collisions(self) -> int:
        """How many `contact` and `taut` events there have been."""
        return int(self._state.e.collisions)

    @property
    @serialised
    def box(self) -> Box | None:
        return self._state.box

    @property
    @serialised
    def planes(self) -> tuple[Plane, ...]:
        return tuple(self._state.planes)

    @property
    @serialised
    def gravity(self) -> Vector:
        return self._state.gravity

    @property
    @serialised
    def positions(self) -> Array:
        state = self._state
        return state.wrapped(state.read(POSITION))

    @property
    @serialised
    def unwrapped_positions(self) -> Array:
        return self._state.read(POSITION)

    @property
    @serialised
    def velocities(self) -> Array:
        return self._state.read(VELOCITY)

    @property
    @serialised
    def spins(self) -> Array:
        return self._state.read(SPIN)

    @property
    @serialised
    def ids(self) -> Array:
        return self._state.ids[self._state.living].copy()

    @property
    @serialised
    def names(self) -> list[str]:
        return list(map(self._state.name, self.ids.tolist()))

    @property
    @serialised
    def radii(self) -> Array:
        return self._state.balls["radius"][self._state.living].copy()

    @property
    @serialised
    def masses(self) -> Array:
        return self._state.balls["mass"][self._state.living].copy()

    @property
    @serialised
    def sensors(self) -> Array:
        """Whether each body is one."""
        return self._trait("sensor")

    def _trait(self, key: str) -> Array:
        state = self._state
        return np.asarray(state.traits[key][state.balls["traits"][state.living]])

    @property
    @serialised
    def contacts(self) -> Array:
        """The lasting contacts and taut tethers that carry a force."""
        return contact_state.readings_of_contacts(self._state)

    @property
    @serialised
    def asleep(self) -> Array:
        """Whether each body's centre is held still. It may yet have a steady spin."""
        return np.asarray(
            contact_state.is_held_still(self._state)[self._state.living] & ~self.velocities.any(1)
        )

    @property
    @serialised
    def piled(self) -> Array:
        """Whether each body is in a pile, awake or asleep."""
        return self._trait("piled")

    @property
    @serialised
    def pile_steps(self) -> int:
        """How many time steps piles have taken."""
        return int(self._state.e.pile_steps)

    @property
    @serialised
    def accuracy(self) -> float:
        """The loosest tolerance that any lasting contact has had; 0.4 once any has been time-stepped."""
        return float(self._state.e.accuracy)

    @property
    @serialised
    def obstacles(self) -> tuple[Surface, ...]:
        """After a restore they have no shape of their own: that is in `facets`."""
        return tuple(self._state.obstacles)

    @property
    @serialised
    def facets(self) -> Facets:
        return self._state.facets

    @property
    @serialised
    def tethers(self) -> list[Tether]:
        state = self._state
        held = state.tethers[ties.held_tethers(state)]
        return [
            Tether((state.name_at(a), state.name_at(b)), length, restitution=None if math.isnan(own) else own)
            for (a, b), length, own in zip(
                *(held[key].tolist() for key in ("ends", "length", "restitution")), strict=True
            )
        ]

    @serialised
    def body(self, body: str | int) -> BodyState:
        state = self._state
        slot = self._state.slot(body)
        position, velocity, spin = (state.read(what, slot)[0] for what in (POSITION, VELOCITY, SPIN))
        return BodyState(state.wrapped(position), velocity, spin)

    @serialised
    def name(self, id: int) -> str:
        """Also of a plane, a wall, or a removed body that the kept events mention."""
        if not isinstance(id, int | np.integer) or not (
            0 <= id < self._state.next_id or id in self._state.names
        ):
            raise BadInput(f"nothing has the id {id}")
        return self._state.name(int(id))

    @serialised
    def id(self, name: str) -> int:
        return self._state.id_at(self._state.slot(name, planes=True))

    @serialised
    def __contains__(self, body: str | int) -> bool:
        return self._state.find(body) is not None

    @property
    @serialised
    def events(self) -> Array:
        return self._log.events(self._state)

    @property
    @serialised
    def events_dropped(self) -> int:
        return max(self._state.e.logged - self._log.keep, 0)

    def _weighed(self, values: Array) -> Array:
        """The sum, by mass, over the bodies whose mass is finite."""
        return np.asarray(np.einsum("i,i...->...", np.nan_to_num(self.masses, posinf=0), values))

    @property
    @serialised
    def momentum(self) -> Array:
        return self._weighed(self.velocities)

    @property
    @serialised
    def kinetic_energy(self) -> float:
        return 0.5 * float(
            self._weighed(_squares(self.velocities) + INERTIA * self.radii**2 * _squares(self.spins))
        )

    @property
    @serialised
    def energy(self) -> float:
        """With the potential of gravity and of each body's own acceleration, which is 0 at the origin."""
        pulls = self._trait("weight") + self._trait("acceleration")
        return self.kinetic_energy - float(
            self._weighed(np.einsum("ij,ij->i", pulls, self.unwrapped_positions))
        )

    @property
    @serialised
    def pressure(self) -> float:
        """By the virial theorem: its mean over the time since the start or `reset_pressure`."""
        state = self._state
        if state.box is None:
            raise BadInput("only a scene with a box has a pressure")
        volume = np.subtract(state.box.max, state.box.min).prod()
        if elapsed := state.e.now - state.e.virial_since:
            return float((kinetic_until_now.call(state.header) + state.e.virial) / elapsed / (3 * volume))
        return float(state.twice_kinetic() / (3 * volume))


def _squares(vectors: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
