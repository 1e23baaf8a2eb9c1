"""The margin that the list of nearby shapes leaves for rounding in the engine's walk is needed."""

import numpy as np
import pytest

import verimove as vm
from verimove.maps.bsp import Bsp
from verimove.oracles.collision import PlainMap

# Just above a power of two, a coordinate rounds by the most for its size.
Y, ULP, SPLITS = 16384, 2.0**-9, 100
START, END, BOX = np.array([0, Y, 0]), np.array([40, Y + 8, 8]), ((-1, -1, -1), (1, 1, 1))
REACH = 1.125  # of the box, with the gap
WALL, CEILING = 0, 1


def lagging_world():
    """Planes across x cut the move so finely that rounding loses each cut's gain in y.

    The walk so lags behind the true line when it comes to the last plane. Only the leaf beyond that lists the
    wall, which the box touches at fraction 1/8.
    """
    builder = vm.maps.Builder()
    builder.box((-64, Y + 1 + REACH, -64), (64, Y + 64, 64))
    builder.box((-64, Y - 64, 1 + REACH), (64, Y + 64, 64))
    bsp = builder.build().bsp
    planes = np.zeros(SPLITS + 1, bsp.planes.dtype)
    planes["normal"] = [(1, 0, 0)] * SPLITS + [(0, 1, 0)]
    cuts = 1 - (1 - 0.48 * ULP / (END - START)[1]) ** np.arange(1, SPLITS + 1)
    planes["dist"] = [*(END[0] * cuts + REACH), Y + 1 + REACH]
    nodes, leaves = np.zeros(SPLITS + 1, bsp.nodes.dtype), np.zeros(SPLITS + 2, bsp.leaves.dtype)
    nodes["plane"] = len(bsp.planes) + np.arange(len(nodes))
    nodes["children"] = np.column_stack([[*range(1, len(nodes)), -len(leaves)], ~np.arange(len(nodes))])
    leaves["brushes"], leaves["first_brush"][:-1] = 1, CEILING
    lumps = {"planes": np.concatenate([bsp.planes, planes]), "nodes": nodes, "leaves": leaves}
    lumps["leaf_brushes"] = np.array([WALL, CEILING], bsp.leaf_brushes.dtype)
    return vm.maps.load(Bsp(**vars(bsp) | lumps).to_bytes())


@pytest.mark.parametrize("collision", ["ioquake3", "quake3e"])
def test_a_nearer_wall_that_the_walk_comes_to_late_is_missed_from_the_list_too(collision):
    world = lagging_world().with_collision(collision)
    lead = np.arange(1, 200) / 1000  # how far past the wall the ceiling is met
    starts, ends = (each - lead[:, None] * (0, 0, 1) for each in (START, END))
    expected = PlainMap(world.data, collision).trace(starts, ends, *BOX, vm.maps.CONTENTS_SOLID)
    missed = expected["normal"][:, 2] == -1
    assert SPLITS * ULP / 2 * 0.8 < lead[missed].max() < SPLITS * ULP / 2
    hits = world.trace(starts, ends, *BOX, nearby=True)
    assert (hits.fraction == expected["fraction"]).all() and (hits.normal == expected["normal"]).all()
