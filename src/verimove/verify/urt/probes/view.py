"""Probes of the view angles and the basis vectors."""

import math

import numpy as np

from verimove.oracles.urt import Command, Game, basis, functions
from verimove.verify.urt.probes.cases import Behaviour, Case, every_bit, grid, near, sliced, whole
from verimove.verify.urt.scene import STATE

_TOLERANCE = 1e-6  # a few roundings of numbers up to 1, and of an angle up to a half turn


def view_angles() -> Behaviour:
    def aimed(pitch: int, yaw: int = 3001, roll: int = -77) -> Case:
        return {"arguments": (STATE, Command(angles=(pitch, yaw, roll)))}

    base = {"type": 0, "more_flags": 0, "health": 100, "delta_angles": (0, 0, 0), "view_angles": (1, 2, 3)}
    base |= aimed(500)
    cases = grid(base, type=range(7), health=near(0)) + grid(base, type=[5], more_flags=[2048])
    cases += every_bit(base | {"health": 0}, "more_flags")
    for word in near(-18000, 14000, -32768, 32767):
        cases += [
            base | aimed(word, word, word),
            base | aimed(word + 65536 - 100) | {"delta_angles": (100, 5, 6)},
        ]
    for word in 65536, 65537, 2**31 - 20000, -(2**31), 20000 - 2**31:
        cases += grid(
            base | aimed(word, word, word), delta_angles=[(0, 0, 0), (100, 100, 100), (-20000, 1, 2)]
        )
    return whole(functions.VIEW_ANGLES, cases)


def basis_vectors() -> Behaviour:
    triples = [(0, 0, 0), (90, 90, 90), (30, 45, 60), (-30, -135, -10), (180, 180, 180), (87.890625, 0, 90)]
    base = {"command": Command(angles=(1, 2, 3))}
    cases = grid(base, view_angles=triples, skip_view=[0, 1])
    turned: Case = {"view_angles": (0, 0, 0), functions.VIEW_ANGLES: {"view_angles": (12.3, -45.6, 7.8)}}
    cases += grid(base | turned, skip_view=near(0))
    return sliced("basis vectors", 53789, 54022, basis, cases)._replace(also=_is_the_rotation)


def _is_the_rotation(game: Game) -> str | None:
    """Apart from the oracle's formulas: the product of three turns, in double precision."""
    turns = []
    for degrees, (a, b) in zip(game.view_angles.tolist(), [(2, 0), (0, 1), (1, 2)], strict=True):
        turn = np.eye(3)
        angle = math.radians(degrees)
        turn[[a, a, b, b], [a, b, a, b]] = math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
        turns.append(turn)
    pitch, yaw, roll = turns
    axes = np.array([game.forward, -game.right, game.up], float)
    if abs(axes @ axes.T - np.eye(3)).max() > _TOLERANCE:
        return "the axes are not of unit length and at right angles"
    if abs(axes.T - yaw @ pitch @ roll).max() > _TOLERANCE:
        return "the axes are not those of the turn by roll, pitch and yaw"
    return None
