"""The z-buffer of the software rasteriser."""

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


def test_the_nearest_triangle_takes_each_pixel_even_where_two_cross():
    rising, level = ([(0, 0, 0), (40, 0, 40), (0, 40, 0)], [(-50, -50, 5), (200, -50, 5), (-50, 200, 5)])
    face, depth = rasteriser.rasterise(np.array([rising, level], float), 10, 8)
    assert (face == [0] * 5 + [1] * 5).all() and np.allclose(depth, np.minimum(np.arange(10) + 0.5, 5))
