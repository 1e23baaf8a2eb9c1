"""Families with tethers, trees of parts, and other immovable bodies."""

import math

from verimove.verify.space.generators.scene_builder import SHOT, TARGET, SceneBuilder


def _hang(builder: SceneBuilder, above: str, links: int) -> None:
    for _ in range(links):
        radius = builder.uniform(0.1, 0.3)
        where = builder.around(builder.start_of(above), 0.5, 1.5)
        link = builder.place(radius, where, mass=builder.log_uniform(0.3, 3), velocity=builder.vector(1, 4))
        builder.add_tether(above, link, slack=builder.uniform(0.05, 0.6))
        above = link


def _tree(builder: SceneBuilder, away: float = 0, tip: str | None = None) -> list[str]:
    """The parts of a tree up to four deep, whose arms turn, slide and stop. The last is named `tip`."""
    root = builder.add(
        radius=builder.pick([0, 0.3]),
        mass=math.inf,
        gravity_scale=builder.pick([0, 0, 0.1]),
        position=builder.vector(away, away),
        velocity=builder.vector(0, 0.3),
        spin=builder.vector(0.5, 4),
    )
    names = [root]
    for name in [None] * builder.pick([1, 2, 3]) + [tip]:
        part = builder.add(
            name,
            parent=builder.pick([names[-1], names[-1], builder.pick(names)]),
            radius=builder.uniform(0.15, 0.45),
            position=builder.vector(0.6, 1.1),
            spin=builder.usually(builder.vector(0, 5), 4),
            velocity=builder.sometimes(builder.vector(0, 0.3), 3),
            acceleration=builder.sometimes(builder.vector(0, 0.2), 3),
            valid_until=builder.uniform(0.1, 2) if builder.one_in(4) else math.inf,
        )
        names.append(part)
    return names[1:]


def chain(builder: SceneBuilder) -> None:
    """Bodies that are tethered in a line, from an anchor."""
    anchor = builder.add(radius=builder.pick([0, 0.2]), mass=builder.pick([math.inf, math.inf, 2]))
    _hang(builder, anchor, builder.count(2, 5))


def tree(builder: SceneBuilder) -> None:
    """Balls that are aimed at the parts of a turning tree."""
    parts = _tree(builder, tip=TARGET)
    builder.friction = builder.pick([0, 0, 0.4])
    when = builder.uniform(0.2, 0.6)
    builder.aim(SHOT, TARGET, when, 0.2, builder.uniform(5, 20), off=builder.uniform(0, 0.9))
    for number in range(builder.count(3, 6)):
        when = builder.uniform(0.3, 1.8)
        speed = builder.uniform(0.5, 5)
        off = builder.uniform(0.5, 1.05)
        builder.aim(f"ball{number}", builder.pick(parts), when, builder.uniform(0.1, 0.4), speed, off)


def tethered_parts(builder: SceneBuilder) -> None:
    """Chains that hang from the parts of a turning tree."""
    parts = _tree(builder)
    for _ in range(builder.count(1, 2)):
        _hang(builder, builder.pick(parts), builder.pick([1, 2]))


def immovables(builder: SceneBuilder) -> None:
    """Immovable bodies, which pass through each other, walls and planes, and the ends of their tethers."""
    sides = builder.random.uniform(3, 5, 3)
    periodic = builder.one_in(3)
    builder.enclose(sides, periodic)
    if not periodic:
        builder.add_plane("sheet", builder.vector(1, 1), point=builder.vector(0, 1))
    one = _tree(builder, away=0.7)
    other = _tree(builder, away=0.7)
    for _ in range(builder.count(1, 3)):
        other.append(builder.add(radius=0.5, mass=math.inf, position=builder.vector(0, 1.5)))
        builder.change(other[-1], velocity=builder.vector(0, 3), acceleration=builder.vector(0, 3))
    builder.add_tether(builder.pick(one), builder.pick(other), slack=builder.uniform(0.05, 0.5))


def medley(builder: SceneBuilder) -> None:
    """Everything at once, since features fail where they meet."""
    if not builder.one_in(4):
        periodic = builder.one_in(2)
        builder.enclose(builder.random.uniform(4, 6, 3) + (0 if periodic else 4), periodic)
    builder.restitution = builder.pick([1, 0.9])
    builder.friction = builder.pick([0, 0.1, 0.6])
    parts = _tree(builder)
    builder.add(parent=builder.pick(parts), radius=0.8, sensor=True, position=builder.vector(0, 1))
    _hang(builder, builder.pick(parts), 1)
    free = builder.scatter(builder.count(5, 8), (0.15, 0.5), speed=4, reach=2.5 * builder.size ** (1 / 3))
    builder.add_tether(free[0], free[1], slack=0.3)
    builder.change(free[1], spin=builder.vector(0, 10), acceleration=builder.vector(0, 5))
    builder.change(free[2], valid_until=builder.uniform(0, 0.5))
    builder.change(free[3], layer=2)
    builder.change(free[4], mask=1)


FAMILIES = (chain, tree, tethered_parts, immovables, medley)
