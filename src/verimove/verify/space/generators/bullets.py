"""Small fast bodies, which cross what they hit in a sliver of the oracle's window."""

import math

from verimove.verify.space.generators.draft import AIMED, Draft

SHOT, TARGET = AIMED


def _shoot(draft: Draft, off: float, shot: str = SHOT, target: str = TARGET) -> None:
    when = draft.between(0.2, 0.8) * draft.duration
    radius = draft.log_between(0.01, 0.03)
    draft.aim(shot, target, when, radius, draft.log_between(200, 2000), off)


def _tiny(draft: Draft, name: str, speed: float) -> None:
    draft.duration = 0.2
    velocity = draft.arrow(speed / 2, speed)
    draft.place(draft.log_between(0.01, 0.03), lambda: draft.arrow(0, 5), name, velocity=velocity)


def bullet_centred(draft: Draft) -> None:
    _tiny(draft, TARGET, speed=draft.pick([0, 1]))
    _shoot(draft, off=0)


def bullet_grazing(draft: Draft) -> None:
    """One just hits, and another misses as narrowly."""
    depth = draft.log_between(1e-7, 1e-1)
    for shot, target, off in ((SHOT, TARGET, 1 - depth), ("passer", "missed", 1 + depth)):
        _tiny(draft, target, speed=draft.pick([0, 1]))
        _shoot(draft, off, shot, target)


def bullets_crossing(draft: Draft) -> None:
    _tiny(draft, TARGET, speed=1000)
    _shoot(draft, off=draft.between(0, 0.95))


def thin_part(draft: Draft) -> None:
    draft.duration = 0.2
    hub = draft.add(radius=0, mass=math.inf, spin=draft.arrow(1, 100), velocity=draft.arrow(0, 2))
    draft.add(TARGET, parent=hub, radius=draft.log_between(0.01, 0.03), position=draft.arrow(0.5, 3))
    _shoot(draft, off=draft.pick([0, draft.between(0, 1), 1 - draft.log_between(1e-5, 1e-1)]))


def open_world(draft: Draft) -> None:
    reach = draft.between(1500, 3000)
    draft.duration = 3
    names = draft.scatter(draft.count(10, 20), (0.01, 1000), speed=3, reach=reach)
    draft.place(draft.log_between(0.01, 1000), lambda: draft.arrow(0, reach), TARGET)
    _shoot(draft, off=draft.between(0, 0.9))
    for number in range(draft.count(2, 4)):
        _shoot(draft, draft.between(0, 1.2), f"bullet{number}", draft.pick(names))
