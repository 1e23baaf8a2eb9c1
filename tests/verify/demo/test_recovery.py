"""The commands between snapshots are found, whatever the client's rate and the server's engine."""

import numpy as np
import pytest

import verimove as vm
from tests.support import made_runs
from tests.support.made_runs import check, demo_bytes, honest
from tests.support.worlds import floor


@pytest.mark.parametrize("every", [1, 2, 3, 4])
def test_every_gap_of_up_to_four_commands_is_explained(arena, every):
    report = check(arena, honest(arena, every, 480), every)
    assert report.by_commands == {every: (480 // every, 480 // every)}
    assert (report.verdict, report.stretches, report.finish_msec) == ("obeys the rules", [], None)


def test_the_saved_inputs_lead_through_every_snapshot(arena, tmp_path):
    states = honest(arena, 5)
    vm.verify.check_demo(demo_bytes(arena, states, 4), out=tmp_path / "inputs.npz")
    (runs,) = vm.verify.load(tmp_path / "inputs.npz").sets.values()
    assert runs.shape[0] == 1
    frames = made_runs.MODEL.record(arena, runs.start, runs.commands)[0]
    at_snapshots = frames[np.isin(frames["commandTime"], states["commandTime"][::4])]
    for name in ("origin", "velocity", "viewangles"):
        assert np.array_equal(at_snapshots[name], states[name][4::4])


def test_the_saved_inputs_have_a_run_on_each_side_of_a_teleport(arena, tmp_path):
    states = np.concatenate([honest(arena, 0, 100), honest(arena, 1, 60)])
    states["commandTime"] = 8 * np.arange(len(states))
    states["eFlags"][101:] ^= 4
    report = vm.verify.check_demo(demo_bytes(arena, states), out=tmp_path / "inputs.npz")
    assert [(each.first, each.last, each.cause) for each in report.stretches] == [(100, 101, "a teleport")]
    assert report.verdict == "obeys the rules"
    assert vm.verify.load(tmp_path / "inputs.npz").sets["long"].numbering()[:, 2].tolist() == [100, 60]
    assert vm.verify.check(tmp_path / "inputs.npz").mismatches == 0


def test_threads_do_not_change_the_report(arena):
    data = demo_bytes(arena, honest(arena, 2, 1600), 8)
    alone, together = (vm.verify.check_demo(data, effort=0.05, threads=each) for each in (1, 3))
    assert alone == together
    assert alone.explained > 0.7 * alone.gaps


@pytest.mark.parametrize(("msec", "every"), [(3, 2), (11, 3), (16, 2), (50, 1)])
def test_another_frame_rate_is_found(arena, msec, every):
    report = check(arena, honest(arena, 3, 100 * every, msec=msec), every)
    assert report.explained >= 99 and report.gaps == 100


def test_a_client_s_adjustments_of_its_clock_are_found(arena):
    lengths = np.full((120, 4), 8)
    rng = np.random.default_rng(0)
    lengths[np.arange(120), rng.integers(0, 4, 120)] += rng.choice([1, 1, -2], 120)
    report = check(arena, honest(arena, 4, 480, msec=lengths.ravel()), 4)
    assert report.explained >= 119 and report.gaps == 120


def test_keys_that_were_down_for_part_of_a_frame_are_found(arena):
    start = made_runs.spawned(arena, 0)
    commands = made_runs.inputs(start[0], 300, 0)
    commands["forwardmove"][::10] = 127 * np.resize(np.arange(1, 8), 30) // 8
    assert check(arena, made_runs.played(arena, start, commands)).explained == 300


def strafing_at_the_cap(world, reach, upmove, frames):
    """A fall at 1,000 units a second, in which each push is cut short at the speed that its keys ask for."""
    rng = np.random.default_rng(0)
    states = made_runs.spawned(world, 0)
    states[["origin", "velocity"]] = (-300, 200, 3000), (1000, 0, 0)
    for _ in range(frames):
        forward, right = rng.permutation([reach, rng.integers(1, reach)]) * rng.choice([-1, 1], 2)
        length = np.hypot(forward, right)
        wished = 320 * max(reach, abs(upmove)) / 127 * length / np.hypot(length, upmove)
        x, y, _ = states["velocity"][-1]
        push = np.arctan2(y, x) + np.arccos((wished - rng.uniform(0.2, 0.007 * wished)) / np.hypot(x, y))
        command = np.zeros(1, vm.movement.COMMAND)
        command["server_time"] = states["commandTime"][-1] + 8
        command[["forwardmove", "rightmove", "upmove"]] = forward, right, upmove
        command["angles"][0, 1] = round((push + np.arctan2(right, forward)) * 32768 / np.pi)
        states = np.concatenate([states[:-1], made_runs.played(world, states[-1:], command)])
    return states


@pytest.mark.parametrize(("reach", "upmove"), [(127, 0), (127, -20), (127, 45), (90, 0)])
def test_a_joystick_s_keys_are_found_where_a_step_of_one_takes_the_whole_push_away(reach, upmove):
    report = check(floor(), strafing_at_the_cap(floor(), reach, upmove, 100))
    assert (report.verdict, report.by_commands, report.stretches) == ("obeys the rules", {1: (100, 100)}, [])


def test_a_joystick_is_found_inside_its_rim_with_a_third_key_partly_down():
    states = strafing_at_the_cap(floor(), 100, -33, 30)
    assert vm.verify.check_demo(demo_bytes(floor(), states), floor()).explained == 30


def test_under_pmove_fixed_a_command_may_be_several_steps_long(arena):
    start = made_runs.spawned(arena, 0)
    states = made_runs.played(arena, start, made_runs.inputs(start[0], 200, 1, msec=16), pmove_fixed=1)
    assert check(arena, states, pmove_fixed=1).explained == 200


def test_snapshots_with_no_command_or_of_no_living_player_are_no_gaps(arena):
    states = honest(arena, 0, 100).repeat(2)
    states["pm_type"][-20:] = vm.movement.codes.PM_DEAD
    report = check(arena, states, server_times=4 * np.arange(len(states)))
    assert (report.gaps, report.explained) == (90, 90)


def test_a_followed_player_is_replayed_too(arena):
    states = honest(arena, 0, 100)
    states["pm_flags"] |= 0x1000
    assert check(arena, states).explained == 100


@pytest.mark.parametrize(("msec", "is_searched"), [(1000, True), (1001, False)])
def test_a_gap_of_over_a_second_is_not_searched(arena, msec, is_searched):
    states = honest(arena, 0, 100)
    states["commandTime"][50:] += msec - 8
    report = check(arena, states)
    assert [each.cause for each in report.stretches].count("too long to search") == (not is_searched)
    assert report.passed


def sloped_run(*collisions):
    """A map, and a run on it in which each engine in turn makes some gaps that the other would not."""
    builder = vm.maps.Builder()
    corners = [(x, y, z) for x in (-4e3, 4e3) for y in (-4e3, 4e3) for z in (-99, 17.3)]
    builder.hull([(x, y, z + 0.137 * x + 0.071 * y) for x, y, z in corners])
    builder.spawn((3, 2, 60))
    world = builder.build()
    states = made_runs.spawned(world, 0)
    for seed, collision in enumerate(collisions):
        commands = made_runs.inputs(states[-1], 2000, seed)
        states = np.concatenate(
            [states[:-1], made_runs.played(world.with_collision(collision), states[-1:], commands)]
        )
    return world, states


@pytest.mark.parametrize("version", ["Q3 1.32e linux-x86_64 Feb 26 2024", "a fork that does not say"])
def test_quake3e_s_collision_is_picked_by_the_version_or_by_trial(version):
    world, states = sloped_run("quake3e")
    data = demo_bytes(world, states, version=version)
    report = vm.verify.check_demo(data, world)
    assert (report.arithmetic, report.explained) == ("quake3e", 2000)
    assert vm.verify.check_demo(data, world, collision="ioquake3", effort=0).explained < 2000


def test_a_32_bit_server_may_be_like_either_engine_in_each_gap():
    world, states = sloped_run("quake3e", "ioquake3")
    assert check(world, states, version="ioq3 1.36 linux-i386").explained == 4000
    assert check(world, states, version="ioq3 1.36 linux-x86_64").explained < 4000


def test_openarena_s_unrounded_velocity_is_picked_by_its_cvar(arena):
    states = honest(arena, 0, 200, model=vm.movement.Quake3(arithmetic="openarena"))
    report = check(arena, states, gamename="baseoa", pmove_float=1)
    assert (report.arithmetic, report.explained) == ("openarena", 200)


def platform():
    """A map whose floor is a mover, the map with that floor in place, and the entity that shows it."""
    builder = vm.maps.Builder()
    builder.box((-3000, -3000, -600), (3000, 3000, -500))
    builder.model("func_static").box((-2000, -2000, -16), (2000, 2000, 0))
    builder.spawn((0, 0, 24))
    bare = builder.build()
    mover = np.zeros(1, vm.demos.ENTITY_STATE)
    mover[["number", "eType", "solid", "modelindex"]] = 70, 4, 0xFFFFFF, 1
    return bare, bare.with_solids([vm.maps.Solid(70, 1)]), mover


def test_a_mover_that_the_demo_shows_standing_still_is_solid():
    bare, whole, mover = platform()
    states = honest(whole, 0, 200)
    assert vm.verify.check_demo(demo_bytes(bare, states, entities=mover), bare).explained == 200
    hidden = check(bare, states)
    assert hidden.passed and {each.cause for each in hidden.stretches} == {"a door or another mover"}


def test_a_joystick_on_a_mover_is_no_cheating():
    bare, whole, mover = platform()
    start = made_runs.spawned(whole, 0)
    commands = made_runs.inputs(start[0], 60, 0)
    commands["upmove"] = 0
    for seed, name in enumerate(("forwardmove", "rightmove")):
        commands[name] = np.random.default_rng(seed).integers(-127, 128, len(commands))
    data = demo_bytes(bare, made_runs.played(whole, start, commands), entities=mover)
    assert vm.verify.check_demo(data, bare, effort=0).passed


def test_a_difference_whose_square_is_too_small_for_a_float_is_not_explained():
    start = made_runs.spawned(floor(), 0)
    states = made_runs.MODEL.run(floor(), start, vm.movement.script("wait 2s", start)).repeat(3)
    states["origin"][:, 0] = 0, 0, 1e-30
    states["commandTime"] += 8 * np.arange(3, dtype=np.int32)
    assert vm.verify.check_demo(demo_bytes(floor(), states), floor(), effort=0).explained == 1


def test_a_changed_model_takes_a_mod_s_own_items(arena):
    states = honest(arena, 0, 50)
    states["stats"][:, vm.movement.codes.STAT_HOLDABLE_ITEM] = 999
    data = demo_bytes(arena, states, gamename="osp")
    assert vm.verify.check_demo(data, model=vm.movement.Quake3(snap="even")).explained == 50


def test_many_parts_divide_a_few_budgets_among_them(arena):
    states = honest(arena, 0, 160)
    states["origin"][:, 0] += np.arange(len(states)) % 2 * 0.001
    changes = {at: {"pmove_fixed": at // 4 % 2} for at in range(4, 160, 4)}
    budgets = []
    report = vm.verify.check_demo(
        demo_bytes(arena, states, changes=changes),
        effort=0.02,
        progress=lambda _, total: budgets.append(total),
    )
    assert report.gaps == 160
    assert 40 * max(budgets) <= 0.02 * (4 * 3_000_000 + 40 * 5 * 600)


@pytest.mark.parametrize(("spawn", "least"), [(1, 100), (0, 90)])
def test_keys_that_change_at_every_command_are_found(arena, spawn, least):
    """The first spawn point is at x = y = 0, where floats lie so close that only the true inputs fit."""
    start = made_runs.spawned(arena, spawn)
    commands = made_runs.inputs(start[0], 300, 0)
    for seed, name in enumerate(("forwardmove", "rightmove")):
        commands[name] = np.random.default_rng(seed).choice([-127, 0, 127], len(commands))
    report = vm.verify.check_demo(demo_bytes(arena, made_runs.played(arena, start, commands), 3))
    assert report.explained >= least and all(each.miss < 0.004 for each in report.stretches)
