"""Tethers, trees and other immovable bodies."""

import math

from verimove.scene import Plane
from verimove.verify.space.generators.draft import AIMED, Draft, vector

SHOT, TARGET = AIMED


def _hang(draft: Draft, above: str, links: int) -> None:
    for _ in range(links):
        link = draft.place(
            draft.between(0.1, 0.3),
            draft.around(draft.start(above), 0.5, 1.5),
            mass=draft.log_between(0.3, 3),
            velocity=draft.arrow(1, 4),
        )
        draft.tie(above, link, slack=draft.between(0.05, 0.6))
        above = link


def _tree(draft: Draft, away: float = 0, tip: str | None = None) -> list[str]:
    """The parts of a tree up to four deep, whose arms turn, slide and stop. The last is named `tip`."""
    names = [
        draft.add(
            radius=draft.pick([0, 0.3]),
            mass=math.inf,
            gravity_scale=draft.pick([0, 0, 0.1]),
            position=draft.arrow(away, away),
            velocity=draft.arrow(0, 0.3),
            spin=draft.arrow(0.5, 4),
        )
    ]
    for name in [None] * draft.pick([1, 2, 3]) + [tip]:
        part = draft.add(
            name,
            parent=draft.pick([names[-1], names[-1], draft.pick(names)]),
            radius=draft.between(0.15, 0.45),
            position=draft.arrow(0.6, 1.1),
            spin=draft.arrow(0, 5) * (not draft.one_in(4)),
            velocity=draft.arrow(0, 0.3) * draft.one_in(3),
            acceleration=draft.arrow(0, 0.2) * draft.one_in(3),
            valid_until=draft.between(0.1, 2) if draft.one_in(4) else math.inf,
        )
        names.append(part)
    return names[1:]


def chain(draft: Draft) -> None:
    anchor = draft.add(radius=draft.pick([0, 0.2]), mass=draft.pick([math.inf, math.inf, 2]))
    _hang(draft, anchor, draft.count(2, 5))


def tree(draft: Draft) -> None:
    parts = _tree(draft, tip=TARGET)
    draft.friction = draft.pick([0, 0, 0.4])
    draft.aim(SHOT, TARGET, draft.between(0.2, 0.6), 0.2, draft.between(5, 20), off=draft.between(0, 0.9))
    for number in range(draft.count(3, 6)):
        when = draft.between(0.3, 1.8)
        speed = draft.between(0.5, 5)
        off = draft.between(0.5, 1.05)
        draft.aim(f"ball{number}", draft.pick(parts), when, draft.between(0.1, 0.4), speed, off)


def tethered_parts(draft: Draft) -> None:
    parts = _tree(draft)
    for _ in range(draft.count(1, 2)):
        _hang(draft, draft.pick(parts), draft.pick([1, 2]))


def immovables(draft: Draft) -> None:
    """They pass through each other, through walls and planes, and past the ends of their tethers."""
    draft.enclose(draft.random.uniform(3, 5, 3), periodic=(periodic := draft.one_in(3)))
    if not periodic:
        draft.planes.append(Plane("sheet", normal=vector(draft.arrow(1, 1)), point=vector(draft.arrow(0, 1))))
    one = _tree(draft, away=0.7)
    other = _tree(draft, away=0.7)
    for _ in range(draft.count(1, 3)):
        other.append(draft.add(radius=0.5, mass=math.inf, position=draft.arrow(0, 1.5)))
        draft.change(other[-1], velocity=draft.arrow(0, 3), acceleration=draft.arrow(0, 3))
    draft.tie(draft.pick(one), draft.pick(other), slack=draft.between(0.05, 0.5))


def medley(draft: Draft) -> None:
    """Everything at once, since features fail where they meet."""
    if not draft.one_in(4):
        periodic = draft.one_in(2)
        draft.enclose(draft.random.uniform(4, 6, 3) + (0 if periodic else 4), periodic)
    draft.restitution, draft.friction = draft.pick([1, 0.9]), draft.pick([0, 0.1, 0.6])
    parts = _tree(draft)
    draft.add(parent=draft.pick(parts), radius=0.8, sensor=True, position=draft.arrow(0, 1))
    _hang(draft, draft.pick(parts), 1)
    free = draft.scatter(draft.count(5, 8), (0.15, 0.5), speed=4, reach=2.5 * draft.size ** (1 / 3))
    draft.tie(free[0], free[1], slack=0.3)
    draft.change(free[1], spin=draft.arrow(0, 10), acceleration=draft.arrow(0, 5))
    draft.change(free[2], valid_until=draft.between(0, 0.5))
    draft.change(free[3], layer=2)
    draft.change(free[4], mask=1)
