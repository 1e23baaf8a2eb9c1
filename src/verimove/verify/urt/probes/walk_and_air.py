"""Probes of jumping, walking and the air."""

import math

from verimove.oracles.urt import Trace, clip_velocity, codes, dot, functions, vector
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.fly_swim_climb import IDLE, STEERING
from verimove.verify.urt.probes.ground import BOX
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near, near_float, on_axis

_HEALTHY: Inputs = {"flags": 0, "more_flags": 0, "stamina": 9000}


def check_jump() -> ProbeGroup:
    """Probes of PM_CheckJump: its conditions, its cost, weak jumps and ladders."""
    base = _HEALTHY | {"up_move": 127, "forward_move": 0, "stamina_rule": 0, "items": [0] * 16}
    base |= {"velocity": (101, -33, 7), "forward": (0.6, 0.64, 0.48)}
    base |= {"walking": 11, "on_plane": 22, "ground": codes.ENTITYNUM_WORLD}
    ladder = base | {"flags": inputs.ON_LADDER}
    cases = every_bit(base, "flags", "more_flags") + grid(base, up_move=near(10))
    cases += grid(base, stamina=near(1500, 1800)) + grid(base, stamina_rule=near(2))
    cases += inputs.with_bit_0_flipped(grid(base, flags=[0, codes.PMF_OTHER_FOOT], forward_move=near(0)))
    cases += grid(base, items=[[17 ^ bit] + [0] * 15 for bit in inputs.BITS])
    cases += grid(base, items=[[0] * slot + [17] + [0] * (15 - slot) for slot in (0, 1, 15)])
    cases += grid(ladder, velocity=[(0, 0, 0)], forward=[(0, 0, 1), (1, 0, 0), (0, 1, 0), (0.3, 0.1, 0)])
    cases += [case | {"up_move": 10} for case in inputs.RandomInputs().variations(ladder, 6)]
    return ProbeGroup.of(functions.JUMP, cases)


def air_move() -> ProbeGroup:
    """Probes of PM_AirMove and of the wall jump."""
    base = STEERING | _HEALTHY | {"on_plane": 0, "ground_normal": (0.8, 0, 0.6)}
    wall = base | BOX | {"flags": codes.PMF_AT_WALL, "velocity": (0, 0, -90)}
    wall |= {"wall_jumps": 0, "wall_jump_limit": 3}
    wall |= {"wall_x": 1, "wall_y": -1, "position": (0, 0, 0), functions.TRACE: Trace.of(fraction=0.5)}
    wall |= {functions.JUMP: 1, functions.DIRECTION_CODE: 44}
    cases = every_bit(wall, "flags", "more_flags") + grid(wall, flags=[codes.PMF_DUCKED, 33])
    cases += grid(wall, velocity=on_axis(2, near_float(0) + near_float(-450)))
    cases += grid(wall, wall_jumps=near(3))
    cases += grid(wall, {functions.TRACE: [Trace.of(fraction=each) for each in near_float(1)]})
    cases += grid(wall, {functions.JUMP: [0, (1, {"velocity": (5, 6, 101)})]}, stamina=near(1500))
    cases += grid(base | IDLE, forward=[(0, 0, 1)], right=[(0, 0, 1)])
    cases += grid(base, on_plane=[1], ground_normal=[(0, 0, 1)], velocity=on_axis(2, near_float(0)))
    return ProbeGroup.of(functions.AIR, cases + inputs.RandomInputs().variations(base | {"on_plane": 1}, 16))


def walk_move() -> ProbeGroup:
    """Probes of PM_WalkMove: each limit on the speed, and the clipping to the ground."""
    base = STEERING | _HEALTHY | {"water_level": 0, "ground_normal": (0, 0, 1), "ground_surface": 0}
    base |= {"speed": 220, "gravity": 800, "frame_time": 0.008, functions.JUMP: 0}
    # Straight ahead and with a move of 1, the speed asked for is the scale.
    asked = base | IDLE | {"forward_move": 1, "forward": (1, 0, 0), "right": (0, -1, 0)}
    cases = every_bit(base, "flags", "more_flags", "ground_surface")
    cases += grid(base, flags=[33], velocity=[(0, 0, 0)])
    cases += grid(base, {functions.JUMP: [0, 1]}, water_level=range(4), forward=on_axis(2, near_float(0), 1))
    cases += grid(asked, {functions.COMMAND_SCALE: near_float(220)})
    cases += grid(base | IDLE, forward=[(0, 0, 1)], right=[(0, 0, 1)])
    cases += grid(asked, {functions.COMMAND_SCALE: [100, 170, 333.3]}, stamina=[0, 1234, 7001, *near(7500)])
    cases += grid(asked, {functions.COMMAND_SCALE: near_float(220)}, stamina=[0, 4096, 6500, 7300, 7400])
    fast = asked | {functions.COMMAND_SCALE: 340}
    cases += grid(fast, water_level=range(4), speed=[220, 256])
    cases += grid(fast, flags=[codes.PMF_DUCKED], speed=[220, 256])
    cases += grid(fast, more_flags=[codes.LIMPING], speed=[220, 256], command_time=[-300, *near(250, 500)])
    limping = asked | {"more_flags": codes.LIMPING, "command_time": 300, "speed": 256}
    cases += grid(limping, {functions.COMMAND_SCALE: near_float(256 * 0.8)})
    cases += grid(base, velocity=[(0, 0, 0), (inputs.TINY, 0, 0), (0, inputs.TINY, 0), (0, 1, 0), (1, 0, 0)])
    cases += grid(base, velocity=_nearly_turned_back())
    # No floor has these normals. They reach the last bits of the clipping.
    sideways = base | {"forward": (0, 1, 0), "right": (0, 1, 0)}
    cases += grid(sideways, ground_normal=[(1, 0, 0)], velocity=[(-30, 0, 0)])
    cases += grid(base, ground_normal=[(0, 0, 0.9)], velocity=[(50, 9, -z) for z in (30, 77, 190)])
    return ProbeGroup.of(functions.WALK, cases + inputs.RandomInputs().variations(base, 24))


def _nearly_turned_back() -> list[tuple[float, ...]]:
    """Velocities whose product with themselves, once clipped to a level floor, is -0.5 or next to it."""
    down = vector(z=-23)
    product = float(dot(down, clip_velocity(down, vector(z=1))))
    return [(math.sqrt(wanted - product), 0, -23) for wanted in near_float(-0.5)]
