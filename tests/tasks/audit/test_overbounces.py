import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.support.faulty_maps import HALF, plain, quickly, slab, step_down
from verimove.tasks.audit import find_overbounces

WINDOW = 0.25  # how far PM_GroundTrace looks down
SURF_NOOB = 0x80000  # Defrag's
FRAMES = 250_000


def fall(way, msec, frames):
    """How far a player has fallen after so many frames, and how fast. Each frame's gravity is rounded."""
    seconds = msec / 1000
    gain = round(800 * seconds)
    start = -270 if way == "J" else 0
    return seconds * frames * (start + gain * (frames - 1) / 2 + 400 * seconds), start + gain * frames


def overbounces(builder, model=None, **arguments):
    audit = quickly(find_overbounces, builder, model, FRAMES, **arguments)
    assert audit.is_complete
    return audit.findings


@pytest.mark.parametrize(
    ("way", "msec", "frames"), [("G", 8, 104), ("J", 8, 150), ("G", 11, 60), ("J", 16, 70)]
)
def test_a_drop_overbounces_if_a_frame_ends_within_the_window_over_the_floor(way, msec, frames):
    depth, speed = fall(way, msec, frames)
    for height, is_inside in ((-0.04, False), (0.04, True), (WINDOW - 0.04, True), (WINDOW + 0.04, False)):
        found = [each for each in overbounces(step_down(depth + height), msec=msec) if each.way == way]
        assert len(found) == is_inside
        for each in found:
            assert each.drop == pytest.approx(depth + height, abs=0.002)
            assert each.vertical == pytest.approx(speed, abs=1)
            assert 0.4 * speed < each.horizontal < 1.2 * speed


def test_the_two_runs_go_back_up_and_off_along_the_floor():
    (found,) = overbounces(step_down(260))
    vertical, horizontal = frames = found.replay()
    assert found.start["origin"][0, 2] == 24.125 and not found.commands["upmove"].any()
    assert frames["origin"][..., 2].min(1) == pytest.approx([24.125 - 260] * 2, abs=WINDOW)
    bounce = vertical["velocity"][:, 2].argmax()
    assert vertical["origin"][bounce:, 2].max() > 20
    assert np.hypot(*horizontal["velocity"].T[:2]).max() > 400


def test_a_drop_under_the_least_is_left_out():
    assert overbounces(step_down(108), min_drop=108) and not overbounces(step_down(108), min_drop=109)


def test_a_floor_that_cannot_be_fallen_to_is_no_overbounce():
    builder = step_down(260)
    slab(builder, 0, HALF, -100)
    builder.entity("item_quad", origin=(80, 0, -240))
    audit = quickly(find_overbounces, builder, frames=FRAMES)
    assert audit.places[:, 2].min() < -200 and not audit.findings


def test_a_floor_out_of_reach_counts_if_it_has_an_item_or_all_floors_do():
    builder = plain()
    slab(builder, 96, HALF, 108, 0)
    assert not overbounces(builder)
    assert [each.drop for each in overbounces(builder, everywhere=True)] == [108]
    builder.entity("weapon_railgun", origin=(128, 0, 124))
    assert [each.drop for each in overbounces(builder)] == [108]


def test_defrag_has_them_unless_a_cvar_or_the_surface_removes_them():
    path = real_modules.find(real_modules.DEFRAG)
    kept, killed = (vm.movement.from_qvm(path, {"df_ob_KillOBs": each}) for each in (0, 1))
    assert [each.vertical for each in overbounces(step_down(260), kept)] == [fall("G", 8, 104)[1]]
    assert not overbounces(step_down(260), killed)
    assert not overbounces(step_down(260, surface_flags=SURF_NOOB), kept)


def test_urban_terror_has_only_horizontal_ones():
    (found,) = overbounces(step_down(260), vm.movement.from_qvm(real_modules.find(real_modules.URBAN_TERROR)))
    assert found.vertical is None and found.horizontal > 400
