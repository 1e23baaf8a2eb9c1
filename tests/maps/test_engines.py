"""Quake3e's collision and the map's checksum, against what the real engine answered and against the twin."""

import copy
import hashlib
import pickle

import numpy as np
import pytest

import verimove as vm
from tests.conftest import with_its_map
from tests.support import SAMPLES, worlds
from verimove.maps.checksum import md4
from verimove.oracles.collision import PlainMap
from verimove.recordings import fields
from verimove.recordings.recording import TRACE_QUERY_FIELDS, TRACE_RESULT_FIELDS

ARENA_SAMPLE = SAMPLES / "quake3e_arena.npz"
DIGESTS = dict(line.rsplit(" ", 1) for line in (SAMPLES / "quake3e_digests.txt").read_text().splitlines())


def digest(*arrays):
    """Of the bits, with all NaNs made equal."""
    plain = [
        np.where(each != each, np.float32("nan"), each) if each.dtype.kind == "f" else each for each in arrays
    ]
    return hashlib.sha256(b"".join(each.tobytes() for each in plain)).hexdigest()[:16]


def digest_of_hits(hits):
    return digest(*(np.asarray(hits[name]) for name in TRACE_RESULT_FIELDS))


def queries_of(arrays):
    return [arrays[name] for name in TRACE_QUERY_FIELDS]


def answers(way, world, queries, **options):
    if way == "twin":
        return PlainMap(world.data, world.collision).trace(*queries, **options)
    return fields(np.asarray(world.trace(*queries, nearby=way == "nearby", **options)))


def mismatches(arrays, hits, prefix=""):
    report = vm.verify.Report()
    expected = {name: arrays[prefix + name] for name in TRACE_RESULT_FIELDS}
    report.add("traces", expected, hits, arrays["mask"].shape)
    assert report.checked == len(arrays["mask"])
    return report.mismatches


@pytest.fixture(params=["arena", "oa_dm3"])
def aimed(request):
    """Queries that tell Quake3e from copies of it that lack one of its changes, with its answers."""
    path = SAMPLES / f"quake3e_{request.param}.npz"
    world = vm.maps.arena() if request.param == "arena" else with_its_map(path).world
    return dict(np.load(path)), world


@pytest.mark.parametrize("way", ["walk", "nearby", "twin"])
@pytest.mark.parametrize("prefix", ["", "capsule_"])
def test_the_aimed_traces_get_quake3es_answers_only_with_its_collision(aimed, way, prefix):
    arrays, world = aimed
    ours, default = (
        answers(way, each, queries_of(arrays), capsule=bool(prefix))
        for each in (world.with_collision("quake3e"), world)
    )
    assert mismatches(arrays, ours, prefix) == 0
    assert mismatches(arrays, default, prefix) > 20


@pytest.mark.parametrize("way", ["walk", "nearby", "twin"])
def test_the_recorded_queries_get_quake3es_answers(trace_recording, way):
    arrays, world = trace_recording.arrays, trace_recording.world.with_collision("quake3e")
    expected = DIGESTS[f"{world.name} {len(arrays['mask'])} traces"]
    assert digest_of_hits(answers(way, world, queries_of(arrays))) == expected != digest_of_hits(arrays)


def test_patches_have_quake3es_planes(trace_recording):
    world = trace_recording.world.with_collision("quake3e")
    assert digest(world._patches.planes) == DIGESTS[f"{world.name} planes"]


@pytest.mark.parametrize("shape", ["box", "capsule"])
def test_moved_and_turned_inline_models_get_quake3es_answers(shape):
    arrays = np.load(SAMPLES / "models_yard.npz")
    placing = {name: arrays[name] for name in ("model", "origin", "angles")}
    ours, default = (
        digest_of_hits(world.trace(*queries_of(arrays), capsule=shape == "capsule", **placing))
        for world in (worlds.yard().with_collision("quake3e"), worlds.yard())
    )
    assert ours == DIGESTS[f"yard {shape}"] != default


@pytest.mark.parametrize("part", ["_variant", "_patches"])
def test_a_world_with_ioquake3s_kernels_or_patches_planted_in_it_is_caught(arena, part):
    world = vm.maps.load(arena.data, collision="quake3e")
    setattr(world, part, getattr(arena, part))
    world = world.with_surface_flags([0], 0)  # which builds its tables again
    arrays = np.load(ARENA_SAMPLE)
    assert mismatches(arrays, answers("walk", world, queries_of(arrays))) > 0


def test_a_world_keeps_its_collision_through_every_change_and_copy():
    yard = worlds.yard()
    solids = [vm.maps.Solid(9, 2, (1, 2, 3), (0, 30, 0))]
    early = vm.maps.load(yard.data, collision="quake3e").with_surface_flags([0], 2).with_solids(solids)
    default = yard.with_surface_flags([0], 2).with_solids(solids)
    late = default.with_collision("quake3e")
    back = late.with_collision("ioquake3")
    starts, ends = np.random.default_rng(0).uniform(-100, 100, (2, 2000, 3))
    first, *others = (
        world.trace(starts, ends, *worlds.BOX).tobytes()
        for world in (early, late, copy.copy(late), pickle.loads(pickle.dumps(late)), back, default)
    )
    assert [each == first for each in others] == [True, True, True, False, False]
    assert others[-1] == others[-2]
    assert (late.collision, late.sha256, default.collision) == ("quake3e", yard.sha256, "ioquake3")
    assert default.with_collision("quake3e") is late is late.with_collision("quake3e")


@pytest.mark.parametrize(("name", "error"), [("q3e", vm.BadInput), ("", vm.BadInput), (None, TypeError)])
def test_an_unknown_collision_is_refused(arena, name, error):
    with pytest.raises(error, match="collision"):
        arena.with_collision(name)
    with pytest.raises(error, match="collision"):
        vm.maps.load(arena.data, collision=name)


@pytest.mark.parametrize(
    ("message", "expected"),
    [  # from RFC 1320
        (b"", "31d6cfe0d16ae931b73c59d7e0c089c0"),
        (b"abc", "a448017aaf21d8525fc10ae87aa6729d"),
        (b"1234567890" * 8, "e33b4ddc9c38f2199c3e7b164fcc0536"),
    ],
)
def test_md4_gives_the_published_digests(message, expected):
    assert md4(message).hex() == expected


def test_the_checksum_is_the_engines_on_both_sides_of_each_boundary_of_a_block(arena):
    ours = [vm.maps.load(arena.data + bytes(range(extra))).checksum for extra in range(64)]
    assert ours == np.load(ARENA_SAMPLE)["checksums"].tolist()
    assert min(ours) < 0 < max(ours)
