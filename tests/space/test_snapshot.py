"""Copies, pickles and snapshot files."""

import copy
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import eventful, rally, story
from tests.support import SAMPLES
from verimove.space import Space

SAMPLE = SAMPLES / "snapshot_1.npz"
PRESSURES = {
    "snapshot_1": 0.005066666666666666,
    "snapshot_2_in_a_box": 0.005701507015652537,
}  # by format 2's release


@pytest.mark.parametrize("name", PRESSURES)
def test_an_older_snapshot_opens_with_the_pressure_that_it_had(name, tmp_path):
    space = Space.restore(SAMPLE.with_name(f"{name}.npz"))
    assert space.pressure == pytest.approx(PRESSURES[name], rel=1e-14)
    space.save(tmp_path / "new.npz")
    assert Space.restore(tmp_path / "new.npz").pressure == space.pressure


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_alone_with_the_same_bits_and_no_handlers(copied):
    space, heard = eventful(), []
    space.on(heard.append)
    space.score = 3
    other = copied(space)
    other.advance(9)
    assert (space.time, heard, other.score) == (0.5, [], 3)
    space.advance(9)
    assert (other.positions.tobytes(), other.pressure) == (space.positions.tobytes(), space.pressure)


def test_the_state_that_is_being_pickled_does_not_move_with_the_space():
    space = rally()
    taken = space.__getstate__()
    space.advance(2)
    assert taken.tables["body"]["velocity"].tolist() == [[1, 0, 0]]


def test_a_snapshot_goes_on_with_the_same_bits_in_another_process(tmp_path):
    space = eventful()
    space.save(tmp_path / "half")
    script = "import sys, verimove as vm; s = vm.space.Space.restore('half'); s.advance(9); s.save('whole')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    space.advance(9)
    for other in (Space.restore(tmp_path / "whole"), pickle.loads(pickle.dumps(space))):
        assert (story(other), other.names, other.pressure) == (story(space), space.names, space.pressure)
        assert other.positions.tobytes() == space.positions.tobytes()
    assert {"contact", "enter", "leave", "taut"} <= set(space.events["kind"])


def test_a_snapshot_of_the_first_format_still_opens_whole():
    stored, space = Space.restore(SAMPLE), eventful()
    for each in (stored, space):
        each.advance(5)
    assert [row[1:] for row in story(stored)] == [row[1:] for row in story(space)]
    assert stored.positions == pytest.approx(space.positions, abs=1e-9)


def test_a_snapshot_of_the_third_format_has_all_its_obstacles():
    """A ball has rested on `shelf` for a unit of time, 2 above `ground`, under a gravity of 4."""
    space = Space.restore(SAMPLE.with_name("snapshot_3.npz"))
    assert [each.name for each in space.obstacles] == ["shelf", "ground"] and space.asleep.all()
    space.remove("shelf")
    space.advance(collisions=1)
    assert story(space) == [(pytest.approx(2), "contact", "ball", "ground")]


@pytest.mark.parametrize("removed", [[0], [2]])
def test_a_removed_obstacle_that_has_facets_or_never_was_is_refused(removed, tmp_path):
    arrays = dict(np.load(SAMPLE.with_name("snapshot_3.npz")))
    header = json.loads(arrays["header"].tobytes()) | {"removed_obstacles": removed}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "damaged.npz", **arrays)
    with pytest.raises(vm.BadInput, match="its obstacles do not fit"):
        Space.restore(tmp_path / "damaged.npz")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("snapshot_version", lambda old: old + 4),
        ("header", lambda old: old[:-1]),
        ("body_id", lambda old: old[::-1]),
        ("body_position", lambda old: old * math.nan),
        ("body_radius", lambda old: -old),
        ("body_mass", lambda old: old[1:]),
        ("trait_parent", lambda old: np.where(np.arange(len(old)) == 0, 2, old)),
        ("trait_slot", lambda old: old + 1),
        ("tether_ends", lambda old: old + 99),
        ("overlap_partner", lambda old: old - 99),
        ("event_kind", lambda old: old + 9),
    ],
)
def test_a_damaged_snapshot_is_refused_by_name(name, change, tmp_path):
    arrays = dict(np.load(SAMPLE))
    np.savez(tmp_path / "damaged.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(vm.BadInput, match=r"damaged\.npz: "):
        Space.restore(tmp_path / "damaged.npz")
