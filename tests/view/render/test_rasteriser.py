"""The z-buffer of the software rasteriser."""

import numpy as np

from verimove.view.render import rasteriser


def test_the_nearest_triangle_takes_each_pixel_even_where_two_cross():
    rising, level = ([(0, 0, 0), (40, 0, 40), (0, 40, 0)], [(-50, -50, 5), (200, -50, 5), (-50, 200, 5)])
    face, depth = rasteriser.rasterise(np.array([rising, level], float), 10, 8)
    assert (face == [0] * 5 + [1] * 5).all() and np.allclose(depth, np.minimum(np.arange(10) + 0.5, 5))
