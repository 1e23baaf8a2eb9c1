"""The collision twin on its own, against what the real engine answered."""

import functools

import numpy as np

from verimove.oracles.collision import PlainMap

QUERY = ("start", "end", "mins", "maxs", "mask")
RESULT = ("allsolid", "startsolid", "fraction", "endpos", "normal", "dist", "surface_flags", "contents")

plain_map = functools.cache(PlainMap)


def assert_same_bits(got, expected, name):
    assert got.dtype == expected.dtype, name
    bits = f"u{got.dtype.itemsize}"
    np.testing.assert_array_equal(got.view(bits), expected.view(bits), err_msg=name)


def test_the_twin_reproduces_recorded_traces(trace_recording):
    recorded = trace_recording.arrays
    got = plain_map(trace_recording.bsp).trace(*(recorded[name] for name in QUERY))
    for name in RESULT:
        assert_same_bits(got[name], recorded[name], name)


def test_the_twin_reproduces_recorded_point_contents(trace_recording):
    recorded = trace_recording.arrays
    got = plain_map(trace_recording.bsp).contents(recorded["point"])
    assert_same_bits(got, recorded["point_contents"], "contents")


def test_the_twin_makes_the_recorded_facets(trace_recording):
    recorded = trace_recording.arrays
    tables = plain_map(trace_recording.bsp).tables
    np.testing.assert_array_equal(tables.patches["facet_count"], recorded["patch_num_facets"])
    np.testing.assert_array_equal(tables.facets["border_count"], recorded["facet_num_borders"])

    planes, counts = recorded["patch_planes"], recorded["patch_num_planes"]
    first_plane = np.repeat(np.cumsum(counts) - counts, recorded["patch_num_facets"])
    used = recorded["facet_border_planes"] >= 0
    borders = (first_plane[:, None] + recorded["facet_border_planes"])[used]
    assert tables.patches["bounds"].tobytes() == recorded["patch_bounds"].tobytes()
    assert (
        tables.facets["surface"].tobytes() == planes[first_plane + recorded["facet_surface_plane"]].tobytes()
    )
    assert tables.borders["plane"].tobytes() == planes[borders].tobytes()
    np.testing.assert_array_equal(tables.borders["inward"], recorded["facet_border_inward"][used])
