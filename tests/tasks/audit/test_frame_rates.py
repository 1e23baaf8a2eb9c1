import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.support.faulty_maps import gap, ledge, quickly
from verimove.tasks.audit import compare_frame_rates

STEP = 18


def highest_ledge(rate):
    """A jump's top, with each frame's gravity rounded, and then a step up."""
    seconds = 1000 // rate / 1000
    speeds = np.arange(270, 0, -round(800 * seconds))
    return (speeds - 400 * seconds).sum() * seconds + STEP


def differences(builder, rates, model=None, frames=4_000_000):
    audit = quickly(compare_frame_rates, builder, model, frames, rates=rates)
    assert audit.is_complete
    return audit.findings


@pytest.mark.parametrize(("height", "rates"), [(64, (60, 125)), (70, (90, 333))])
def test_a_ledge_is_for_the_rates_whose_jump_is_high_enough(height, rates):
    slow, fast = rates
    assert highest_ledge(slow) < height < highest_ledge(fast)
    (found,) = differences(ledge(height), rates)
    assert (found.missed, found.reached, found.shown) == ((slow,), (fast,), fast)
    assert set(np.diff(found.commands["server_time"][0])) == {1000 // fast}
    end = found.replay()[0, -1]
    assert end["groundEntityNum"] != vm.maps.ENTITY_NONE
    assert end["origin"][2] == pytest.approx(height + 24.125, abs=0.25)
    assert found.position[2] == pytest.approx(24.125, abs=0.25)


@pytest.mark.parametrize("height", [62, 68])
def test_a_ledge_that_both_rates_reach_or_neither_is_no_difference(height):
    assert not highest_ledge(60) < height < highest_ledge(125)
    assert not differences(ledge(height), (60, 125))


def test_a_ledge_is_no_difference_where_the_velocity_is_not_rounded():
    assert not differences(ledge(64), (60, 125), vm.movement.Quake3(snap="none"))


def test_a_gap_can_be_for_one_rate():
    (found,) = differences(gap(390), (60, 125))
    assert found.reached == (125,) and found.position[0] < 16 and found.landing[0] > 390 - 16


@pytest.mark.parametrize("seed", range(3))
def test_a_gap_that_only_luck_crossed_is_no_difference(seed):
    audit = quickly(compare_frame_rates, gap(345), frames=1_500_000, rates=(60, 90), seed=seed)
    assert audit.places[:, 0].max() > 345 and audit.is_complete and not audit.findings


def test_a_candidate_that_the_budget_left_unconfirmed_is_not_reported():
    audit = quickly(compare_frame_rates, ledge(64), frames=300_000, rates=(60, 125))
    assert (audit.findings, audit.unconfirmed, audit.is_complete) == ([], 1, False)


@pytest.mark.parametrize("rates", [(125,), (120, 125), (10, 125), (125, 2000)])
def test_rates_that_cannot_be_compared_are_refused(rates):
    with pytest.raises(vm.BadInput, match="rate"):
        differences(ledge(64), rates)


def test_a_module_with_fixed_steps_is_refused():
    model = vm.movement.from_qvm(real_modules.find(real_modules.DEFRAG))
    with pytest.raises(vm.BadInput, match="pmove_fixed"):
        differences(ledge(64), (60, 125), model)
