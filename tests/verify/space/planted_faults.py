"""Event engines with a planted fault, which several test files of `verify space` use."""

import numpy as np

from tests.support.faulty_spaces import misreading, misreading_bodies
from verimove.space import Space, Stalled


def slightly_more(value):
    return np.multiply(value, 1 + 1e-8).tolist()


class GivesUp(Space):
    def advance(self, **limits):
        super().advance(**limits | {"collisions": 1})
        raise Stalled("it gives up", self.time, self.names)


TOO_WIDE = misreading_bodies("radius", slightly_more)
NO_TETHERS = misreading(tethers=lambda _: ())


def changing_contacts(**changes):
    class Misreporting(Space):
        @property
        def contacts(self):
            contacts = super().contacts.copy()
            for key, how in changes.items():
                contacts[key] = how(contacts[key])
            return contacts

    return Misreporting


def steering(change, after=0.0):
    """An engine that gives each body `change(velocity, duration)` at the end of each advance."""

    class Steers(Space):
        def advance(self, **limits):
            start = self.time
            super().advance(**limits)
            for name, velocity in zip(self.names, self.velocities, strict=True):
                if self.time > after:
                    self.redirect(name, velocity=change(velocity, self.time - start))

    return Steers


def when(condition, faulty):
    """An engine that has a fault only in some scenes."""
    return lambda scene: faulty(scene) if condition(scene) else Space(scene)


def larger_than(count):
    return lambda scene: len(scene.bodies) > count


PLASTIC = misreading(restitution=lambda _: 0)
