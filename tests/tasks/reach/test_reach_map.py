"""The file of a reach map."""

import dataclasses

import numpy as np
import pytest

import verimove as vm
from verimove.tasks.reach import ReachMap

POINTS = np.array([[0, 0, 24], [40, 0, 60]], np.float32)
SMALL = ReachMap(
    "yard", "ab", POINTS[0], np.float32([32, 32, 16]), POINTS, np.int32([0, 200]), np.bool([1, 0])
)


def test_a_reach_map_comes_back_as_it_was_saved(tmp_path):
    SMALL.save(path := tmp_path / "reach.npz")
    for name, value in vars(ReachMap.load(path)).items():
        assert np.array_equal(value, getattr(SMALL, name))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"msec": np.int32([0])}, "msec has the shape"),
        ({"msec": np.int32([0, -1])}, "damaged"),
        ({"points": POINTS * np.nan}, "damaged"),
        ({"points": POINTS[:0]}, "0 places"),
    ],
)
def test_a_damaged_reach_map_is_refused_by_name(tmp_path, change, cause):
    dataclasses.replace(SMALL, **change).save(path := tmp_path / "reach.npz")
    with pytest.raises(vm.BadInput, match=f"reach.npz: .*{cause}"):
        ReachMap.load(path)


def test_a_later_version_and_another_kind_of_file_are_told_apart(tmp_path):
    np.savez(later := tmp_path / "later.npz", reach_version=2)
    np.savez(other := tmp_path / "other.npz", ps0=0)
    with pytest.raises(vm.BadInput, match="no array named reach_version"):
        ReachMap.load(other)
    with pytest.raises(vm.BadInput, match="version is 2"):
        ReachMap.load(later)
