"""A run of a scene as an animation."""

import numpy as np
import pytest

import verimove as vm
from verimove.cli.run import late_bar
from verimove.scene import Body, Map, Plane, Scene
from verimove.space import play
from verimove.view import FrameSampler, animate_scene


def test_a_scene_has_a_frame_at_each_event_and_is_turned_so_that_things_fall_down():
    ball, floor = (
        Body("ball", radius=1, position=(6, 0, 0)),
        Plane("floor", point=(0, 0, 0), normal=(1, 0, 0)),
    )
    space, sampler = vm.space.Space(Scene(bodies=[ball], planes=[floor], gravity=(-10, 0, 0))), FrameSampler()
    play(space, 2.9, None, [sampler], late_bar)
    animation = animate_scene(sampler, "drop", [])
    (bounce,), heights = animation.clips[0].captions, animation.tracks[0].positions[:, 2]
    assert animation.clips[0].times[bounce] == pytest.approx(1) and heights.argmin() == bounce
    assert np.ptp(animation.tracks[0].positions[:, :2], axis=0).max() == 0


def test_a_scene_on_a_map_is_cut_between_its_bodies_and_the_roof():
    scene = Scene(
        bodies=[Body("ball", radius=8, position=(0, 0, 60), velocity=(900, 0, 0))], obstacles=[Map()]
    )
    play(vm.space.Space(scene), 1, None, [sampler := FrameSampler()], late_bar)
    animation = animate_scene(sampler, "indoors", [])
    roof = animation.layers[0].vertices[..., 2].max()
    assert animation.tracks[0].positions[0, 2] < animation.clips[0].viewpoint.cut_height < roof / 2
