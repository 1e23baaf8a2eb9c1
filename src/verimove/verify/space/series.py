"""Named checks that run one scene at many sizes: size may choose the method, and never the result."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

from verimove.scene import Body, Mesh, Plane, Scene
from verimove.scene.numbers import Array
from verimove.space import Space
from verimove.verify.space.checks import Measure, error_of, holds
from verimove.verify.space.gates import Gate
from verimove.verify.space.gates.closed_forms import G
from verimove.verify.space.relations import (
    AT_AN_IMPACT,
    IMPACT_BUDGET,
    OVER_A_RUN,
    RUN_BUDGET,
    Relations,
    new_tally,
    stated_error,
)
from verimove.verify.space.sides import Differs, Opener, by_engine, reach

_RADIUS = 0.5
_IDLE = (1, 2, 12, 13, 14, 96, 97, 98, 124, 125, 126)  # with three more, beside 4, 16, 100 and 128
_BOWL, _BALL, _START = 2.0, 0.1, 0.4  # radii, and radians from the bottom
_FINER = 4  # times as many cells on a side, which must at least halve the error


def _on_a_floor(bodies: list[Body], restitution: float = 1, friction: float = 0) -> Scene:
    floor = Plane("floor", normal=(0, 0, 1))
    return Scene(
        bodies=bodies,
        planes=[floor],
        gravity=(0, 0, -G),
        restitution=restitution,
        friction=friction,
        duration=1,
    )


def _ball(x: float, y: float, layer: int = 0, velocity: tuple[float, float, float] = (0, 0, 0)) -> Body:
    return Body(radius=_RADIUS, position=(x, y, layer + _RADIUS), velocity=velocity)


def elastic_energy(counts: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """Of two close-packed layers of touching balls on a floor, which are struck off centre."""
    for count in counts:
        side, tally = math.ceil(math.sqrt((count - 1) / 2)), new_tally()
        cells = itertools.islice(itertools.product(range(side), range(side), range(2)), count - 1)
        layers = [_ball(x * math.sqrt(0.75), y + x % 2 / 2, layer) for x, y, layer in cells]
        scene = _on_a_floor([_ball(-1.5, 0.25, velocity=(5, 0, 0)), *layers])
        for each in (replace(scene, gravity=(0, 0, 0)), scene):
            try:
                Relations(each, open_space, tally).check_energy()
            except Differs as error:
                yield holds(f"{count:,} bodies keep to the budget ({error.args[1]})", False)
        yield holds(f"some impacts among {count:,} bodies", tally.shares[AT_AN_IMPACT].compared)
        for quantity, budget in ((AT_AN_IMPACT, IMPACT_BUDGET), (OVER_A_RUN, RUN_BUDGET)):
            yield Measure(f"change of {quantity}, {count:,} bodies", tally.shares[quantity].worst, 0, budget)


def idle_neighbours(open_space: Opener) -> Iterator[Measure]:
    """A ball strikes two in line. A row touches the first of those from the side, and takes no blow."""

    def ended(scene: Scene) -> Space:
        reach(space := open_space(scene), 0.3)
        return space

    line = [_ball(-1.1, 0, velocity=(2, 0, 0)), _ball(0, 0), _ball(1, 0)]
    for restitution, friction in itertools.product((0, 0.5, 1), (0, 0.2)):
        alone = ended(_on_a_floor(line, restitution, friction))
        for count in _IDLE:
            row = [_ball(0, place + 1) for place in range(count)]
            beside = ended(_on_a_floor(line + row, restitution, friction))
            what = f"the line beside {count}, at a restitution of {restitution} and a friction of {friction}"
            budget = _RADIUS * float(stated_error(beside.accuracy))
            yield error_of(what, beside.positions[: len(line)], alone.positions, budget)


def _bowl(cells: int) -> Mesh:
    """A square patch of a sphere whose centre is the origin. The ball's way is along none of its edges."""
    x, y = np.meshgrid(np.linspace(-1, 1, cells + 1), np.linspace(-0.97, 1.03, cells + 1))
    at = np.arange(x.size).reshape(x.shape)
    a, b, c, d = at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]
    vertices = np.stack([x, y, -np.sqrt(_BOWL**2 - x**2 - y**2)], -1).reshape(-1, 3)
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Mesh("bowl", vertices.tolist(), triangles.tolist())


def _in_the_bowl(angle: float, distance: float = _BOWL - _BALL) -> Array:
    return distance * np.array([0.8 * math.sin(angle), 0.6 * math.sin(angle), -math.cos(angle)])


def finer_meshes(sizes: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """A ball in a smooth sphere is a pendulum. On a mesh it strays in proportion to the cells' size."""
    for restitution, friction, way in ((0, 0, "slides"), (0.5, 0, "bounces"), (0, 1, "rolls")):
        rate = G / (_BOWL - _BALL) * (5 / 7 if friction else 1)
        smooth = solve_ivp(
            lambda _, y, k: (y[1], -k * math.sin(y[0])), (0, 1), (_START, 0), args=(rate,), rtol=1e-9
        )
        errors = []
        for cells in sizes:
            x, y, z = _in_the_bowl(_START, _BOWL - _BALL - 2 / (_BOWL * cells**2))  # clear of every chord
            scene = _on_a_floor([Body(radius=_BALL, position=(x, y, z))], restitution, friction)
            end = by_engine(open_space, replace(scene, planes=[], obstacles=[_bowl(cells)]), 1).state.position
            errors.append(math.dist(end[0], _in_the_bowl(smooth.y[0, -1])))
        for cells, coarse, fine in zip(sizes[1:], errors, errors[1:], strict=False):
            yield Measure(f"error where it {way} on {2 * cells**2:,} triangles", fine, 0, coarse / 2)


def series(soak: bool) -> dict[str, Gate]:
    """The checks, by name."""
    counts = (3, 4, 5, 16, 17, 100, 101, 128, 129, 257) + (801, 1001, 5000, 6001) * soak
    return {
        "elastic energy is kept by any number of bodies": partial(elastic_energy, counts),
        "idle neighbours change nothing": idle_neighbours,
        "a finer mesh converges": partial(finer_meshes, [32 * _FINER**step for step in range(2 + soak)]),
    }
