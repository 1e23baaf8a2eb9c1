"""Named checks that run one scene at many sizes: size may choose the method, and never the result."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.integrate import solve_ivp

from verimove.arguments import Array
from verimove.scene import Body, Mesh, Plane, Scene
from verimove.verify.space.budgets import AT_AN_IMPACT, MOMENTUM, OVER_A_RUN, TOLERANCE, CheckFailed, Tally
from verimove.verify.space.checks.closed_forms import G
from verimove.verify.space.checks.lasting import under_gravity
from verimove.verify.space.checks.measurements import Measurement, error_of, holds
from verimove.verify.space.invariants import MAX_OVERLAP
from verimove.verify.space.relations import Relations, stated_error
from verimove.verify.space.simulators import SpaceFactory, space_at

_RADIUS = 0.5
_IDLE_COUNTS = (1, 2, 12, 13, 14, 96, 97, 98, 124, 125, 126)  # with three more: around 4, 16, 100 and 128
_MASSES = (1, 30, 31, 1e3, 1e4, 1e5, 1e6)
_DRIFT_SPEED = 2.5e-4  # a speed at which a pile would sleep, if it were not drifting
_BOWL_RADIUS = 2.0
_BALL_RADIUS = 0.1
_START_ANGLE = 0.4  # radians from the bottom of the bowl


def _on_a_floor(bodies: list[Body], restitution: float = 1, friction: float = 0) -> Scene:
    return under_gravity(1, *bodies, restitution=restitution, friction=friction)


def _ball(x: float, y: float, layer: int = 0, velocity: tuple[float, float, float] = (0, 0, 0)) -> Body:
    return Body(radius=_RADIUS, position=(x, y, layer + _RADIUS), velocity=velocity)


def _relation(what: str, scene: Scene, make_space: SpaceFactory, *quantities: str) -> Iterator[Measurement]:
    """The worst share of the budget for momentum, or for each of the energies. Each must have been judged."""
    tally = Tally()
    check = Relations.check_momentum if MOMENTUM in quantities else Relations.check_energy
    try:
        check(Relations(scene, make_space, tally))
    except CheckFailed as error:
        yield holds(f"{what} keep to the budget ({error.text})", False)
        return
    for quantity in quantities:
        share = tally.shares[quantity].worst_share if tally.shares[quantity].compared else math.inf
        yield Measurement(f"share of the budget for {quantity}, {what}", share, 0, 1)


def _elastic(what: str, scene: Scene, make_space: SpaceFactory) -> Iterator[Measurement]:
    for where, each in (("without", replace(scene, gravity=(0, 0, 0))), ("with", scene)):
        yield from _relation(f"{what} {where} gravity", each, make_space, AT_AN_IMPACT, OVER_A_RUN)


def elastic_energy(counts: Sequence[int], make_space: SpaceFactory) -> Iterator[Measurement]:
    """Energy is kept by two close-packed layers of touching balls on a floor, which are struck off centre."""
    for count in counts:
        side = math.ceil(math.sqrt((count - 1) / 2))
        cells = itertools.islice(itertools.product(range(side), range(side), range(2)), count - 1)
        layers = [_ball(x * math.sqrt(0.75), y + x % 2 / 2, layer) for x, y, layer in cells]
        scene = _on_a_floor([_ball(-1.5, 0.25, velocity=(5, 0, 0)), *layers])
        yield from _elastic(f"{count:,} bodies", scene, make_space)


def exact_fits(counts: Sequence[int], make_space: SpaceFactory) -> Iterator[Measurement]:
    """A row fits between two walls, and is struck aslant from above. Pair by pair, that would never end."""
    for count in counts:
        ends = (("left", -_RADIUS, 1), ("right", count - _RADIUS, -1))
        walls = [Plane(name, point=(x, 0, 0), normal=(inward, 0, 0)) for name, x, inward in ends]
        scene = _on_a_floor([*(_ball(x, 0) for x in range(count)), _ball(0.25, 0, 2, (0, 0, -4))])
        yield from _elastic(f"{count:,} bodies", replace(scene, planes=[*scene.planes, *walls]), make_space)


def mass_ratios(make_space: SpaceFactory) -> Iterator[Measurement]:
    """An elastic ball bounces on a heavy one, and a heavy ball rests on a column of light ones."""
    for mass in _MASSES:
        anvil = replace(_ball(0, 0), mass=mass)
        scene = _on_a_floor([anvil, _ball(0, 0, 2, (0, 0, -4))])
        yield from _elastic(f"a ball on a mass of {mass:g}", scene, make_space)
        column = [*(_ball(0, 0, layer) for layer in range(3)), replace(_ball(0, 0, 3), mass=mass)]
        end = space_at(make_space, _on_a_floor(column, 0.5, 0.5), 1).positions
        start = [each.position for each in column]
        yield error_of(f"a column under a mass of {mass:g}", end, start, TOLERANCE)


def drifting_rows(counts: Sequence[int], make_space: SpaceFactory) -> Iterator[Measurement]:
    """A plastic impact leaves a row on a smooth floor slower than the speed at which a pile may sleep."""
    for count in counts:
        striker = _ball(-1, 0, velocity=(_DRIFT_SPEED * (count + 1), 0, 0))
        scene = replace(_on_a_floor([striker, *(_ball(x, 0) for x in range(count))], 0), duration=3)
        yield from _relation(f"{count:,} bodies", scene, make_space, MOMENTUM)


def idle_neighbours(make_space: SpaceFactory) -> Iterator[Measurement]:
    """A ball strikes two in line. A row touches the first of those from the side, and takes no impact."""
    line = [_ball(-1.1, 0, velocity=(2, 0, 0)), _ball(0, 0), _ball(1, 0)]
    for restitution, friction in itertools.product((0, 0.5, 1), (0, 0.2)):
        alone = space_at(make_space, _on_a_floor(line, restitution, friction), 0.3)
        for count in _IDLE_COUNTS:
            row = [_ball(0, place + 1) for place in range(count)]
            beside = space_at(make_space, _on_a_floor(line + row, restitution, friction), 0.3)
            what = f"the line beside {count}, at a restitution of {restitution} and a friction of {friction}"
            budget = _RADIUS * float(stated_error(beside.accuracy))
            yield error_of(what, beside.positions[: len(line)], alone.positions, budget)


def idle_loads(counts: Sequence[int], make_space: SpaceFactory) -> Iterator[Measurement]:
    """A ball strikes the foot of a column sideways. The rest of that island takes no impact.

    In a pile the foot may have sunk, which tilts the impact, and changes the speed by the square of that.
    """
    for count, restitution in itertools.product(counts, (0.1, 0.5, 0.9)):
        column = [_ball(0, 0, layer) for layer in range(count)]
        scene = _on_a_floor([_ball(-1.5, 0, velocity=(5, 0, 0)), *column], restitution)
        space = space_at(make_space, scene, 0.15)
        budget = 5 * MAX_OVERLAP**2 if space.pile_steps else TOLERANCE
        what = f"speed left by a column of {count}, at a restitution of {restitution}"
        yield Measurement(what, space.velocities[0, 0], 5 * (1 - restitution) / 2, budget)


def _bowl(cells: int) -> Mesh:
    """A square patch of a sphere whose centre is the origin. The ball's path is along none of its edges."""
    x, y = np.meshgrid(np.linspace(-1, 1, cells + 1), np.linspace(-0.97, 1.03, cells + 1))
    at = np.arange(x.size).reshape(x.shape)
    a = at[:-1, :-1]
    b = at[1:, :-1]
    c = at[1:, 1:]
    d = at[:-1, 1:]
    vertices = np.stack([x, y, -np.sqrt(_BOWL_RADIUS**2 - x**2 - y**2)], -1).reshape(-1, 3)
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Mesh("bowl", vertices.tolist(), tuple((i, j, k) for i, j, k in triangles.tolist()))


def _in_the_bowl(angle: float, distance: float = _BOWL_RADIUS - _BALL_RADIUS) -> Array:
    return np.multiply([0.8 * math.sin(angle), 0.6 * math.sin(angle), -math.cos(angle)], distance)


def finer_meshes(sizes: Sequence[int], make_space: SpaceFactory) -> Iterator[Measurement]:
    """A ball in a smooth sphere is a pendulum. On a mesh it deviates in proportion to the cells' size."""
    start = (_START_ANGLE, 0)  # the pendulum's angle and its rate
    for restitution, friction, verb in ((0, 0, "slides"), (0.5, 0, "bounces"), (0, 1, "rolls")):
        rate = G / (_BOWL_RADIUS - _BALL_RADIUS) * (5 / 7 if friction else 1)
        smooth = solve_ivp(lambda _, y, k=rate: (y[1], -k * math.sin(y[0])), (0, 1), start, rtol=1e-9)
        errors = []
        for cells in sizes:
            clearance = 2 / (_BOWL_RADIUS * cells**2)  # so that the ball starts above every chord
            x, y, z = _in_the_bowl(_START_ANGLE, _BOWL_RADIUS - _BALL_RADIUS - clearance)
            scene = _on_a_floor([Body(radius=_BALL_RADIUS, position=(x, y, z))], restitution, friction)
            end = space_at(make_space, replace(scene, planes=[], obstacles=[_bowl(cells)]), 1).positions
            errors.append(math.dist(end[0], _in_the_bowl(smooth.y[0, -1])))
        for cells, coarse, fine in zip(sizes[1:], errors, errors[1:], strict=False):
            yield Measurement(f"error where it {verb} on {2 * cells**2:,} triangles", fine, 0, coarse / 2)
