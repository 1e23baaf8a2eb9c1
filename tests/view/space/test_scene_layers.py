"""A run of a scene as an animation."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
import numpy as np
import pytest
from matplotlib.image import imread
import verimove as vm
from tests.support import ROOT, SAMPLES
from verimove.cli.playing import play
from verimove.maps import with_doors
from verimove.recordings import write_recording
from verimove.scene import Body, Map, Plane, Scene
from verimove.verify import port
from verimove.view import FrameSampler, animate_game, animate_movement, animate_queries, animate_scene
from verimove.view.quake import movement_clips
from verimove.view.quake.differences import OUR_COLOUR, THEIR_COLOUR
from verimove.view.quake.map_layers import map_layers
from verimove.view.render import mesh, rasteriser


def test_a_scene_has_a_frame_at_each_event_and_is_turned_so_that_things_fall_down():
    ball, floor = (
        Body("ball", radius=1, position=(6, 0, 0)),
        Plane("floor", point=(0, 0, 0), normal=(1, 0, 0)),
    )
    space, sampler = vm.space.Space(Scene(bodies=[ball], planes=[floor], gravity=(-10, 0, 0))), FrameSampler()
    play(space, 2.9, None, [sampler])
    animation = animate_scene(sampler, "drop", [])
    (bounce,), heights = animation.clips[0].captions, animation.tracks[0].positions[:, 2]
    assert animation.clips[0].times[bounce] == pytest.approx(1) and heights.argmin() == bounce
    assert np.ptp(animation.tracks[0].positions[:, :2], axis=0).max() == 0


def test_a_scene_on_a_map_is_cut_between_its_bodies_and_the_roof():
    scene = Scene(
        bodies=[Body("ball", radius=8, position=(0, 0, 60), velocity=(900, 0, 0))], obstacles=[Map()]
    )
    play(vm.space.Space(scene), 1, None, [sampler := FrameSampler()])
    animation = animate_scene(sampler, "indoors", [])
    roof = animation.layers[0].vertices[..., 2].max()
    assert animation.tracks[0].positions[0, 2] < animation.clips[0].viewpoint.cut_height < roof / 2
