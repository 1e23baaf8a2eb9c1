"""Which drops can end in an overbounce, found by letting the model fall. No formula is assumed.

This only chooses the pairs of floors that are worth a trial, so it errs on the side of too many.
"""

import functools

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.tasks.audit.cells import STEPS_PER_UNIT
from verimove.tasks.audit.manoeuvres import towards
from verimove.tasks.audit.setting import Setting

MAX_DROP = 8192
_STANDING = np.array([0, 0, 24.125])  # the origin of a player on the floor
_BESIDE_FLOOR = 1024  # an x at which there is none
_LONGEST_FALL_MSEC = 10_000
_LANDING_SPEED = 200  # level. In Urban Terror, a straight fall never overbounces
_LEAD_FRAMES = 2  # before the landing, from which a fall is played again


@functools.cache
def _platform() -> maps.World:
    builder = maps.Builder()
    builder.box((-256, -256, -64), (256, 256, 0))
    return builder.build("platform")


class FreeFall:
    """A player's fall from a floor with nothing in the way, after it `jumps` or goes off the edge."""

    def __init__(self, setting: Setting, msec: int, jumps: bool) -> None:
        model = setting.model
        world = _platform().with_collision(setting.world.collision)
        self._simulator = setting.simulator(msec, world)
        state = movement.standing_at(model.spawn(world, origin=_STANDING), _STANDING)
        commands = movement.idle(state, 2, msec, model=model)
        commands["upmove"][:, -1] = movement.KEY * jumps
        state = model.run(world, state, commands)
        state["origin"][:, 0] = _BESIDE_FLOOR
        self._states = model.record(
            world, state, movement.idle(state, _LONGEST_FALL_MSEC // msec, msec, model=model)
        )[0]
        self._depths = np.maximum.accumulate(_STANDING[2] - self._states["origin"][:, 2])

    def seconds(self, drops: Array) -> Array:
        """How long a fall of each drop takes."""
        return np.asarray(self._depths.searchsorted(drops) * self._simulator.msec / 1000)

    def may_overbounce(self, steps: Array) -> Array:
        """For each drop, in steps, whether it or one that is a step away gave an overbounce."""
        around = np.add.outer(steps, (-1, 0, 1))
        tried, which = np.unique(around, return_inverse=True)
        drops = tried / STEPS_PER_UNIT
        states = self._states[(self._depths.searchsorted(drops) - 1 - _LEAD_FRAMES).clip(0)]
        states["origin"][:, 0] = 0
        states["origin"][:, 2] += drops
        states["velocity"][:, 0] = _LANDING_SPEED
        _, outcomes = self._simulator.play(states, towards(states["origin"], lands_running=True))
        return np.asarray((outcomes["bounce"]["frame"] > 0)[which.reshape(around.shape)].any(1))
