"""The trace cache and the broad phase do save work, by counts of it, and they change no answer."""

import numpy as np
import pytest

import verimove as vm
from tests.support.worlds import BOX
from verimove.maps.world import TraceScratch


def blocks(count=1, contents=(vm.maps.CONTENTS_SOLID,)):
    """A row along x, 100 apart, with their tops at z = 0."""
    builder = vm.maps.Builder()
    for number in range(count):
        low, high = (100 * number - 40, -40, -40), (100 * number + 40, 40, 0)
        builder.box(low, high, contents=contents[number % len(contents)])
    return builder.build()


def scratch_of(world):
    scratch = world._borrow(TraceScratch)
    world._give_back(scratch)
    return scratch


def walks(world):
    return int(scratch_of(world).tracer["stamp"][0])


def listed_box(world):
    near = scratch_of(world).cache["near"][0]
    return near["lo"][:3].tolist(), near["hi"][:3].tolist()


def test_a_mask_with_only_the_sign_bit_finds_its_brush():
    no_drop = -(1 << 31)
    assert blocks(contents=[no_drop]).trace((0, 0, 8), (0, 0, -8), mask=no_drop).contents == no_drop


@pytest.mark.parametrize("order", [1, -1])
def test_a_memoised_walk_answers_only_its_own_mask(order):
    solid, water = vm.maps.CONTENTS_SOLID, vm.maps.CONTENTS_WATER
    world, masks = blocks(9, [solid, water]), [solid, water][::order]
    assert world.trace((-400, 0, 0), (900, 0, 0), *BOX, masks, nearby=True).contents.tolist() == masks


def test_long_moves_that_are_asked_again_are_not_walked_again():
    world, starts = blocks(), [(x + 0.3, 0, 900) for x in range(20)]
    world.trace(starts * 5, (0, 0, -900), *BOX, nearby=True)
    assert 20 <= walks(world) < 50  # two that share a slot of the memo push each other out


def test_short_moves_onto_a_floor_need_no_walk_and_one_list():
    world = blocks()
    world.trace((0, 0, 24.125), (0, 0, 23.875), *BOX, nearby=True)
    first = listed_box(world)
    hits = world.trace([(x, 0, 24.125) for x in range(9)], [(x, 0, 23) for x in range(9)], *BOX, nearby=True)
    assert not hits.fraction.any() and (walks(world), listed_box(world)) == (0, first)


def test_a_move_shorter_than_the_rounding_margin_needs_no_walk_if_it_starts_at_the_floor():
    world = blocks()
    assert world.trace((0, 0, 24.125), (0, 0, 24.125 - 2**-17), *BOX, nearby=True).fraction == 0
    assert walks(world) == 0


@pytest.mark.parametrize(("move", "kept"), [((0, 0, 60), True), ((200, 0, 60), False)])
def test_the_list_keeps_its_old_height_only_for_a_query_straight_above(move, kept):
    world, start = blocks(), np.array([0, 0, 30])
    world.trace([start, start + move], [start + 1, start + move + 1], *BOX, nearby=True)
    assert (listed_box(world)[0][2] < start[2] - 24) == kept


@pytest.mark.parametrize("capsule", [False, True])
def test_a_walk_skips_a_brush_that_the_move_is_far_from(capsule):
    world = blocks()
    world.trace((0, 0, 300), (0, 1, 300), *BOX, capsule=capsule)
    assert not scratch_of(world).arrays["stamps"].any()
