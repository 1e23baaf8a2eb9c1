"""Checks on how a caller drives the engine: long runs, steering, reading, and snapshots."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from verimove.scene import Body, Box, Scene
from verimove.space import Crushed, Space
from verimove.verify.space import simulators
from verimove.verify.space.checks.measurements import Measurement, error_of
from verimove.verify.space.generators import FAMILIES, LASTING, generate
from verimove.verify.space.simulators import BodyStates, SpaceFactory, advance_bounded, advance_to

_LONG_RUN = 1_100_000  # more events than are kept by default
_LOOKS = 4
_LASTING_COLLISIONS = 2000  # enough to come to rest


def expiry_when_steered(make_space: SpaceFactory) -> Iterator[Measurement]:
    """Redirecting a parent does not move the time at which its part's motion expires."""
    hub = Body("hub", radius=0, mass=math.inf)
    slider = Body("slider", parent="hub", radius=0.1, velocity=(1, 0, 0), valid_until=0.7)
    space = make_space(Scene(bodies=[hub, slider]))
    advance_to(space, 0.25)
    space.redirect("hub", acceleration=(0, 2, 0))
    advance_to(space, 0.5)
    space.redirect("hub", spin=(0, 0, 3))
    advance_to(space, 2)
    yield error_of(
        "the one expiry, its parent redirected", simulators.result_of(space).times("expire"), [0.7], 0
    )


def long_run(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A healthy run meets no limit on its number of events."""
    ball = Body(radius=0.5, position=(1, 1, 1), velocity=(1, 0, 0))
    space = make_space(Scene(bodies=[ball], box=Box((0, 0, 0), (2, 2, 2))))
    advance_to(space, _LONG_RUN, 2 * _LONG_RUN)
    yield Measurement("collisions", space.collisions, _LONG_RUN)


def looking_changes_nothing(make_space: SpaceFactory) -> Iterator[Measurement]:
    """Reads, casts, split advances and restored snapshots leave the bits of a run as they were."""
    changed = 0
    events = 0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "space")
        for number, family in enumerate(FAMILIES):
            scene = generate(family, 0, gravity=number % 2 == 1)
            alone = make_space(scene)
            watched = make_space(scene)
            with contextlib.suppress(Crushed):
                collisions = _LASTING_COLLISIONS if family in LASTING else 100
                advance_bounded(alone, scene.duration or 0.0, collisions)
                advance_to(alone, alone.time)
            with contextlib.suppress(Crushed):
                for time in np.linspace(0, alone.time, _LOOKS).tolist():
                    advance_bounded(watched, time, 1)
                    _look_at(watched)
                    advance_to(watched, time)
                    watched.save(file)
                    watched = type(watched).restore(file)
            if _bits(alone) != _bits(watched):
                changed += 1
            events += len(alone.events)
    yield Measurement(f"scenes that change, of {len(FAMILIES)} with {events:,} events", changed, 0)


def _look_at(space: Space) -> object:
    casts = space.cast(space.positions, np.add(space.velocities, (1, 2, 3)), radius=space.radii.min())
    totals = space.energy, space.momentum
    return casts, totals, BodyStates.of(space), space.events, space.body(0), space.contacts, space.asleep


def _bits(space: Space) -> object:
    lasting = space.contacts["force"].tobytes(), space.asleep.tolist(), space.pile_steps
    return space.time, space.events.tolist(), np.array(BodyStates.of(space)).tobytes(), lasting
