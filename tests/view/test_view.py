"""`verimove view`, without a browser: what it shows, its pictures, and its bad input."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import verimove as vm
from tests.support import ROOT, SAMPLES
from verimove.cli.playing import play
from verimove.maps import with_doors
from verimove.recordings import write_recording
from verimove.scene import Body, Map, Plane, Scene
from verimove.verify import port
from verimove.view import FrameSampler, animate_game, animate_movement, animate_queries, animate_scene
from verimove.view.quake import movement_clips
from verimove.view.quake.differences import OUR_COLOUR, THEIR_COLOUR
from verimove.view.quake.map_layers import map_layers
from verimove.view.render import mesh, rasteriser


def solid_faces(world):
    return np.vstack([each.vertices for each in map_layers(world) if each.opacity == 1])


def count(picture, colour):
    return (abs(255 * imread(picture)[..., :3] - colour).max(2) < 12).sum()


@pytest.mark.parametrize("make", [vm.maps.arena, with_doors])
def test_a_trace_meets_each_face_where_it_is_drawn_and_from_its_front(make):
    triangles = solid_faces(world := make())
    middles, normals = triangles.mean(1), mesh.normals(triangles)
    hits = world.trace(middles + normals, middles - normals)
    free = ~hits.startsolid.astype(bool) & (
        np.linalg.norm(mesh.area_vectors(triangles), axis=1) > 1
    )  # no slivers
    assert free.sum() > 50 and (hits.fraction[free] < 0.51).all()
    assert np.median((hits.normal * normals).sum(1)[free]) > 0.999


def test_the_first_view_of_a_real_map_has_the_floors_and_few_paths_are_hidden(movement_recording):
    recorded, world = vm.verify.load(movement_recording.path), movement_recording.world
    animation = animate_movement(recorded, recorded.world(world), recorded.model)
    assert animation.initial_clip == 0 and not any(clip.notes for clip in animation.clips)
    clip, track = animation.clips[0], animation.tracks[0]
    camera = rasteriser.OrthographicCamera(
        clip.viewpoint, mesh.box_edges(clip.viewpoint.low, clip.viewpoint.high).reshape(-1, 3), 240, 160
    )
    depths = rasteriser.render(animation.layers, camera)[1]
    column, row, depth = camera.project(track.positions).T
    assert (depth < depths[row.astype(int), column.astype(int)]).mean() > 0.6
    column, row, _ = camera.project(track.positions[track.readouts["on ground"]] - np.array([0, 0, 24])).T
    assert np.isfinite(depths[row.astype(int), column.astype(int)]).mean() > 0.8


def test_the_nearest_triangle_takes_each_pixel_even_where_two_cross():
    rising, level = ([(0, 0, 0), (40, 0, 40), (0, 40, 0)], [(-50, -50, 5), (200, -50, 5), (-50, 200, 5)])
    face, depth = rasteriser.rasterise(np.array([rising, level], float), 10, 8)
    assert (face == [0] * 5 + [1] * 5).all() and np.allclose(depth, np.minimum(np.arange(10) + 0.5, 5))


def test_a_table_with_only_commands_shows_what_its_recording_does(cli, arena, model):
    cli("move", "forward 9f; jump 9f", "--origin=0,0,24.125", "--out", "walk.npz")
    rows = [f"{8 * each + 8};{127 * (each < 9)};{127 * (each >= 9)};0;0;24,125" for each in range(18)]
    head = "Cmd Server Time;cmd_forwardmove;cmd_upmove;start_origin_x;start_origin_y;start_origin_z"
    Path("keys.csv").write_text("\r\n".join([head, *rows]))
    (track,) = animate_movement(vm.verify.load("keys.csv"), arena, model).tracks
    assert track.keys["jump"].tolist() == [False] * 10 + [True] * 9 and track.positions[-1, 2] > 40


def test_a_ports_saved_frame_shows_both_paths_and_where_they_part(cli, arena, model):
    cli("move", "forward jump", "--out", "frame.npz")
    write_recording("case.csv", dict(np.load("frame.npz")) | {"port_answer": "velocity_y=200.0 pm_time=3"})
    animation = animate_movement(vm.verify.load("case.csv"), arena, model)
    right, wrong = (each.positions for each in animation.tracks)
    assert animation.clips[0].first_difference == 1 and (right[:2] == wrong[:2]).all()
    assert right[-1, 1] == 0 and wrong[-1, 1] > 100
    told = json.loads(cli("view", "case.csv", "--out", "case.png", "--json").out)["differences"]["run 0"]
    assert told[1:] == ["pm_time is 0; the port has 3", "velocity_y is 0.0; the port has 200.0"]
    assert count("case.png", OUR_COLOUR) > 300 and count("case.png", THEIR_COLOUR) > 300


def test_a_ports_saved_trace_ends_where_each_side_stopped_it(tmp_path, arena):
    def trace(world, *query):
        hits = world.trace(*query)
        hits.fraction /= 2
        return hits

    ported = port.functions(trace=trace, hit=["fraction"], batches=True)
    finding = port.check_port(ported, arena, traces=50, out=tmp_path).findings[0]
    animation = animate_queries(vm.verify.load(finding.file), arena)
    right, wrong = (each.positions - each.positions[0] for each in animation.tracks)
    assert right[-1].any() and np.allclose(right[-1] / 2, wrong[-1], atol=1e-3)
    assert np.allclose(right[animation.clips[0].first_difference], wrong[-1], atol=1e-3)


def test_a_games_keys_are_those_of_each_clients_last_think(game_recording):
    recorded = vm.verify.load(game_recording.path)
    animation, calls = animate_game(recorded, game_recording.world), recorded.script.calls
    for client, track in enumerate(animation.tracks):
        thinks = calls["command"][(calls["number"] == 7) & (calls["arguments"][:, 0] == client)]
        forward = dict(zip(thinks["server_time"].tolist(), thinks["forwardmove"] > 0, strict=True))
        clock = recorded.script.times[recorded.script.sample_points - 1].tolist()
        pairs = [
            (forward[time], down)
            for time, down in zip(clock, track.keys["forward"], strict=True)
            if time in forward
        ]
        assert pairs and all(a == b for a, b in pairs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", ["engine_nan", "engine_odd_states", "engine_traces"])
def test_states_that_are_nan_or_huge_are_shown_without_complaint(cli, sample):
    for out in ("odd.html", "odd.png"):
        done = cli("view", SAMPLES / f"{sample}.npz", "--out", out, "--json")
        assert (done.status, json.loads(done.out)["differences"]) == (0, {}) and Path(out).stat().st_size


def test_what_is_past_a_limit_is_left_out_with_a_notice(cli, monkeypatch, arena, model):
    states = model.spawn(arena, 3)
    vm.verify.save("three.npz", model, arena, states, vm.movement.wander(states, 40))
    monkeypatch.setattr(movement_clips, "MAX_FRAMES", 90)
    assert "only the first 2 of 3 runs" in cli("view", "three.npz").err
    monkeypatch.setattr(movement_clips, "MAX_FRAMES", 30)
    assert "first 30 of the 40 frames of run 2" in cli("view", "three.npz", "--run", "2").err


def test_a_scene_has_a_frame_at_each_event_and_is_turned_so_that_things_fall_down():
    ball, floor = (
        Body("ball", radius=1, position=(6, 0, 0)),
        Plane("floor", point=(0, 0, 0), normal=(1, 0, 0)),
    )
    space, sampler = vm.space.Space(Scene(bodies=[ball], planes=[floor], gravity=(-10, 0, 0))), FrameSampler()
    play(space, 2.9, None, [sampler])
    animation = animate_scene(sampler, "drop", [])
    (bounce,), heights = animation.clips[0].captions, animation.tracks[0].positions[:, 2]
    assert animation.clips[0].times[bounce] == pytest.approx(1) and heights.argmin() == bounce
    assert np.ptp(animation.tracks[0].positions[:, :2], axis=0).max() == 0


def test_a_scene_on_a_map_is_cut_between_its_bodies_and_the_roof():
    scene = Scene(
        bodies=[Body("ball", radius=8, position=(0, 0, 60), velocity=(900, 0, 0))], obstacles=[Map()]
    )
    play(vm.space.Space(scene), 1, None, [sampler := FrameSampler()])
    animation = animate_scene(sampler, "indoors", [])
    roof = animation.layers[0].vertices[..., 2].max()
    assert animation.tracks[0].positions[0, 2] < animation.clips[0].viewpoint.cut_height < roof / 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["duration = 1", "duration = 0\n[[body]]\nname = 'a'\nradius = 1e-50"])
def test_a_scene_in_which_nothing_happens_is_shown(cli, text):
    Path("still.toml").write_text(text)
    assert cli("view", "still.toml").status == cli("view", "still.toml", "--out", "still.png").status == 0


def test_the_readmes_commands_make_its_picture(cli):
    text = (ROOT / "README.md").read_text("utf-8")
    shutil.copytree(ROOT / "examples", "examples")
    Path("docs").mkdir()
    for command in re.findall(r"verimove (\w+ \S*lap\.[^`\n]*--out [^`\s]*)", text):
        assert cli(*shlex.split(command)).status == 0
    made, kept = (imread(each / "docs" / "lap.png") for each in (Path(), ROOT))
    assert made.shape == kept.shape and (abs(made - kept).max(2) > 0.1).mean() < 0.01  # fonts may change
    assert (ROOT / "docs" / "lap.png").stat().st_size < 200_000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "view.gif"], "view.gif: a page's name ends in .html"),
        (["--out", "absent/view.html"], "absent/view.html: No such file"),
        (["absent.npz"], "absent.npz: No such file"),
        (["notes.txt"], "notes.txt: give a recording"),
        (["walk.npz", "--run", "edge:4"], "it has no run edge:4, but 1 in the set long"),
        (["walk.npz", "--duration", "1"], "it is a recording, so leave out --duration"),
        ([ROOT / "examples" / "pinball.toml", "--run", "1"], "it is a scene, so leave out --run"),
        ([SAMPLES / "pmove_kaos2.npz"], "it was recorded on kaos2"),
        (["case.npz"], "its port_answer has 'origin_x=far', not FIELD=NUMBER"),
        (["walk.parquet"], "pip install pyarrow"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, monkeypatch, arguments, words):
    cli("move", "jump", "--out", "walk.npz")
    write_recording("case.npz", dict(np.load("walk.npz")) | {"port_answer": "origin_x=far"})
    Path("walk.parquet").touch()
    for module in ("pyarrow", "pyarrow.parquet"):
        monkeypatch.setitem(sys.modules, module, None)
    done = cli("view", *arguments)
    assert done.status == 2 and words in done.err and not done.out and not Path("view.html").exists()
