"""The event engine gives the same bits on every machine.

The hashes are from x86-64. A change to the engine's arithmetic has to renew them, on one kind of processor,
and pass on the other.
"""

import hashlib

import pytest
from conftest import SAMPLES

import verimove as vm

HASHES = {
    "accelerations": "6dca9db8f011",
    "billiards": "f63b36dea4ca",
    "hanging_chain": "faeb53c4659e",
    "moving_support": "f0b3a8a5c2d8",
    "periodic": "cd22457476c0",
    "pile": "8e18ddc1ef72",
    "terrain": "c6ad43eb6362",
    "tree": "4f4244ae0493",
}


@pytest.mark.parametrize("name", HASHES)
def test_a_scene_has_the_bits_that_it_has_on_another_processor(name):
    scene = vm.scene.load(SAMPLES / "same_bits" / f"{name}.toml")
    space = vm.space.Space(scene)
    space.advance(scene.duration, collisions=1000)
    arrays = space.positions, space.velocities, space.spins, space.events["time"], space.events["impulse"]
    assert hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:12] == HASHES[name]
