"""Gates on how the engine runs: going on, being steered and being looked at."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from verimove.scene import Body, Box, Scene
from verimove.space import Crushed, Space
from verimove.verify.space.checks import Measure, error_of
from verimove.verify.space.generators import FAMILIES, LASTING, generate
from verimove.verify.space.sides import Opener, State, advance, outcome, reach

_LONG_RUN = 1_100_000  # more events than are kept by default
_LOOKS = 4
_LASTING_COLLISIONS = 2000  # enough to come to rest


def expiry_when_steered(open_space: Opener) -> Iterator[Measure]:
    hub = Body("hub", radius=0, mass=math.inf)
    slider = Body("slider", parent="hub", radius=0.1, velocity=(1, 0, 0), valid_until=0.7)
    space = open_space(Scene(bodies=[hub, slider]))
    reach(space, 0.25)
    space.redirect("hub", acceleration=(0, 2, 0))
    reach(space, 0.5)
    space.redirect("hub", spin=(0, 0, 3))
    reach(space, 2)
    yield error_of("the one expiry, its parent redirected", outcome(space).times("expire"), [0.7], 0)


def long_run(open_space: Opener) -> Iterator[Measure]:
    ball = Body(radius=0.5, position=(1, 1, 1), velocity=(1, 0, 0))
    space = open_space(Scene(bodies=[ball], box=Box((0, 0, 0), (2, 2, 2))))
    reach(space, _LONG_RUN, 2 * _LONG_RUN)
    yield Measure("collisions", space.collisions, _LONG_RUN)


def looking_changes_nothing(open_space: Opener) -> Iterator[Measure]:
    changed = events = 0
    with tempfile.TemporaryDirectory() as folder:
        for number, family in enumerate(FAMILIES):
            scene = generate(family, 0, gravity=number % 2 == 1)
            alone = open_space(scene)
            watched = open_space(scene)
            with contextlib.suppress(Crushed):
                advance(alone, scene.duration or 0.0, _LASTING_COLLISIONS if family in LASTING else 100)
                reach(alone, alone.time)
            with contextlib.suppress(Crushed):
                for time in np.linspace(0, alone.time, _LOOKS).tolist():
                    advance(watched, time, 1)
                    _look_at(watched)
                    reach(watched, time)
                    watched.save(file := Path(folder, "space"))
                    watched = type(watched).restore(file)
            changed += _bits(alone) != _bits(watched)
            events += len(alone.events)
    yield Measure(f"scenes that change, of {len(FAMILIES)} with {events:,} events", changed, 0)


def _look_at(space: Space) -> object:
    casts = space.cast(space.positions, np.add(space.velocities, (1, 2, 3)), radius=space.radii.min())
    return (
        casts,
        State.of(space),
        space.energy,
        space.momentum,
        space.events,
        space.body(0),
        space.contacts,
        space.asleep,
    )


def _bits(space: Space) -> object:
    lasting = space.contacts["force"].tobytes(), space.asleep.tolist(), space.pile_steps
    return space.time, space.events.tolist(), np.array(State.of(space)).tobytes(), lasting
