"""Event engines with a planted fault, for the tests of `verify space`."""

from dataclasses import replace

from verimove.space import Space


def misreading(**changes):
    """An engine that has these fields of the scene wrong."""
    return lambda scene: Space(
        replace(scene, **{key: how(getattr(scene, key)) for key, how in changes.items()})
    )


def misreading_bodies(key, how):
    return misreading(
        bodies=lambda bodies: [replace(each, **{key: how(getattr(each, key))}) for each in bodies]
    )
