"""Planted cheats are caught, and what is only odd or unproven is never called cheating."""

import numpy as np
import pytest

import verimove as vm
from tests.support import made_runs
from tests.support.made_runs import check, demo_bytes, doctored, honest
from tests.support.worlds import floor

DEFRAG = {"gamename": "defrag", "defrag_vers": 19125, "defrag_gametype": 5, "df_promode": 0}
EVIDENCE = {"speed": "a speed of 321", "gravity": "a gravity of 79", "clock": "longer", "splice": "splice"}


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("cheat", made_runs.CHEATS)
def test_a_hidden_cheat_breaks_the_rules(arena, cheat, every):
    report = check(arena, doctored(cheat, arena, 1), every)
    assert report.verdict == "breaks the rules" and not report.passed
    assert EVIDENCE[cheat] in report.reasons[0]
    assert "no input gives this movement" in {each.cause for each in report.stretches}


def test_a_speed_that_is_raised_for_half_a_second_is_caught(arena):
    start = made_runs.spawned(arena, 0)
    commands = made_runs.inputs(start[0], 900, 0)
    parts = [start]
    for speed, part in zip((320, 321, 320), np.split(commands, [400, 460]), strict=True):
        state = parts[-1][-1:].copy()
        state["speed"] = speed
        parts.append(made_runs.played(arena, state, part)[1:])
    states = np.concatenate(parts)
    states["speed"] = 320
    report = check(arena, states)
    assert "a speed of 321" in report.reasons[0]
    assert all(400 <= each.first < 460 for each in report.stretches)


def test_a_path_that_is_stretched_by_a_little_is_caught():
    states = honest(floor(), 0)
    states["origin"][:, :2] *= 1.01
    assert check(floor(), states).verdict == "breaks the rules"


@pytest.mark.parametrize(("shift", "passed"), [(0.01, True), (0.2, False), (300, False)])
def test_a_shift_is_a_splice_only_if_no_rounding_gives_it(shift, passed):
    world = floor()
    before = honest(world, 0, 200)
    moved = before[-1:].copy()
    moved["origin"][:, 0] += shift
    after = made_runs.played(world, moved, made_runs.inputs(moved[0], 200, 1))
    report = check(world, np.concatenate([before[:-1], after]))
    assert (report.passed, report.explained) == (passed, 399)


def with_jump(world, frames=100, **fields):
    """A run whose player, after so many frames, is suddenly 300 units further on, with other `fields`."""
    before = honest(world, 0, frames)
    moved = before[-1:].copy()
    moved["origin"][:, 0] += 300
    for name, value in fields.items():
        moved[name] = value
    return np.concatenate(
        [before[:-1], made_runs.played(world, moved, made_runs.inputs(moved[0], frames, 1))]
    )


def test_a_restart_that_only_the_snapshot_s_flag_shows_is_no_splice():
    states = with_jump(floor())
    report = check(floor(), states, restarts=[100])
    assert report.passed and [each.cause for each in report.stretches] == ["a respawn"]
    assert not check(floor(), states, restarts=[101]).passed


@pytest.mark.parametrize(("explained", "passed"), [(24, True), (25, False)])
def test_a_splice_needs_25_explained_gaps_around_it(explained, passed):
    assert check(floor(), with_jump(floor())[90 : 92 + explained]).passed == passed


def with_teleporter(first_class):
    """A floor, on which an entity far from all runs fires a teleporter; or a trigger that covers it does."""
    builder = vm.maps.Builder()
    builder.box((-4000, -4000, -16), (4000, 4000, 0))
    builder.spawn((0, 0, 24))
    low = -3000 if first_class == "trigger_teleport" else 3900
    builder.model(first_class, target="away").box((low, low, 0), (4000, 4000, 200))
    builder.entity("target_teleporter", targetname="away", target="there")
    builder.entity("target_position", targetname="there", origin=(0, 0, 30))
    return builder.build()


@pytest.mark.parametrize(("first_class", "passed"), [("trigger_teleport", True), ("trigger_multiple", False)])
def test_two_teleports_in_one_gap_are_no_splice_near_a_teleporter(first_class, passed):
    world = with_teleporter(first_class)
    assert check(world, with_jump(world, delta_angles=(0, 5000, 0))).passed == passed


@pytest.mark.parametrize("change", ["noclip", "flight"])
def test_a_player_may_begin_to_fly(change):
    before = honest(floor(), 0, 100)
    flying = before[-1:].copy()
    if change == "noclip":
        flying["pm_type"] = vm.movement.codes.PM_NOCLIP
    else:
        flying["powerups"][:, vm.movement.codes.PW_FLIGHT] = 60_000
    after = made_runs.played(floor(), flying, made_runs.inputs(flying[0], 100, 1, msec=11))
    report = check(floor(), np.concatenate([before, after[1:]]))
    assert report.passed and report.stretches[0].cause == "a change of settings, speed or flight"


def test_the_gap_in_which_a_setting_changes_has_an_excuse():
    states = honest(floor(), 0, 100)
    states["origin"][100, 0] += 1
    report = check(floor(), states, changes={100: {"g_knockback": 900}})
    assert report.passed and "settings" in report.stretches[0].cause
    assert not check(floor(), states, changes={99: {"g_knockback": 900}}).passed


@pytest.mark.parametrize(("dmflags", "verdict"), [(128, "too little evidence"), (8, "breaks the rules")])
def test_openarena_s_dmflags_may_change_its_movement(arena, dmflags, verdict):
    states = honest(arena, 0, 100, model=vm.movement.Quake3(air_accelerate=4, accelerate=15))
    assert check(arena, states, gamename="baseoa", dmflags=dmflags).verdict == verdict


def test_knockback_is_an_excuse_for_a_push_and_not_for_a_jump():
    world = floor()
    before = honest(world, 0, 200)
    for field, change, passed in (("velocity", 400, True), ("origin", 400, False)):
        hit = before[-1:].copy()
        hit[field][:, 0] += change
        hit["damageEvent"] += 1
        after = made_runs.played(world, hit, made_runs.inputs(hit[0], 100, 1))
        assert check(world, np.concatenate([before[:-1], after])).passed == passed


@pytest.mark.parametrize("every", [1, 2, 4])
def test_a_joystick_and_a_wild_view_are_no_cheating(arena, every):
    rng = np.random.default_rng(every)
    start = made_runs.spawned(arena, 0)
    commands = made_runs.inputs(start[0], 100 * every, 0)
    commands["angles"][:, 1] += rng.integers(-4000, 4000, len(commands))
    for name in ("forwardmove", "rightmove", "upmove"):
        commands[name] = rng.integers(-127, 128, len(commands))
    assert check(arena, made_runs.played(arena, start, commands), every).passed


def test_an_unknown_mod_s_movement_is_too_little_evidence(arena):
    states = honest(arena, 0, model=vm.movement.Quake3(air_accelerate=4, accelerate=15))
    report = check(arena, states, gamename="mymod")
    assert report.verdict == "too little evidence" and "--qvm" in report.reasons[0]
    assert not check(arena, states).passed


@pytest.mark.parametrize(("moving", "verdict"), [(24, "too little evidence"), (25, "obeys the rules")])
def test_a_few_gaps_are_too_little_evidence(arena, moving, verdict):
    assert check(arena, honest(arena, 0)[100 : 101 + moving]).verdict == verdict


def test_a_demo_with_no_snapshot_is_too_little_evidence(arena):
    report = check(arena, honest(arena, 0)[:0])
    assert (report.verdict, report.gaps, report.passed) == ("too little evidence", 0, True)


def timed(world, **fields):
    """A run that starts at snapshot 20, has a checkpoint at 100, and finishes at 320."""
    states = honest(world, 0, **fields)
    stats = states["stats"]
    stats[:, 8] = 8 * (np.arange(len(states)) - 20).clip(0, 300)
    stats[20:, 12] = 6
    stats[100:, 12] = 22
    stats[320:, 12] = 28
    return states


def check_timed(world, states, **cvars):
    return vm.verify.check_demo(demo_bytes(world, states, **DEFRAG | cvars), world, effort=0.1)


def test_the_finish_and_the_splits_are_the_recorded_player_s_own(arena):
    prints = {
        200: ["Other^7 reached the finish line in ^21:000^7"],
        320: ["^1Me^7 reached the finish line in ^22:400^7"],
    }
    report = check_timed(arena, timed(arena), strings={544: r"n\^1Me", 545: r"n\Other"}, prints=prints)
    assert (report.finish_msec, report.splits, report.passed) == (2400, [640], True)


def test_with_no_timer_in_the_states_the_printed_time_counts(arena):
    prints = {
        200: ["Not Me^7 reached the finish line in ^21:000^7"],
        320: ["Me^7 reached the finish line in ^21:02:400^7"],
    }
    report = check_timed(arena, honest(arena, 0), strings={544: r"n\Me"}, prints=prints)
    assert report.finish_msec == 62_400
    namesakes = {544: r"n\Me", 545: r"n\^1Me"}
    assert check_timed(arena, honest(arena, 0), strings=namesakes, prints=prints).finish_msec is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sv_cheats", 1),
        ("timescale", 0.5),
        ("g_speed", 350),
        ("g_gravity", 700),
        ("g_knockback", 1001),
        ("pmove_msec", 9),
    ],
)
def test_a_timed_run_with_a_setting_off_its_default_is_unfair(arena, name, value):
    fields = {name[2:]: value} if name in ("g_speed", "g_gravity") else {}
    report = check_timed(arena, timed(arena, **fields), **{name: value})
    assert report.verdict == "unfair settings" and report.settings[name][0] == value
    untimed = check_timed(arena, honest(arena, 0, **fields), **{name: value})
    assert untimed.passed and name in untimed.settings


def test_settings_that_vary_on_honest_servers_are_fair(arena):
    cvars = {"pmove_fixed": 1, "g_synchronousClients": 1, "defrag_obs": 0, "timescale": "1.000"}
    report = check_timed(arena, timed(arena), **cvars)
    assert report.passed and report.settings == {"defrag_obs": (0, 1)}


@pytest.mark.parametrize(("speed", "passed"), [(320, True), (416, True), (321, False)])
def test_the_speed_in_the_states_must_be_the_declared_one_or_haste(arena, speed, passed):
    assert check(arena, honest(arena, 0, 100, speed=speed), g_speed=320).passed == passed


@pytest.mark.parametrize(("msec", "passed"), [(2384, True), (2383, False)])
def test_a_timer_may_differ_from_the_clock_only_by_the_gaps_at_its_ends(arena, msec, passed):
    states = timed(arena)
    states["stats"][320:, 8] = msec
    assert check_timed(arena, states).passed == passed


def test_a_second_start_that_the_flag_hides_is_no_fault_of_the_timer(arena):
    states = timed(arena)
    states["stats"][60:, 8] -= 8 * 40
    report = check_timed(arena, states)
    assert (report.passed, report.finish_msec) == (True, 2080)


def test_a_printed_run_is_held_to_the_settings_up_to_its_finish(arena):
    prints = {at: [f"Me reached the finish line in {seconds}:000"] for at, seconds in ((100, 2), (300, 1))}
    arguments = {"strings": {544: r"n\Me"}, "prints": prints}
    states = honest(arena, 0)
    assert check_timed(arena, states, changes={301: {"sv_cheats": 1}}, **arguments).passed
    assert not check_timed(arena, states, changes={300: {"sv_cheats": 1}}, **arguments).passed


@pytest.mark.parametrize(("first_class", "passed"), [("func_button", True), ("trigger_multiple", False)])
def test_a_button_that_is_shot_may_teleport_a_timed_player_from_anywhere(first_class, passed):
    world = with_teleporter(first_class)
    states = with_jump(world, 200)
    states["stats"] = timed(world)["stats"]
    states["eFlags"][200:] ^= 4
    assert check_timed(world, states).passed == passed


def test_a_printed_time_below_the_timer_s_is_caught(arena):
    report = check_timed(arena, timed(arena), prints={320: ["Time performed by Me^7 : ^32:000^7 (v1.91.25)"]})
    assert "prints 2.000 s" in report.reasons[0]


def test_a_teleport_with_no_teleporter_is_a_splice_only_in_a_timed_run(arena):
    states = timed(arena)
    states["eFlags"][200:] ^= 4
    states["origin"][200] += 1
    assert not check_timed(arena, states).passed
    states["stats"][:, 12] = 0
    states["eFlags"][201:] ^= 4
    assert check_timed(arena, states).passed


@pytest.mark.parametrize(("pace", "passed"), [(1, True), (1.05, False), (0.95, False)])
def test_a_player_s_clock_may_not_drift_from_the_server_s(arena, pace, passed):
    states = honest(arena, 0)
    jitter = np.random.default_rng(0).integers(0, 8, len(states))
    assert (
        check(arena, states, server_times=(states["commandTime"] * pace).astype(int) + jitter).passed
        == passed
    )


def test_frames_shortened_by_a_hidden_timescale_are_caught(arena):
    states = honest(arena, 0, msec=5)
    assert "5 ms at a time" in check(arena, states, sv_fps=125).reasons[0]
    assert check(arena, states, sv_fps=200).passed
    assert check(arena, states, sv_fps=125, changes={1: {"timescale": 0.7}}).passed
    assert check(arena, states, sv_fps=125, changes={1: {"sv_fps": 200}}).passed


def test_a_different_map_is_named_even_with_no_checksum(arena):
    states = honest(floor(), 0)
    with pytest.raises(vm.BadInput, match="different map"):
        vm.verify.check_demo(demo_bytes(floor(), states), arena)
    states["origin"][:, 2] += 500
    with pytest.raises(vm.BadInput, match=r"different map.*stand on nothing"):
        check(floor(), states, sv_mapChecksum=None)


@pytest.mark.parametrize("seed", range(4))
def test_states_of_random_bits_get_a_report(arena, seed):
    rng = np.random.default_rng(seed)
    states = honest(arena, seed, 60)
    words = states.view(np.int32).reshape(len(states), -1)
    is_hit = rng.random(words.shape) < 0.05
    words[is_hit] = rng.choice([0x7FC00000, 0x7F800000, 0x7F7FFFFF, 0x7FFFFFFF, -(2**31), -1], is_hit.sum())
    data = demo_bytes(arena, states, **(DEFRAG if seed % 2 else {}))
    report = vm.verify.check_demo(data, effort=0.01)
    assert report.gaps - report.explained == sum(each.gaps for each in report.stretches) > 0


def pushed(world, pushes, change, flags=0):
    """A run whose velocity gains `change` after each of those frames."""
    start = made_runs.spawned(world, 0)
    parts = [start]
    for number, commands in enumerate(np.split(made_runs.inputs(start[0], 600, 0), pushes)):
        state = parts[-1][-1:].copy()
        if number:
            state["velocity"][:, 0] += change
            state["pm_flags"] |= flags
            state["pm_time"] += 50 * bool(flags)
        parts.append(made_runs.played(world, state, commands)[1:])
    return np.concatenate(parts)


def test_knockback_is_no_excuse_where_nothing_can_have_shot():
    states = pushed(floor(), [300], 100, vm.movement.codes.PMF_TIME_KNOCKBACK)
    assert not check(floor(), states).passed
    assert check(floor(), states, strings={544: r"n\Me", 545: r"n\Other"}).passed


@pytest.mark.parametrize(("count", "passed"), [(3, True), (25, False)])
def test_many_small_pushes_are_caught(count, passed):
    assert check(floor(), pushed(floor(), 50 + 20 * np.arange(count), 3)).passed == passed


def test_haste_that_the_map_does_not_give_is_caught(arena):
    states = timed(arena, speed=416)
    states["powerups"][:, vm.movement.codes.PW_HASTE] = 90_000
    assert "haste" in check_timed(arena, states).reasons[0]


def test_promode_that_is_declared_as_vq3_is_caught(arena):
    states = timed(arena)
    states["pm_flags"] |= 0x8000
    assert "CPM's physics" in check_timed(arena, states).reasons[0]


def test_a_run_that_began_before_the_demo_is_too_little_evidence(arena):
    report = check_timed(arena, timed(arena)[50:])
    assert (report.verdict, report.finish_msec) == ("too little evidence", 2400)
    assert "start is not checked" in report.reasons[0]


@pytest.mark.parametrize(("field", "index"), [("eFlags", ...), ("persistant", 4)])
def test_a_splice_cannot_pass_for_a_teleport_or_a_respawn_with_cheats_off(field, index):
    states = honest(floor(), 0)
    states["origin"][300:, 0] += 512
    states[field][300:, index] ^= 4
    assert check(floor(), states, sv_cheats=1).passed
    assert "splice" in check(floor(), states, sv_cheats=0).reasons[0]
