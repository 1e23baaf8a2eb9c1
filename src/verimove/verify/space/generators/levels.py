"""Obstacles: blocks, convex solids, capsules and meshes."""

import itertools

import numpy as np

from verimove.arguments import Array
from verimove.scene import Block, Capsule, Convex, Mesh
from verimove.verify.space.generators.draft import AIMED, Draft, vector
from verimove.verify.space.generators.rolling import UP, drop, launch, lay_floor, lay_walls, unit

_CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def _name(draft: Draft) -> str:
    return f"o{len(draft.obstacles)}"


def _block(draft: Draft, low: Array, high: Array) -> None:
    draft.build(Block(_name(draft), vector(low), vector(high), **draft.material()), [low, high])


def _solid(draft: Draft, points: Array) -> None:
    draft.build(Convex(_name(draft), tuple(map(vector, points)), **draft.material()), points)


def _capsule(draft: Draft, one: Array, other: Array, radius: float) -> None:
    capsule = Capsule(_name(draft), (vector(one), vector(other)), radius, **draft.material())
    draft.build(capsule, [end + side * radius for end in (one, other) for side in (-1, 1)])


def _mesh(draft: Draft, vertices: Array, triangles: list[tuple[int, int, int]], hollow: bool = False) -> None:
    """As meshes really come: wound either way, with repeated triangles and some of no area."""
    a, b, _ = draft.pick(triangles)
    vertices = np.vstack([vertices, (vertices[a] + vertices[b]) / 2])
    spoilt = [(a, a, a), (a, b, b), (a, len(vertices) - 1, b), draft.pick(triangles), draft.pick(triangles)]
    faces = [each[::-1] if draft.one_in(3) else each for each in triangles + spoilt * (not draft.one_in(3))]
    mesh = Mesh(_name(draft), tuple(map(vector, vertices)), tuple(faces), **draft.material())
    draft.build(mesh, [] if hollow else vertices)


def _sheet(draft: Draft, heights: Array, cell: float) -> None:
    """A square grid about the origin."""
    side = len(heights)
    x, y = (np.mgrid[:side, :side] - (side - 1) / 2) * cell
    triangles = []
    for corner in (row * side + column for row in range(side - 1) for column in range(side - 1)):
        ring = [corner, corner + 1, corner + side + 1, corner + side] * 2
        a, b, c, d = ring[draft.pick([0, 1]) :][:4]
        triangles += [(a, b, c), (a, c, d)]
    _mesh(draft, np.stack([x, y, heights], axis=-1).reshape(-1, 3), triangles, hollow=True)


def _lump(draft: Draft, middle: Array, size: float) -> Array:
    """Points in general position, or a turned box with some more points on its faces and inside."""
    if draft.one_in(2):
        return np.array([middle + draft.arrow(size / 2, size) for _ in range(draft.pick([4, 6, 12]))])
    turn = np.linalg.qr(draft.random.standard_normal((3, 3)))[0]
    points = np.vstack([_CUBE, np.eye(3), np.zeros(3)]) * draft.random.uniform(0.2, 0.6, 3) * size
    return np.asarray(middle + points @ turn)


def _anything(draft: Draft, middle: Array, size: float) -> None:
    kind = draft.pick(["block", "solid", "capsule", "mesh"])
    half = draft.random.uniform(0.1, 0.6, 3) * size
    if kind == "block":
        _block(draft, middle - half, middle + half)
    elif kind == "solid":
        _solid(draft, _lump(draft, middle, size))
    elif kind == "capsule":
        arm = draft.arrow(0, size) * (not draft.one_in(4))
        _capsule(draft, middle - arm, middle + arm, draft.between(0.02, 0.4) * size)
    else:
        _mesh(
            draft, middle + np.array([draft.arrow(size / 2, size) for _ in range(4)]), [(0, 1, 2), (1, 2, 3)]
        )


def obstacles(draft: Draft) -> None:
    """Impacts on faces, edges and corners, each pair with its own material."""
    draft.enclose(draft.random.uniform(4, 5, 3) * draft.size ** (1 / 3))
    draft.friction = draft.pick([0, 0.3])
    draft.own_share = 0.4
    draft.deadest = 0.6
    for _ in range(draft.count(2, 4)):
        _anything(draft, draft.arrow(0, 1.5), 1.1)
    for name in draft.scatter(draft.count(2, 4), (0.1, 0.5), speed=0):
        heading = unit(draft.arrow(0, 1) - draft.start(name))
        own = draft.material()
        draft.change(name, velocity=heading * draft.between(3, 8), spin=draft.arrow(0, 10), **own)


def thin_obstacle(draft: Draft) -> None:
    """A bullet at a triangle, a wire or a plate, which it crosses in a sliver of any step."""
    draft.duration, corners = 0.2, np.array([draft.arrow(0.5, 1) for _ in range(3)])
    goal = corners.T @ draft.random.dirichlet([0.3] * 3)
    kind = draft.pick(["triangle", "wire", "plate"])
    if kind == "triangle":
        draft.build(Mesh(AIMED[1], tuple(map(vector, corners)), ((0, 1, 2),)), corners)
    elif kind == "wire":
        draft.build(Capsule(AIMED[1], (vector(goal - corners[0]), vector(goal + corners[0])), 1e-3), corners)
    else:
        draft.build(
            Block(AIMED[1], vector(goal - (1, 1, 1e-4)), vector(goal + draft.between(1e-4, 1e-3))), corners
        )
    velocity = draft.arrow(200, 2000)
    when = draft.between(0.05, 0.15)
    start = goal + draft.arrow(0, 0.009) - (velocity + np.multiply(draft.gravity, when / 2)) * when
    draft.add(AIMED[0], radius=draft.log_between(0.01, 0.03), position=start, velocity=velocity)


def seams(draft: Draft) -> None:
    """A floor of flush tiles, of every kind, that ends in a drop."""
    lay_floor(draft)
    height = draft.between(0.2, 0.8)
    radius = draft.between(0.1, 0.4)
    for x, y in itertools.product((-1.5, -0.5, 0.5), (-1.0, 0.0)):
        low = np.array([x, y, 0])
        high = np.array([x + 1, y + 1, height])
        corners = np.where(_CUBE < 0, low, high)
        kind = draft.pick(["block", "block", "solid", "mesh"])
        if kind == "block":
            _block(draft, low, high)
        elif kind == "solid":
            _solid(draft, corners)
        else:
            _mesh(draft, corners[1::2], [(0, 1, 2), (1, 2, 3)])
    on_seams = np.array([draft.pick([-0.5, -0.8]), draft.pick([0, 0.3]), height + radius])
    launch(draft, radius, on_seams, UP, 3)


def stairs(draft: Draft) -> None:
    """A slow ball rolls round each edge, and a fast one flies off it."""
    lay_floor(draft)
    rise = draft.between(0.05, 0.4)
    tread = draft.between(0.3, 0.8)
    radius = draft.between(0.1, 0.4)
    for step in range(3):
        _block(draft, np.array([-2, -1, step * rise]), np.array([(2 - step) * tread, 1, (step + 1) * rise]))
    position = np.array([-draft.between(0, 0.3), draft.between(0, 1), 3 * rise + radius])
    velocity = np.array([draft.log_between(0.2, 3), draft.between(0, 0.5), 0])
    draft.ball(radius, position, velocity=velocity, spin=np.cross(UP, velocity) / radius * draft.one_in(2))


def rubble(draft: Draft) -> None:
    """Convex solids that are half sunk in the floor, and in each other."""
    lay_walls(draft, 1.5, 5)
    for _ in range(draft.count(1, 3)):
        _solid(draft, _lump(draft, draft.arrow(0, 0.8, UP), draft.between(0.6, 1.2)))
    drop(draft, draft.count(1, 3), 1.6 * UP, 0.6)


def pegs(draft: Draft) -> None:
    lay_walls(draft, 1, 5)
    for _ in range(draft.count(3, 6)):
        middle = draft.arrow(0, 0.6) + 0.7 * UP
        arm = draft.arrow(0, 1.5, UP + draft.arrow(0, 0.2))
        _capsule(draft, middle - arm, middle + arm, draft.log_between(0.005, 0.15))
    drop(draft, draft.count(1, 3), 2 * UP, 0.5)


def terrain(draft: Draft) -> None:
    """A bowl, rough ground, or a sheet whose creases are barely there."""
    x, y = np.mgrid[-2:3, -2:3]
    bowl, rough = draft.pick([(0.1, 0), (0.1, 0.1), (0, 0.3), (0, draft.log_between(1e-9, 1e-2)), (0, 0)])
    heights = bowl * (x**2 + y**2) + rough * draft.random.random(x.shape)
    _sheet(draft, heights, 0.7)
    for _ in range(draft.count(1, 2)):
        radius = draft.between(0.1, 0.3)
        where = draft.around(UP * (heights.max() + radius + 0.41), 0, 0.4)
        draft.place(radius, where, velocity=draft.arrow(0, 1.5), **draft.material())


def cage(draft: Draft) -> None:
    """Balls inside a closed mesh, one of them fast."""
    turn = np.linalg.qr(draft.random.standard_normal((3, 3)))[0]
    tips = np.vstack([turn, -turn]) * draft.random.uniform(1.6, 2.5, (6, 1))
    _mesh(draft, tips, list(itertools.product((0, 3), (1, 4), (2, 5))), hollow=True)
    drop(draft, draft.count(1, 2), 0 * UP, 0.55)
    draft.place(0.05, draft.around(0 * UP, 0, 0.8), velocity=draft.arrow(1, 1) * draft.log_between(2, 200))
