"""The event engine gives the same bits on every machine.

A change to the engine's arithmetic has to renew the hashes on one kind of processor, and pass on the other.
"""

import hashlib

import pytest

import verimove as vm
from tests.support import SAMPLES

HASHES = {
    "accelerations": "6dca9db8f011",
    "billiards": "560061135b28",
    "hanging_chain": "69af9e524962",
    "moving_support": "dbb1413a7e6f",
    "periodic": "cd22457476c0",
    "pile": "0b1cf2c9b9a8",
    "terrain": "5565d8d8f0e5",
    "tree": "4f4244ae0493",
}


@pytest.mark.parametrize("name", HASHES)
def test_a_scene_has_the_bits_that_it_has_on_another_processor(name):
    scene = vm.scene.load(SAMPLES / "same_bits" / f"{name}.toml")
    space = vm.space.Space(scene)
    space.advance(scene.duration, collisions=1000)
    arrays = space.positions, space.velocities, space.spins, space.events["time"], space.events["impulse"]
    assert hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:12] == HASHES[name]
