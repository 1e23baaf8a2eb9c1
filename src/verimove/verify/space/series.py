"""Named checks that run one scene at many sizes: size may choose the method, and never the result."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

from verimove.arguments import Array
from verimove.scene import Body, Mesh, Plane, Scene
from verimove.space import Space
from verimove.verify.space.checks import Measure, error_of, holds
from verimove.verify.space.gates import Gate
from verimove.verify.space.gates.closed_forms import G
from verimove.verify.space.invariants import OVERLAP
from verimove.verify.space.relations import (
    AT_AN_IMPACT,
    MOMENTUM,
    OVER_A_RUN,
    Relations,
    new_tally,
    stated_error,
)
from verimove.verify.space.scales import TOLERANCE
from verimove.verify.space.sides import Differs, Opener, by_engine, reach

_RADIUS = 0.5
_IDLE = (1, 2, 12, 13, 14, 96, 97, 98, 124, 125, 126)  # with three more, beside 4, 16, 100 and 128
_HEAVY = (1, 30, 31, 1e3, 1e4, 1e5, 1e6)
_DRIFT = 2.5e-4
# radii, and radians from the bottom
_BOWL = 2.0
_BALL = 0.1
_START = 0.4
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


def _related(
    what: str, scene: Scene, open_space: Opener, check: Callable[[Relations], None], *quantities: str
) -> Iterator[Measure]:
    """Each quantity's worst share of its budget. It must have been judged."""
    tally = new_tally()
    try:
        check(Relations(scene, open_space, tally))
    except Differs as error:
        yield holds(f"{what} keep to the budget ({error.args[1]})", False)
        return
    for quantity in quantities:
        share = tally.shares[quantity].worst_share if tally.shares[quantity].compared else math.inf
        yield Measure(f"share of the budget for {quantity}, {what}", share, 0, 1)


def _elastic(what: str, scene: Scene, open_space: Opener) -> Iterator[Measure]:
    for where, each in (("without", replace(scene, gravity=(0, 0, 0))), ("with", scene)):
        title = f"{what} {where} gravity"
        yield from _related(title, each, open_space, Relations.check_energy, AT_AN_IMPACT, OVER_A_RUN)


def elastic_energy(counts: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """Of two close-packed layers of touching balls on a floor, which are struck off centre."""
    for count in counts:
        side = math.ceil(math.sqrt((count - 1) / 2))
        cells = itertools.islice(itertools.product(range(side), range(side), range(2)), count - 1)
        layers = [_ball(x * math.sqrt(0.75), y + x % 2 / 2, layer) for x, y, layer in cells]
        scene = _on_a_floor([_ball(-1.5, 0.25, velocity=(5, 0, 0)), *layers])
        yield from _elastic(f"{count:,} bodies", scene, open_space)


def exact_fits(counts: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """A row fits between two walls, and is struck aslant from above. Pair by pair, that would never end."""
    for count in counts:
        ends = (("left", -_RADIUS, 1), ("right", count - _RADIUS, -1))
        walls = [Plane(name, point=(x, 0, 0), normal=(inward, 0, 0)) for name, x, inward in ends]
        scene = _on_a_floor([*(_ball(x, 0) for x in range(count)), _ball(0.25, 0, 2, (0, 0, -4))])
        yield from _elastic(f"{count:,} bodies", replace(scene, planes=[*scene.planes, *walls]), open_space)


def mass_ratios(open_space: Opener) -> Iterator[Measure]:
    """An elastic ball bounces on a heavy one, and a heavy ball rests on a column of light ones."""
    for mass in _HEAVY:
        anvil = replace(_ball(0, 0), mass=mass)
        scene = _on_a_floor([anvil, _ball(0, 0, 2, (0, 0, -4))])
        yield from _elastic(f"a ball on a mass of {mass:g}", scene, open_space)
        column = [*(_ball(0, 0, layer) for layer in range(3)), replace(_ball(0, 0, 3), mass=mass)]
        end = by_engine(open_space, _on_a_floor(column, 0.5, 0.5), 1).state.position
        yield error_of(
            f"a column under a mass of {mass:g}", end, [each.position for each in column], TOLERANCE
        )


def drifting_rows(counts: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """A plastic blow leaves a row on a smooth floor slower than the speed at which a pile may sleep."""
    for count in counts:
        striker = _ball(-1, 0, velocity=(_DRIFT * (count + 1), 0, 0))
        scene = replace(_on_a_floor([striker, *(_ball(x, 0) for x in range(count))], 0), duration=3)
        yield from _related(f"{count:,} bodies", scene, open_space, Relations.check_momentum, MOMENTUM)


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


def idle_loads(counts: Sequence[int], open_space: Opener) -> Iterator[Measure]:
    """A ball strikes the foot of a column sideways. The rest of that island takes no blow.

    In a pile the foot may have sunk, which tilts the blow, and changes the speed by the square of that.
    """
    for count, restitution in itertools.product(counts, (0.1, 0.5, 0.9)):
        column = [_ball(0, 0, layer) for layer in range(count)]
        scene = _on_a_floor([_ball(-1.5, 0, velocity=(5, 0, 0)), *column], restitution)
        reach(space := open_space(scene), 0.15)
        budget = 5 * OVERLAP**2 if space.pile_steps else TOLERANCE
        what = f"speed left by a column of {count}, at a restitution of {restitution}"
        yield Measure(what, space.velocities[0, 0], 5 * (1 - restitution) / 2, budget)


def _bowl(cells: int) -> Mesh:
    """A square patch of a sphere whose centre is the origin. The ball's way is along none of its edges."""
    x, y = np.meshgrid(np.linspace(-1, 1, cells + 1), np.linspace(-0.97, 1.03, cells + 1))
    at = np.arange(x.size).reshape(x.shape)
    a = at[:-1, :-1]
    b = at[1:, :-1]
    c = at[1:, 1:]
    d = at[:-1, 1:]
    vertices = np.stack([x, y, -np.sqrt(_BOWL**2 - x**2 - y**2)], -1).reshape(-1, 3)
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Mesh("bowl", vertices.tolist(), tuple((i, j, k) for i, j, k in triangles.tolist()))


def _in_the_bowl(angle: float, distance: float = _BOWL - _BALL) -> Array:
    return np.multiply([0.8 * math.sin(angle), 0.6 * math.sin(angle), -math.cos(angle)], distance)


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
    counts = (3, 4, 5, 16, 17, 100, 101, 128, 129, 257)
    return {
        "elastic energy is kept by any number of bodies": partial(
            elastic_energy, counts + (801, 1001, 5000, 6001) * soak
        ),
        "an exact fit keeps elastic energy": partial(exact_fits, (2, *counts[: 5 + 4 * soak])),
        "the laws hold at any ratio of masses": mass_ratios,
        "a drifting row keeps its momentum": partial(drifting_rows, counts),
        "idle neighbours change nothing": idle_neighbours,
        "an idle load changes no rebound": partial(idle_loads, counts),
        "a finer mesh converges": partial(finer_meshes, [32 * _FINER**step for step in range(2 + soak)]),
    }
