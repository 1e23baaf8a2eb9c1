"""Runs by a module's own timer."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.tasks.reach.courses import built, find, game_on, only
from verimove.tasks import reach

FLOOR = (-512, -256, -16), (2000, 256, 0)


def line(builder, x, classname, name, **keys):
    builder.model("trigger_multiple", target=name).box((x, -256, 0), (x + 16, 256, 200))
    builder.entity(classname, targetname=name, origin=f"{x} 0 100", **keys)


def defrag_course(builder):
    line(builder, 100, "target_startTimer", "go")
    line(builder, 800, "target_checkpoint", "half")
    line(builder, 1500, "target_stopTimer", "stop")


def two_courses(builder):
    defrag_course(builder)
    line(builder, 1000, "target_startTimer", "short")


@pytest.fixture
def timed(cli):
    def search(furnish, *options, module=real_modules.DEFRAG, frames=250_000):
        built(FLOOR, furnish=furnish).save("course.bsp")
        files = "--map", "course.bsp", "--qvm", real_modules.find(module)
        return cli("reach", *files, "--timed", *only(frames), *options), files

    return search


def replayed(path, module):
    """The game at the end of a recording, by the recording's own cvars and calls."""
    recorded = vm.verify.load(path)
    game = recorded.setup(vm.maps.load("course.bsp"), real_modules.find(module)).start()
    game.call_all(recorded.script.calls, recorded.script.texts)
    return game, recorded


@pytest.mark.parametrize("physics", ["vq3", "cpm"])
def test_defrag_prints_the_same_time_when_the_recording_is_replayed_with_cheats_off(timed, cli, physics):
    done, files = timed(defrag_course, "--physics", physics, "--out", "r.npz", "--json")
    facts = json.loads(done.out)
    game, recorded = replayed("r.npz", real_modules.DEFRAG)
    msec = facts["timer_msec"]
    assert any(f"{msec // 1000}:{msec % 1000:03}" in message.text for message in game.messages)
    assert (game.cvars["sv_cheats"], game.cvars["df_promode"]) == ("0", str(int(physics == "cpm")))
    assert (recorded.script.calls["number"] >= 0).all()
    assert np.load("r.npz")["format_version"] == 1

    states = recorded.states[:, 0]
    start, half, finish = (states[(states["origin"][:, 0] + 15 > x).argmax()] for x in (100, 800, 1500))
    assert [each["commandTime"] - start["commandTime"] for each in (half, finish)] == [*facts["splits"], msec]
    assert start["commandTime"] > states["commandTime"][-facts["frames"]] + 600  # running takes half that
    assert start["velocity"][0] > 500

    assert cli("export", "r.npz", *files, "--out", "r.dm_68").status == 0
    report = json.loads(cli("check", "r.dm_68", *files, "--json").out)
    assert (report["explained"], report["finish_msec"]) == (report["gaps"], msec)
    assert report["verdict"] == "obeys the rules"


def test_a_demo_is_improved_and_the_gains_add_up(timed, cli):
    built(FLOOR, furnish=defrag_course).save("course.bsp")
    files = "--map", "course.bsp", "--qvm", real_modules.find(real_modules.DEFRAG)
    cli(
        "move",
        "forward 5.2s",
        "--game",
        *files,
        "--physics",
        "cpm",
        "--cvar",
        "sv_cheats=0",
        "--out",
        "slow.npz",
    )
    cli("export", "slow.npz", *files, "--out", "slow.dm_68")
    done, _ = timed(defrag_course, "--improve", "slow.dm_68", "--out", "r.npz", "--json", frames=100_000)
    facts = json.loads(done.out)
    assert facts["earlier_msec"] == pytest.approx(1400 / 0.32, abs=8)
    assert facts["timer_msec"] < 0.6 * facts["earlier_msec"]
    gains = [each["gained_msec"] for each in facts["gains"]]
    assert min(gains) > 0
    assert sum(gains) == pytest.approx(facts["earlier_msec"] - facts["timer_msec"], abs=8)
    assert replayed("r.npz", real_modules.DEFRAG)[0].cvars["df_promode"] == "1"

    again, _ = timed(defrag_course, "--improve", "r.npz", "--json", frames=1)
    assert json.loads(again.out)["timer_msec"] <= json.loads(again.out)["earlier_msec"] == facts["timer_msec"]
    assert "overwrite the input" in timed(defrag_course, "--improve", "r.npz", "--out", "r.npz")[0].err


def test_a_goal_on_the_way_comes_between_the_start_and_the_finish():
    module = vm.qvm.load(real_modules.find(real_modules.DEFRAG))
    game = game_on(built(FLOOR, furnish=defrag_course), module, cvars=reach.timer_cvars(module))
    route = find(game, via=[(900, 200, 24.125)], timed=True, frames=100_000)
    assert (route.found, route.goals_reached, len(route.splits)) == (True, 3, 1)
    assert np.linalg.norm(route.frames["origin"][0] - (900, 200, 24.125), axis=1).min() <= 32


def test_in_urban_terror_the_time_is_that_of_the_modules_log(timed):
    def course(builder):
        line(builder, 100, "ut_jumpstart", "go", type="1")
        line(builder, 900, "ut_jumpstop", "stop", type="1")

    done, _ = timed(
        course, "--stand-in", "--out", "r.npz", "--json", module=real_modules.URBAN_TERROR, frames=60_000
    )
    game, _ = replayed("r.npz", real_modules.URBAN_TERROR)
    (stop,) = [each.text for each in game.messages if each.text.startswith("ClientJumpRunStopped")]
    assert f"time: {json.loads(done.out)['timer_msec']}" in stop


def test_one_of_several_courses_is_chosen_by_name(timed):
    done, _ = timed(two_courses, "--course", "short", "--json", frames=100_000)
    assert json.loads(done.out)["timer_msec"] < 500 / 0.32


@pytest.mark.parametrize(
    ("furnish", "module", "options", "cause"),
    [
        (lambda builder: None, real_modules.DEFRAG, [], "no timers"),
        (two_courses, real_modules.DEFRAG, [], "0 (go), 1 (short)"),
        (two_courses, real_modules.DEFRAG, ["--course", "2"], "0 (go), 1 (short)"),
        (defrag_course, real_modules.BASEQ3, [], "Defrag (target_startTimer) and Urban Terror"),
        (defrag_course, real_modules.DEFRAG, ["--cvar", "sv_cheats=1"], "needs sv_cheats=0"),
    ],
)
def test_what_cannot_be_timed_is_refused_with_the_choices(timed, furnish, module, options, cause):
    done, _ = timed(furnish, *options, module=module)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_threads_change_nothing_in_a_game_whose_states_are_large():
    def crowded(builder):
        defrag_course(builder)
        for k in range(150):
            builder.model("func_bobbing").box((10 * k, 300, 0), (10 * k + 8, 308, 8))

    module = vm.qvm.load(real_modules.find(real_modules.DEFRAG))
    game = game_on(built(FLOOR, furnish=crowded), module, cvars=reach.timer_cvars(module))
    one, three = (find(game, timed=True, frames=60_000, threads=threads) for threads in (1, 3))
    assert one.found and one.commands.tobytes() == three.commands.tobytes()
