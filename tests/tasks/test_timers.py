"""Modules' own timers. Expected times come from what the modules print."""

import pickle
import re

import numpy as np
import pytest

import verimove as vm
from tests.support import toy_game
from tests.support.real_modules import DEFRAG, URBAN_TERROR
from tests.support.timed_maps import CHECKPOINT, START, STOP, floor, honest_game, line, track
from verimove.demos import timed_runs
from verimove.errors import BadInput
from verimove.tasks.timers import Timer, choose_course, courses, timer_cvars

JUMP_START, JUMP_STOP, JUMP_CANCEL = "ut_jumpstart", "ut_jumpstop", "ut_jumpcancel"


def module_with(word):
    return vm.qvm.Module(
        vm.qvm.assemble(f'ENTER 8\nPUSH\nLEAVE 8\n.data 0\n.literal 0, "{word}", 0'), "made.qvm"
    )


def forward(game, seconds):
    return vm.movement.script(f"forward {seconds}s", game.players)


def printed(game, commands, pattern):
    game = game.fork()
    game.run(commands)
    return times_in(game, pattern)


def times_in(game, pattern):
    return [int(found[1]) for message in game.messages if (found := re.match(pattern, message.text))]


def armed(sha256, world, name=None, **keywords):
    game = honest_game(sha256, world, **keywords)
    timer = Timer(game, choose_course(world, game.module, name))
    timer.arm(game)
    return game, timer


def test_a_module_without_a_timer_is_refused_with_those_that_have_one():
    with pytest.raises(BadInput, match=r"toy\.qvm.*Defrag.*Urban Terror"):
        timer_cvars(toy_game.build())


def test_a_course_is_found_through_chains_in_any_case():
    builder = floor()
    start = line(builder, 100, target="RELAY")
    builder.entity("target_relay", targetname="relay", target="Delay")
    builder.entity("target_delay", targetname="delay", target="go")
    builder.entity("target_relay", targetname="go", target="relay")  # a loop
    builder.entity("TARGET_STARTTIMER", targetname="Go")
    builder.entity(START, targetname="go")
    builder.entity(START, targetname="unfired")
    line(builder, 200, "trigger_teleport", target="go")
    checkpoint = line(builder, 300, target="many")
    builder.entity("target_multimanager", targetname="many", half="0.5")
    builder.entity(CHECKPOINT, targetname="half")
    button = line(builder, 400, "func_button", target="door")
    line(builder, 500, "func_door", targetname="door", target="end")
    builder.entity("item_quad", origin=(600, 0, 20), target="end")
    builder.entity(STOP, targetname="end")
    (course,) = courses(builder.build(), module_with(START))
    assert course[:4] == ("Go", (start,), (checkpoint,), (button,))
    assert course.finish_points == ((600, 0, 20),)


@pytest.mark.parametrize(
    ("lines", "name", "message"),
    [
        ([], None, "no timers for Defrag"),
        ([(100, JUMP_START), (200, JUMP_STOP)], None, "timers are for Urban Terror"),
        ([(100, START)], None, "no finish"),
        ([(100, START), (200, START), (300, STOP)], None, r"2 courses.*0 \(at100\), 1 \(at200\)"),
        ([(100, START), (300, STOP)], "1", r"no course '1'.*0 \(at100\)"),
    ],
)
def test_a_map_without_one_course_is_refused_with_the_choices(lines, name, message):
    with pytest.raises(BadInput, match=message):
        choose_course(track(*lines), module_with(START), name)


def test_a_course_is_chosen_by_name_or_number():
    world = track((100, START), (200, START), (300, STOP))
    assert [choose_course(world, module_with(START), name).starts for name in ("AT200", "0")] == [(2,), (1,)]


def test_urban_terrors_type_ties_starts_stops_and_cancels_together():
    kinds = [(JUMP_START, 1), (JUMP_START, 2), (JUMP_START, 1), (JUMP_STOP, 2), (JUMP_STOP, 1)]
    kinds += [(JUMP_CANCEL, 0), (JUMP_CANCEL, 2), (JUMP_START, 3)]
    world = track(*((100 * index, name, {"type": way}) for index, (name, way) in enumerate(kinds)))
    found = [
        (each.way, each.starts, each.finishes, each.cancels)
        for each in courses(world, module_with(JUMP_START))
    ]
    assert found == [(1, (1, 3), (5,), (6,)), (2, (2,), (4,), (6, 7))]


def test_defrags_run_has_the_time_that_it_prints_and_the_splits_that_a_demo_would_show():
    game, timer = armed(DEFRAG, track((100, START), (400, CHECKPOINT), (700, CHECKPOINT), (900, STOP)))
    commands = forward(game, 4)
    run = pickle.loads(pickle.dumps(timer)).read(game, commands)
    assert [run.timer_msec] == printed(game, commands, r"ClientTimerStop: 0 (\d+)")
    assert run.states.tobytes() == game.fork().play(commands).tobytes()
    (shown,) = timed_runs(run.states, commands["server_time"][0], vm.demos.Server("", {}))
    assert (run.start_frame, run.finish_frame, run.timer_msec, run.splits) == shown
    assert len(run.splits) == 2
    assert timer.read(game, commands[:, : run.finish_frame]) is None
    assert game.cvars["sv_cheats"] == "0"


def test_another_courses_start_takes_defrags_timer_over():
    world = track((100, START), (400, START), (900, STOP))
    game, first = armed(DEFRAG, world, "0")
    commands = forward(game, 4)
    assert first.read(game, commands) is None
    run = Timer(game, choose_course(world, game.module, "1")).read(game, commands)
    assert run.states["origin"][run.start_frame, 0] == pytest.approx(400 - 15, abs=4)


def test_a_respawn_is_no_finish_in_defrag():
    game, timer = armed(
        DEFRAG,
        track((100, START), (200, STOP), (300, "target_relay", {"target": "at100"}), (500, "target_kill")),
    )
    game.run(forward(game, 0.88))  # past the finish, so that its flag is set
    commands = vm.movement.script("forward 1.6s; wait 2s; attack 0.08s; wait 1s", game.players)
    assert abs(game.fork().run(commands)["origin"][0, 0]) < 1
    assert timer.read(game, commands) is None


def test_a_timer_that_the_spawn_point_starts_is_read():
    builder = vm.maps.Builder()
    builder.box((-500, -500, -16), (3000, 500, 0))
    builder.entity("info_player_deathmatch", origin=(0, 0, 30), target="go")
    builder.entity(START, targetname="go")
    game, timer = armed(DEFRAG, track((300, STOP), builder=builder))
    run = timer.read(game, forward(game, 2))
    assert (run.start_frame, [run.timer_msec]) == (
        -1,
        printed(game, forward(game, 2), r"ClientTimerStop: 0 (\d+)"),
    )


@pytest.mark.parametrize(
    ("lines", "finished"),
    [
        ([(100, JUMP_START, 12), (200, JUMP_STOP, 2), (250, JUMP_START, 12), (400, JUMP_STOP, 12)], True),
        ([(100, JUMP_START, 0), (400, JUMP_STOP, 0)], True),
        ([(100, JUMP_START, 1), (200, JUMP_CANCEL, 2), (400, JUMP_STOP, 1)], True),
        ([(100, JUMP_START, 1), (200, JUMP_CANCEL, 0), (400, JUMP_STOP, 1)], False),
        ([(100, JUMP_START, 1), (200, JUMP_START, 2), (300, JUMP_STOP, 2), (400, JUMP_STOP, 1)], False),
    ],
)
def test_urban_terrors_run_has_the_time_that_it_prints(lines, finished):
    game, timer = armed(URBAN_TERROR, track(*((x, name, {"type": way}) for x, name, way in lines)), "at100")
    timer.arm(game)  # again, which must not switch it off
    commands = forward(game, 3)
    run = timer.read(game, commands)
    assert (run is not None) == finished
    if finished:
        assert [run.timer_msec] == printed(game, commands, r"ClientJumpRunStopped: .* time: (\d+)")
        ends = run.states["origin"][[run.start_frame, run.finish_frame], 0]
        assert ends == pytest.approx([100 - 15, 400 - 15], abs=4)


def test_urban_terror_outside_its_jump_mode_cannot_be_armed():
    with pytest.raises(BadInput, match="g_gametype 9"):
        armed(URBAN_TERROR, track((100, JUMP_START), (400, JUMP_STOP)), cvars={})


@pytest.mark.parametrize(
    ("sha256", "start", "stop", "pattern"),
    [
        (DEFRAG, START, STOP, r"ClientTimerStop: 0 (\d+)"),
        (URBAN_TERROR, JUMP_START, JUMP_STOP, r"ClientJumpRunStopped: .* time: (\d+)"),
    ],
)
def test_a_recording_replays_to_the_same_time(tmp_path, sha256, start, stop, pattern):
    world = track((100, start), (400, stop))
    game, timer = armed(sha256, world, record=True)
    commands = forward(game, 3)
    run = timer.read(game, commands)
    game.run(commands)
    vm.verify.save_game(tmp_path / "run.npz", game)
    assert vm.verify.check(tmp_path / "run.npz", world, module=game.module).mismatches == 0
    recorded = vm.verify.load(tmp_path / "run.npz")
    again = recorded.setup(world, game.module).start()
    again.call_all(recorded.script.calls, recorded.script.texts)
    assert times_in(again, pattern) == [run.timer_msec]
    with np.load(tmp_path / "run.npz") as stored:
        assert stored["format_version"] == 1
