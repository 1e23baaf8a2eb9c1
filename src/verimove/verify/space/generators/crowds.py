"""Enough bodies, and far enough apart, that an engine must sort them by place."""

import math

from verimove.verify.space.generators.draft import Draft


def _dilute(draft: Draft, periodic: bool) -> None:
    """With a spacing of 1, a free path is some 5 to 20."""
    count = draft.count(60, 200)
    draft.enclose(draft.random.uniform(0.7, 1.4, 3) * count ** (1 / 3), periodic)
    radius = draft.between(0.05, 0.1)
    names = draft.scatter(count, (radius * 0.7, radius * 1.3), speed=0.2)
    # A few fast ones, so that a short run has long flights.
    for name in names[:: draft.pick([8, 20])]:
        draft.change(name, velocity=draft.arrow(20, 60))
    draft.duration = 1


def crowd_periodic(draft: Draft) -> None:
    _dilute(draft, periodic=True)


def crowd_walled(draft: Draft) -> None:
    _dilute(draft, periodic=False)


def crowd_open(draft: Draft) -> None:
    """A wide cloud meets in one place, far from where it began, and flies apart."""
    count = draft.count(60, 120)
    meeting = draft.arrow(0, 150)
    for name in draft.scatter(count, (0.2, 0.5), speed=0, reach=30):
        goal = meeting + draft.arrow(0.5, 1.5) * math.sqrt(count) / 2
        draft.change(name, velocity=(goal - draft.start(name)) / 0.6)
    draft.duration = 1


def giant(draft: Draft) -> None:
    """Small bodies near the surface of one that is up to 10,000 times as wide."""
    radius = draft.log_between(3, 1000)
    up = draft.arrow(1, 1)
    if radius < 10:
        draft.enclose(4 * radius + 8, periodic=draft.one_in(2))
    mass = draft.pick([math.inf, 5, radius**3])
    draft.add("giant", radius=radius, mass=mass, position=-up * radius, velocity=draft.arrow(0, 1))
    for _ in range(draft.count(20, 40)):
        velocity = draft.arrow(0, 4) - 3 * up
        draft.place(draft.log_between(0.05, 0.4), draft.around(1.5 * up, 0.5, 2), velocity=velocity)
    draft.duration = 1
