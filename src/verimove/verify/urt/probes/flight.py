"""Probes of flying and noclip, and of the two slices that move the player."""

from verimove.oracles.urt import Command, flight, functions
from verimove.verify.urt.probes.cases import Behaviour, Case, Dice, beside, grid, on_axis, sliced, whole

STEERING: Case = {
    "command": Command(),
    "forward_move": 127,
    "right_move": -50,
    "up_move": 20,
    "forward": (0.6, 0.64, -0.48),
    "right": (0.73, -0.68, 0.07),
    "velocity": (120, -35, 8),
    functions.COMMAND_SCALE: 1.3,
}
IDLE: Case = dict.fromkeys(["forward_move", "right_move", "up_move"], 0)


def _updates() -> list[Case]:
    speeds = [0.5, *beside(1), *beside(-1)]
    velocities = [(0, 0, 0), (1, -1, 1), (0.3, -250.7, 1), (320.1, -0.9, 77.7)]
    cases = grid({"position": (0.1, -1000.3, 0)}, velocity=velocities, frame_time=[0, 0.016, 1])
    for axis in range(3):
        cases += grid({"position": (0, 0.001, 0)}, velocity=on_axis(axis, speeds), frame_time=[0, 0.016, 1])
    return cases


def flying_update() -> Behaviour:
    return sliced("position, flying", 42671, 42836, flight.advance_unless_slow, _updates())


def noclip_update() -> Behaviour:
    return sliced("position, noclip", 45813, 45885, flight.advance, _updates())


def _steered() -> list[Case]:
    base = STEERING | {"position": (5, 6, 7), "frame_time": 0.008}
    cases = grid(base, {functions.COMMAND_SCALE: beside(0)})
    cases += grid(base | IDLE, {functions.COMMAND_SCALE: [0, 1]})
    cases += grid(base, {functions.ACCELERATE: [{"velocity": (1, -1, 0)}, {"velocity": (0, 9, 0)}]})
    cases += grid(base | {functions.COMMAND_SCALE: 0}, forward_move=[-127])  # where a -0 would show
    return cases + Dice().scatter(base, 12)


def fly() -> Behaviour:
    cases = _steered()
    return whole(functions.FLY, [*cases, cases[-1] | {functions.FRICTION: {"velocity": (3, 2, 1)}}])


def noclip() -> Behaviour:
    cases = _steered()
    speeds = [0, 60.5, *beside(1), *beside(100)]
    return whole(
        functions.NOCLIP, cases + grid(cases[-1], velocity=on_axis(2, speeds), frame_time=[0.001, 0.09, 0.2])
    )
