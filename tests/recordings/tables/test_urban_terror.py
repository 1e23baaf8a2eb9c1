"""Tables that leave much out, played by Urban Terror's movement."""

import numpy as np
import pytest

import verimove as vm
from verimove.movement import UrbanTerror
from verimove.view.quake.movement_clips import animate_movement

HEADER = "cmd_server_time,start_origin_x,start_origin_y,start_origin_z"


def table(folder, **columns):
    path = folder / "log.csv"
    path.write_text(f"{HEADER},{','.join(columns)}\n32,0,0,25,{','.join(map(str, columns.values()))}")
    return vm.verify.load(path)


def test_reading_the_arrays_first_changes_no_result(tmp_path):
    recorded = table(tmp_path, speed=220)
    runs = recorded.sets["long"]
    assert (runs.start["speed"], runs.commands["weapon"]) == (320, runs.start["weapon"])
    assert not vm.verify.check(recorded, model=UrbanTerror()).mismatches
    assert runs.started_as(UrbanTerror()).commands["weapon"] == 0 != runs.commands["weapon"]


def test_an_edit_of_a_start_is_kept(tmp_path):
    recorded = table(tmp_path, speed=220, gravity=400)
    recorded.sets["long"].start["gravity"] = 400
    assert not vm.verify.check(recorded, model=UrbanTerror()).mismatches


def test_a_demo_and_an_animation_start_the_models_player(tmp_path, arena):
    recorded = table(tmp_path, speed=220)
    vm.verify.to_demo(recorded, model=UrbanTerror()).save(tmp_path / "run.dm_68")
    assert set(vm.demos.load(tmp_path / "run.dm_68").states["speed"]) == {220}
    (clip,) = animate_movement(recorded, arena, UrbanTerror()).clips
    assert len(clip.tracks) == 1


def test_a_physics_of_66_is_refused_unless_verimove_wrote_it(tmp_path, arena):
    with pytest.raises(vm.BadInput, match=r"line 2, column physics: .* 0 for steps of 66 ms"):
        table(tmp_path, physics=66)
    model = UrbanTerror()
    start = model.spawn(arena)
    commands = vm.movement.idle(start, 3, 32)
    vm.verify.save(tmp_path / "ours.csv", model, arena, start, commands, physics=np.array([66], np.int32))
    assert vm.verify.load(tmp_path / "ours.csv").sets["long"].settings["physics"] == 66
    assert not vm.verify.check(tmp_path / "ours.csv").mismatches
