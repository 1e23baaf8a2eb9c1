"""Routes and reach maps. Every search here is limited by frames, and so is the same in each run."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES, real_modules, recorded_goals, toy_game
from tests.tasks.environments.test_copies_and_threads import COPIERS
from tests.tasks.reach.courses import START, built, ends_at, find, only, tower
from verimove.tasks import reach
from verimove.tasks.reach.calibration import AIR, GROUND, SLICK, calibrate

WALL_JUMPS = 440 // 4  # in Urban Terror's state


def test_on_a_long_floor_the_route_takes_less_than_half_as_long_as_running(model):
    world, goal = built(((-256, -1024, -16), (4400, 1024, 0))), (4096, 0, 24)
    route = find(world, START, goal)
    running = model.record(world, route.start, vm.movement.script("forward 15s", route.start))[0]
    assert ends_at(route, goal)
    assert route.msec < 0.5 * running["commandTime"][running["origin"][:, 0] >= 4096 - 32][0]


def test_it_crosses_a_gap_that_no_running_jump_does(model):
    world = built(((-768, -256, -16), (128, 256, 0)), ((512, -256, -16), (1024, 256, 0)))
    route = find(world, START, (768, 0, 24), frames=600_000)
    assert ends_at(route, (768, 0, 24))
    runners = route.start.repeat(100)  # each jumps a frame later, the last well past the edge
    commands = vm.movement.script("forward 3s", runners)
    commands["upmove"][np.arange(100), np.arange(100)] = 127
    assert (model.run(world, runners, commands)["origin"][:, 2] < 0).all()


@pytest.mark.parametrize("goal", [(-1000, 0, 24.125), (-800, -800, -104), (-600, 800, 152)])
def test_it_crouches_dives_and_climbs(arena, goal):
    assert ends_at(find(arena, START, goal), goal)


def test_more_work_shortens_a_route_and_threads_change_nothing(arena):
    first, later, threaded = (
        find(arena, "spawn:6", "spawn:7", frames=frames, threads=threads)
        for frames, threads in [(200_000, 1), (1_500_000, 1), (1_500_000, 3)]
    )
    assert first.found
    assert later.msec < first.msec
    assert later.commands.tobytes() == threaded.commands.tobytes()


def test_the_push_of_the_keys_is_measured_from_the_model(arena):
    """A frame adds the acceleration times 320 times its length, and friction takes 6 times that length."""
    for rate in (1, 5):
        model = vm.movement.Quake3(air_accelerate=rate)
        key_sets, snaps = calibrate(model, model.spawn(arena), 8)
        (pushes,) = key_sets["pushes"][["retention", "gain", "cap"]].tolist()
        assert snaps
        assert pushes[AIR] == pytest.approx((1, rate * 2.56, 320), abs=0.01)
        assert pushes[GROUND] == pytest.approx((1 - 0.048, 25.6, 320), abs=0.03)
        assert pushes[SLICK][0] == 1
    assert not calibrate(vm.movement.Quake3(snap="none"), model.spawn(arena), 8).snaps


@pytest.mark.parametrize("name", ["pmove_kaos2.npz", "pmove_am_thornish.npz"])
def test_on_a_real_map_it_beats_recorded_players(name):
    cases = list(recorded_goals.goals(SAMPLES / name, 2))
    assert cases
    for world, start, goal, msec in cases:
        route = find(world, start, goal, frames=300_000)
        assert ends_at(route, goal)
        assert route.msec < msec


def test_it_finds_the_way_through_a_maze_that_leads_away_from_the_goal():
    """Six lanes of 2,000 units, so the route is longer than any one beam search goes."""
    lanes = [
        ((-64 + 128 * (lane % 2), 160 * lane + 64, 0), (1872 + 128 * (lane % 2), 160 * lane + 96, 200))
        for lane in range(5)
    ]
    world = built(((-64, -64, -16), (2000, 864, 0)), *lanes)
    route = find(world, START, (0, 800, 24), frames=4_000_000)
    assert ends_at(route, (0, 800, 24))
    assert route.msec < 6 * 1800 / 0.32


def test_a_player_may_start_where_it_has_to_crouch(arena):
    assert ends_at(find(arena, (-950, 0, 24), (-700, 0, 24), frames=100_000), (-700, 0, 24))


@pytest.mark.parametrize("copier", COPIERS[:3])
def test_a_copy_of_a_route_or_a_reach_map_is_equal_and_shares_no_array(arena, copier, tmp_path):
    for result in (
        find(arena, START, (200, 0, 24), frames=5000),
        reach.survey(arena, budget=np.inf, frames=5000),
    ):
        twin, saved = copier(result), []
        for each in (result, twin):
            each.save(tmp_path / "saved.npz")
            saved.append({name: array.tobytes() for name, array in np.load(tmp_path / "saved.npz").items()})
        assert saved[0] == saved[1]
        for name in vars(result).keys() - {"save"}:
            own, other = np.asarray(getattr(result, name)), np.asarray(getattr(twin, name))
            assert own.tobytes() == other.tobytes() and not np.shares_memory(own, other)


def test_the_command_writes_a_recording_of_an_ordinary_player_from_rest(cli, arena, model):
    done = cli("reach", "--from=-64,0,30", "--to=-600,800,152", "--out", "r.npz", *only(300000), "--json")
    facts, saved = json.loads(done.out), np.load("r.npz")
    assert (done.status, facts["found"], cli("check", "r.npz").status) == (0, True, 0)
    start, end = saved["ps0"].view(vm.movement.PLAYER_STATE)[0], saved["ps"][0, -1, 5:8].view("f4")
    ordinary = model.spawn(arena, origin=(-64, 0, 30))
    ordinary["pm_flags"] = ordinary["pm_time"] = 0
    assert start.tobytes() == ordinary.tobytes()
    assert saved["cmd_server_time"].tolist() == [list(range(8, facts["msec"] + 1, 8))]
    assert np.linalg.norm(end - facts["goal"]) == pytest.approx(facts["distance"])
    assert np.linalg.norm(end - (-600, 800, 152)) <= 32


def test_a_goal_at_the_start_takes_one_frame_and_ends_the_search_early(cli):
    done = cli("reach", "--to", "spawn:0", "--out", "r.csv", "--msec", 16, *only(10**12), "--json")
    assert (json.loads(done.out)["msec"], cli("check", "r.csv").status) == (16, 0)


def test_finding_none_exits_with_1_and_says_how_near_it_came(cli, tmp_path):
    done = cli("reach", "--to=0,0,500", "--out", "r.npz", "--plot", "miss.png", *only(300000))
    assert done.status == 1
    assert "no proof" in done.out
    assert 100 < float(done.out.split(" units from the goal")[0].split()[-1]) < 500 - 24 - 40
    assert [each.name for each in tmp_path.iterdir()] == ["miss.png"]


def test_a_reach_map_has_all_the_floor_and_none_of_a_block_too_high(cli):
    tower(100).save("yard.bsp")
    done = cli("reach", "--map", "yard.bsp", "--out", "map.npz", *only(1500000), "--json")
    reached = reach.ReachMap.load("map.npz")
    assert (done.status, json.loads(done.out)["cells"]) == (0, len(reached.points))
    points, msec = reached.points[reached.on_ground], reached.msec[reached.on_ground]
    assert (points[:, 2] < 30).all()
    cells = {(x, y) for x, y, _ in np.floor(points / 32).tolist()}
    assert cells >= {(x, y) for x in range(-16, 12) for y in range(-8, 3)}
    distance = np.linalg.norm(points[:, :2], axis=1)
    assert (msec >= distance / 0.7).all()
    assert np.median(msec - distance / 0.32) < 200  # the fall from the spawn point takes 140 ms


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--from=0,0,-20"], "the start 0,0,-20 is inside solid; the nearest free point is 0,0,24.125"),
        (["--to=9999,0,50"], "the goal 9999,0,50 is outside the map; the nearest free point is"),
        (["--to=1,2"], "three numbers"),
        (["--to", "item_quad"], "no entity named 'item_quad'"),
        (["--budget=0"], "above 0"),
        (["--budget=nan"], "finite number"),
        (["--budget=inf"], "finite"),
        (["--msec=0"], "msec must be from 1 to 200"),
        (["--out", "map.csv"], "ends in .npz"),
        (["--to=spawn:1", "--out", "no/r.npz"], "no/r.npz"),
        (["--plot", "map.png"], "needs --to"),
        (["--game"], "--game needs --qvm"),
        (["--stand-in"], "go with --game"),
        (["--timed"], "--timed needs --qvm"),
        (["--timed", "--from=0,0,24"], "the game's own spawn point"),
        (["--course", "1"], "goes with --timed"),
        (["--improve", "r.npz"], "needs --to or --timed"),
        (["--to=spawn:1", "--improve", "r.npz"], "r.npz"),
        (["--turn-rate=0"], "the turn rate"),
        (["--game", "--no-triggers"], "with no module"),
    ],
)
def test_bad_input_is_refused_before_the_search(cli, arguments, cause):
    done = cli("reach", *arguments)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_in_urban_terror_it_finds_a_route_that_needs_a_wall_jump():
    module, world, goal = real_modules.find(real_modules.URBAN_TERROR), tower(150), (600, 0, 174)
    route = find(world, START, goal, vm.movement.from_qvm(module), frames=1_000_000)
    assert ends_at(route, goal)
    assert route.frames.view(np.int32).reshape(-1, 117)[:, WALL_JUMPS].max() > 0
    without = vm.movement.from_qvm(module, {"g_walljumps": 0})
    assert without.run(world, route.start, route.commands)["origin"][0, 2] < 100


def pad(builder):
    builder.model("trigger_push", target="apex").box((-400, -200, 0), (-336, -136, 8))
    builder.entity("target_position", targetname="apex", origin="200 -168 600")


def teleporter(builder):
    builder.model("trigger_teleport", target="top").box((-400, -200, 0), (-336, -136, 64))
    builder.entity("misc_teleporter_dest", targetname="top", origin="450 -200 340")


def late_lift(builder):
    """It rises once, 4 s into the game."""
    lift = builder.model("func_door", targetname="lift", angle="-1", lip="-284", speed="300", wait="-1")
    lift.box((272, -64, 0), (398, 64, 8))
    builder.entity("trigger_always", target="timer")
    builder.entity("target_delay", targetname="timer", target="lift", wait="4")


@pytest.mark.parametrize("furnish", [pad, teleporter, late_lift])
def test_in_a_game_it_finds_a_route_that_needs_the_maps_entities(cli, furnish):
    tower(300, furnish).save("yard.bsp")
    files = "--map", "yard.bsp", "--qvm", real_modules.find(real_modules.BASEQ3)
    ends = "--from=100,50,24", "--to=600,0,324"
    done = cli("reach", *files, "--game", *ends, "--out", "r.npz", *only(800000), "--json")
    assert (done.status, cli("check", "r.npz", *files).status) == (0, 0)
    states = np.load("r.npz")["ps"][-json.loads(done.out)["frames"] - 1 :, 0].view(vm.movement.PLAYER_STATE)[
        :, 0
    ]
    assert states["origin"][0].tolist() == [100, 50, 24.125]
    assert not states["velocity"][0].any()
    assert np.linalg.norm(states["origin"][-1] - (600, 0, 324)) <= 32
    assert cli("reach", *files, *ends, *only(300000)).status == 1


@pytest.mark.parametrize("furnish", [pad, teleporter])
def test_with_no_module_pads_and_teleporters_work_unless_they_are_switched_off(cli, furnish):
    tower(300, furnish).save("yard.bsp")
    search = "reach", "--map", "yard.bsp", "--from=100,50,24", "--to=600,0,324", *only(800000)
    assert cli(*search, "--out", "r.npz").status == 0
    assert cli("check", "r.npz", "--map", "yard.bsp").status == 0
    assert cli("check", "r.npz", "--map", "yard.bsp", "--set", "triggers=0").status == 1
    without = cli(*search, "--no-triggers")
    assert without.status == 1
    assert "jump pads and teleporters, which were off" in without.out


def test_a_reach_map_leaves_out_the_bottom_of_a_deadly_void(cli):
    def void(builder):
        builder.model("trigger_hurt", dmg="9999").box((-1024, -1024, -400), (1024, 1024, -300))

    built(((-128, -128, -16), (128, 128, 0)), ((-1024, -1024, -528), (1024, 1024, -512)), furnish=void).save(
        "v.bsp"
    )
    lowest = []
    for switch in [(), ("--no-triggers",)]:
        cli("reach", "--map", "v.bsp", "--out", "map.npz", *only(200000), *switch)
        reached = reach.ReachMap.load("map.npz")
        lowest.append(reached.points[reached.on_ground, 2].min())
    assert lowest == pytest.approx([24, -488], abs=0.5)


def test_what_a_game_does_beside_its_movement_counts(tmp_path):
    """This game's player only goes along x, and the game puts it 200 aside once it has passed 100."""
    state = toy_game.get(f"LOCAL {48 + toy_game.LAYOUT['state']}")
    x, y = toy_game.at(state, 20), toy_game.at(state, 24)
    module = toy_game.build(
        think=f"{toy_game.get(x)}; CONST 100.0; LTF stay; {toy_game.put(y, 'CONST 200.0')}; stay:"
    )
    world = built(((-512, -512, -64), (1024, 512, -25)))
    game = vm.game.Game(module, world, cvars={"g_gravity": 0}, record=True)
    game.connect()
    before, route = game.time, find(game, None, (500, 200, 0), frames=200_000)
    assert ends_at(route, (500, 200, 0))
    assert game.time == before
    route.save(tmp_path / "r.npz")
    assert vm.verify.check(tmp_path / "r.npz", world, module=module).mismatches == 0
    assert not find(game, None, (500, 0, 0), frames=200_000).found
    assert find(game, (50, 0, 0), (500, 200, 0), frames=20_000).start["origin"].tolist() == [[50, 0, 0]]


@pytest.mark.parametrize("in_game", [False, True])
def test_a_search_goes_on_from_a_given_state(in_game, model, tmp_path):
    """Only the speed that it starts with takes the player across the gap."""
    world, goal = built(((-64, -64, -16), (64, 64, 0)), ((900, -256, -16), (1400, 256, 0))), (1200, 0, 24)
    state = model.spawn(world, origin=(0, 0, 100))
    place, module = world, None
    if in_game:
        module = real_modules.find(real_modules.BASEQ3)
        place = vm.game.Game(module, world, record=True)
        place.connect()
        state = place.players
    assert not find(place, state, goal, frames=150_000).found
    state["origin"] = 0.3, 0, 100
    state["velocity"] = 1500, 0, 200
    route = find(place, state[0], goal, frames=150_000)
    assert ends_at(route, goal)
    assert route.start.tobytes() == state.tobytes()
    route.save(tmp_path / "r.npz")
    assert vm.verify.check(tmp_path / "r.npz", world, module=module).mismatches == 0


def test_a_knockback_at_the_start_does_not_change_the_calibration(arena, model):
    spawned = model.spawn(arena)
    assert spawned["pm_time"] > 0
    landed = vm.movement.landed(model, arena, spawned)
    assert (calibrate(model, spawned, 8).key_sets == calibrate(model, landed, 8).key_sets).all()


@pytest.mark.parametrize(("field", "value"), [("origin", np.nan), ("velocity", np.inf), ("pm_type", 3)])
def test_a_state_that_cannot_go_on_is_refused(arena, model, field, value):
    state = model.spawn(arena)
    state[field] = value
    with pytest.raises(vm.BadInput, match=f"the start's {field}"):
        find(arena, state, START)
    with pytest.raises(vm.BadInput, match="one state, not from 2"):
        find(arena, model.spawn(arena, 2), START)
