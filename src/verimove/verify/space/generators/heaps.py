"""Balls that bear on each other."""

import math

import numpy as np

from verimove.arguments import Array
from verimove.verify.space.generators.draft import Draft
from verimove.verify.space.generators.rolling import UP, drop, lay_floor, lay_walls


def _column(draft: Draft, base: Array, gap: float) -> None:
    for _ in range(draft.count(2, 4)):
        radius = draft.between(0.15, 0.35)
        draft.ball(radius, base + UP * (radius + gap))
        base = base + UP * (2 * radius + gap)


def _pyramid(draft: Draft, radius: float) -> None:
    """It stands only with friction and a resistance to rolling."""
    spread = radius * draft.pick([2 / math.sqrt(3), draft.between(1.2, 1.6)])
    for angle in np.arange(3) * 2 * math.pi / 3:
        draft.ball(radius, np.array([spread * math.cos(angle), spread * math.sin(angle), radius]))
    draft.ball(radius, UP * (radius + math.sqrt(4 * radius**2 - spread**2)))


def stack(draft: Draft) -> None:
    """A column or a pyramid, which may be struck once it has had time to fall asleep."""
    lay_floor(draft)
    if draft.one_in(2):
        _column(draft, 0 * UP, draft.pick([0, draft.log_between(1e-3, 0.2)]))
    else:
        _pyramid(draft, draft.between(0.15, 0.35))
    if draft.one_in(2):
        way = draft.arrow(1, 1, UP)
        draft.ball(0.2, 3 * way + 0.2 * UP + draft.arrow(0, 0.2, UP), velocity=-way * draft.between(3, 6))


def collapse(draft: Draft) -> None:
    """A row that is pressed together from both ends, on the floor or falling freely."""
    draft.restitution = draft.pick([0, draft.between(0, 0.07), draft.between(0, 0.4)])
    if draft.one_in(2):
        lay_floor(draft)
    count = draft.count(3, 6)
    aside = draft.pick([0, 0, 0.01])
    place = 0.0
    for number in range(count):
        place += 0.5 + draft.log_between(1e-3, 0.4)
        speed = draft.between(1, 3) * ((number == 0) - (number == count - 1))
        draft.add(radius=0.25, position=(place, draft.between(0, aside), 0.25), velocity=(speed, 0, 0))


def support_removed(draft: Draft) -> None:
    """The three spheres that cradle a ball start from rest, and one of them is drawn away ever faster."""
    lay_floor(draft)
    radius = draft.between(0.25, 0.4)
    height = draft.between(0.5, 1.5)
    pull = draft.log_between(0.05, 20)
    for number, angle in enumerate(np.arange(3) * 2 * math.pi / 3):
        out = np.array([math.cos(angle), math.sin(angle), 0])
        away = (out - draft.between(0, 2) * UP) * pull * (number == 0)
        position = UP * height + (0.6 * out - 0.8 * UP) * (radius + 0.1)
        draft.add(radius=0.1, mass=math.inf, position=position, acceleration=away, **draft.material())
    draft.ball(radius, UP * height)
    if draft.one_in(2):
        draft.ball(0.2, UP * (height + radius + 0.2))


def heap(draft: Draft) -> None:
    """Too few for a pile, in a box so narrow that they must climb on each other."""
    lay_walls(draft, draft.between(0.35, 0.55), 3 * draft.size)
    drop(draft, draft.count(3, 6), UP * draft.size, 0.9 * draft.size, (0.15, 0.3))


def pile(draft: Draft) -> None:
    count = draft.count(20, 60)
    side = math.ceil(count ** (1 / 3))
    draft.duration = 1.5
    lay_walls(draft, 0.26 * side, 0.52 * side + 1)
    cells = np.mgrid[:side, :side, :side].T.reshape(-1, 3)[:count]
    for centre in (cells + 0.5) * 0.52 - (0.26 * side, 0.26 * side, 0):
        radius = draft.between(0.15, 0.25)
        draft.ball(radius, centre + draft.arrow(0, 0.25 - radius), velocity=draft.arrow(0, 1))
