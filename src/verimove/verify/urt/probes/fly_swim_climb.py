"""Probes of flying, noclip, swimming and climbing, and of the two slices that move a flying player."""

from verimove.oracles.urt import Trace, UserCmd, codes, fly_swim_climb, functions
from verimove.verify.urt.probes import inputs
from verimove.verify.urt.probes.ground import BOX
from verimove.verify.urt.probes.inputs import Inputs, ProbeGroup, every_bit, grid, near, near_float, on_axis

_MOVES: Inputs = {"forward_move": 127, "right_move": -50, "up_move": 20}
_AXES: Inputs = {"forward": (0.6, 0.64, -0.48), "right": (0.73, -0.68, 0.07)}
STEERING = {"command": UserCmd(), **_MOVES, **_AXES, "velocity": (120, -35, 8), functions.COMMAND_SCALE: 1.3}
IDLE: Inputs = dict.fromkeys(_MOVES, 0)
_MOVING = STEERING | {"flags": 0, "speed": 220, "on_plane": 1, "ground_normal": (0, 0, 1), functions.SLIDE: 0}


def position_updates() -> list[ProbeGroup]:
    """Probes of the slices at the ends of PM_FlyMove and PM_NoclipMove that move the player."""
    speeds = [0.5, *near_float(1), *near_float(-1)]
    velocities = [(0, 0, 0), (1, -1, 1), (0.3, -250.7, 1), (320.1, -0.9, 77.7)]
    cases = grid({"position": (0.1, -1000.3, 0)}, velocity=velocities, frame_time=[0, 0.016, 1])
    for axis in range(3):
        cases += grid({"position": (0, 0.001, 0)}, velocity=on_axis(axis, speeds), frame_time=[0, 0.016, 1])
    return [
        ProbeGroup.of_slice("position, flying", 42671, 42836, fly_swim_climb.advance_unless_slow, cases),
        ProbeGroup.of_slice("position, noclip", 45813, 45885, fly_swim_climb.advance, cases),
    ]


def _steered() -> list[Inputs]:
    base = STEERING | {"position": (5, 6, 7), "frame_time": 0.008}
    cases = grid(base, {functions.COMMAND_SCALE: near_float(0)})
    cases += grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]})
    cases += grid(base, {functions.ACCELERATE: [{"velocity": (1, -1, 0)}, {"velocity": (0, 9, 0)}]})
    cases += grid(base | {functions.COMMAND_SCALE: 0}, forward_move=[-127])  # where a -0 would show
    return cases + inputs.RandomInputs().variations(base, 12)


def fly_move() -> ProbeGroup:
    """Probes of PM_FlyMove."""
    cases = _steered()
    return ProbeGroup.of(functions.FLY, [*cases, cases[-1] | {functions.FRICTION: {"velocity": (3, 2, 1)}}])


def noclip_move() -> ProbeGroup:
    """Probes of PM_NoclipMove, which has its own friction."""
    cases = _steered()
    speeds = [0, 60.5, *near_float(1), *near_float(100)]
    cases += grid(cases[-1], velocity=on_axis(2, speeds), frame_time=[0.001, 0.09, 0.2])
    return ProbeGroup.of(functions.NOCLIP, cases)


def _along_the_ground(base: Inputs) -> list[Inputs]:
    sideways = base | IDLE | {"right_move": 1, "right": (1, 0, 0)}
    cases = grid(sideways, {functions.COMMAND_SCALE: [0, *near_float(110)]}, on_plane=[0, 1])
    cases += grid(base, {functions.COMMAND_SCALE: near_float(0)})
    cases += grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]})
    cases += grid(base, velocity=on_axis(2, [-40, *near_float(0)]), on_plane=[0, 1])
    cases += grid(base, velocity=[(x, 41.3, 0) for x in (7.7, 90.1, -133.9)])
    rng = inputs.RandomInputs()
    return cases + rng.variations(base, 12) + rng.variations(base | {"on_plane": 0}, 4)


def water_move() -> ProbeGroup:
    """Probes of PM_WaterMove."""
    base = _MOVING | {functions.START_WATER_JUMP: 0}
    cases = grid(base, {functions.START_WATER_JUMP: [0, 1], functions.SLIDE: [0, 1]}, flags=[0, -1])
    return ProbeGroup.of(functions.SWIM, cases + _along_the_ground(base))


def ladder_move() -> ProbeGroup:
    """Probes of the move on a ladder."""
    base = _MOVING | {functions.JUMP: 0}
    cases = every_bit(base, "flags") + grid(base, {functions.JUMP: [(1, {"flags": codes.PMF_LEFT_LADDER})]})
    cases += grid(base, forward_move=near(-100, 0, 100), right_move=[0, 9], speed=[1000], on_plane=[0])
    return ProbeGroup.of(functions.LADDER, cases + _along_the_ground(base))


def ledge_move() -> ProbeGroup:
    """Probes of the climb onto a ledge."""
    base = _MOVING | BOX | {functions.TRACE: Trace.of()}
    cases = grid(base, forward_move=near(0), right_move=[0, 77], on_plane=[0, 1])
    cases += grid(base, {functions.TRACE: [Trace.of(fraction=each) for each in near_float(1)]})
    cases += grid(base | IDLE, forward=[(0, 0, 1)], right=[(0, 0, -1)], on_plane=[0, 1])  # 0 or -0
    return ProbeGroup.of(functions.LEDGE, cases + grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]}))
