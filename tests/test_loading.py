import struct
import zipfile

import numpy as np
import pytest
import worlds
from hypothesis import given, settings
from hypothesis import strategies as st

import verimove as vm
from verimove.maps import bsp, entities, sources


def test_one_map_loads_with_no_name_from_a_file_a_pk3_a_folder_or_bytes(arena, tmp_path):
    (tmp_path / "folder").mkdir()
    pk3 = worlds.pk3(
        tmp_path / "folder" / "A.PK3", {"MAPS\\Place.BSP": arena.data, "models/x.bsp": b"", "a.txt": b""}
    )
    arena.save(tmp_path / "place.bsp")
    for source in (
        tmp_path / "place.bsp",
        str(pk3),
        pk3.parent,
        arena.data,
        bytearray(arena.data),
        pk3.read_bytes(),
    ):
        assert vm.maps.load(source).sha256 == arena.sha256


@pytest.mark.parametrize("name", ["b", "B", "b.bsp", "maps/b.bsp", "MAPS\\B.BSP"])
def test_a_name_ignores_case_and_slashes(arena, tmp_path, name):
    pk3 = worlds.pk3(tmp_path / "two.pk3", {"maps/a.bsp": worlds.floor().data, "maps/B.bsp": arena.data})
    assert vm.maps.load(pk3, name).sha256 == arena.sha256


def test_the_last_pk3_wins_but_a_hidden_map_is_found_by_its_hash(arena, tmp_path):
    worlds.pk3(tmp_path / "Z.pk3", {"maps/x.bsp": worlds.floor().data})
    worlds.pk3(tmp_path / "a.pk3", {"maps/x.bsp": arena.data})
    assert vm.maps.load(tmp_path).sha256 == worlds.floor().sha256
    assert vm.maps.find(tmp_path, arena.sha256).sha256 == arena.sha256


@pytest.mark.parametrize("name", [None, "c"])
def test_a_missing_or_unknown_name_lists_the_names(arena, tmp_path, name):
    pk3 = worlds.pk3(tmp_path / "two.pk3", {"maps/b.bsp": arena.data, "maps/a.bsp": arena.data})
    assert vm.maps.names(pk3) == ["a", "b"]
    with pytest.raises(vm.BadInput, match=r"two\.pk3: .* The maps are: a, b"):
        vm.maps.load(pk3, name)


def test_version_47_loads(arena):
    assert len(vm.maps.load(b"IBSP\x2f" + arena.data[5:]).spawn_points) == 8


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (b"IBSP\x26\0\0\0", "Quake 2"),
        (b"\x1d\0\0\0", "a Quake map"),
        (b"VBSP", "Source"),
        (b"IBSP\4\0\0\0", "version 4"),
    ],
)
def test_another_format_is_named(header, words):
    with pytest.raises(vm.BadInput, match=words):
        vm.maps.load(header + bytes(400))


@pytest.mark.parametrize("size", [0, 3, 100, 1000, -5])
def test_a_truncated_map_is_refused(arena, size):
    with pytest.raises(vm.BadInput, match=r"empty|IBSP|truncated"):
        vm.maps.load(arena.data[:size])


@pytest.mark.parametrize("value", [10**6, -(10**6), 2**31 - 1, -(2**31)])
@pytest.mark.parametrize(
    "place",
    [
        *("nodes.plane", "nodes.children", "sides.plane", "sides.shader", "leaf_brushes.", "leaf_surfaces."),
        *("brushes.first_side", "brushes.sides", "brushes.shader", "leaves.first_brush", "leaves.brushes"),
        *("leaves.surfaces", "surfaces.shader", "surfaces.first_vertex", "surfaces.width"),
    ],
)
def test_an_index_out_of_range_is_refused(arena, place, value):
    lump, field = place.split(".")

    def edit(lumps):
        (getattr(lumps, lump)[field] if field else getattr(lumps, lump))[:] = value

    with pytest.raises(vm.BadInput, match="index out of range"):
        vm.maps.load(worlds.edited(arena, edit))


@pytest.mark.parametrize("ancestor", [0, 1, 2])
def test_a_cycle_in_the_tree_is_refused(arena, ancestor):
    with pytest.raises(vm.BadInput, match="cycle"):
        vm.maps.load(
            worlds.edited(arena, lambda lumps: lumps.nodes["children"].__setitem__((2, 1), ancestor))
        )


def chain(world, depth):
    nodes = np.zeros(depth, bsp.RECORDS["nodes"])
    nodes["children"][:, 0], nodes["children"][:, 1] = np.arange(1, depth + 1), -1
    nodes["children"][-1] = -1
    return bsp.Bsp(**vars(world.bsp) | {"nodes": nodes}).to_bytes()


def test_a_tree_may_be_as_deep_as_the_limit_and_no_deeper():
    world = vm.maps.load(chain(worlds.floor(), bsp.MAX_DEPTH))
    assert world.trace((0, 0, 64), (0, 0, -64), *worlds.BOX).endpos[2] == 24.125
    assert world.trace((np.nan, 0, 0), (0, 0, 1)).startsolid  # goes down both sides of every node
    with pytest.raises(vm.BadInput, match="deeper than the limit"):
        vm.maps.load(chain(worlds.floor(), bsp.MAX_DEPTH + 1))


def test_a_patch_that_is_too_curved_is_refused():
    builder = vm.maps.Builder()
    builder.patch([[(x * 100, y * 100, 100_000 * (x % 2)) for x in range(9)] for y in range(3)])
    with pytest.raises(vm.BadInput, match="more than the limit of 129 lines"):
        builder.build()


def test_a_pk3_that_is_no_zip_is_refused(tmp_path):
    (tmp_path / "bad.pk3").write_text("hello")
    for source in (tmp_path / "bad.pk3", tmp_path):
        with pytest.raises(vm.BadInput, match=r"bad\.pk3: not a pk3 \(zip\) file"):
            vm.maps.load(source)


def test_a_pk3_is_not_inflated_past_the_limit_or_past_its_stated_size(arena, tmp_path):
    whole = worlds.pk3(tmp_path / "a.pk3", {"maps/a.bsp": arena.data}).read_bytes()
    size = struct.pack("<I", len(arena.data))
    with pytest.raises(vm.BadInput, match="past the limit of 256 MiB"):
        vm.maps.load(whole.replace(size, struct.pack("<I", sources.MAX_MAP_BYTES + 1)))
    with pytest.raises(vm.BadInput, match="CRC"):
        vm.maps.load(whole.replace(size, struct.pack("<I", 100)))


def test_a_pk3_whose_method_has_no_bound_on_memory_is_refused(arena, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.pk3", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("maps/a.bsp", arena.data)
    with pytest.raises(vm.BadInput, match="other than deflate"):
        vm.maps.load(tmp_path)


WORDS = st.sampled_from(
    [0, 1, -1, 5, 40, -7, 2**31 - 1, -(2**31), 0x7FC00000, 0x7F800000, 0x7149F2CA, 0x47000000]
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 10**6), WORDS), min_size=1, max_size=4))
def test_a_damaged_map_is_refused_or_can_be_played(changes):
    words = np.frombuffer(vm.maps.arena().data, np.int32).copy()
    for place, value in changes:
        words[place % len(words)] = value
    try:
        world = vm.maps.load(words.tobytes())
    except vm.BadInput:
        return
    model = vm.movement.Quake3()
    states = model.spawn(vm.maps.arena(), 8)
    assert (model.run(world, states, vm.movement.wander(states, 40, 50))["commandTime"] == 2000).all()


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_pk3_is_refused_or_gives_its_map(tmp_path_factory, place, value):
    data = bytearray(
        worlds.pk3(tmp_path_factory.getbasetemp() / "a.pk3", {"maps/a.bsp": worlds.floor().data}).read_bytes()
    )
    data[place % len(data)] = value
    try:
        assert vm.maps.load(data).sha256 == worlds.floor().sha256
    except vm.BadInput as error:
        assert "bytes" in str(error)


def test_entity_text_is_read_as_the_game_reads_it():
    text = '// note\r\n{\r\n"ClassName" "Info_Player_Start" /* x */ "origin" "1 -2.5 3e1" angle 90\r\n'
    text += '"url" "a//b" }'
    (entity,) = entities.parse(text)
    assert entity["url"] == "a//b"
    assert [part.tolist() for part in entities.spawn_points([entity])[0]] == [[1, -2.5, 30], [0, 90, 0]]


def test_team_spawn_points_serve_only_where_there_are_no_others():
    team, plain = {"classname": "team_CTF_redspawn", "origin": "1"}, {"classname": "info_player_deathmatch"}
    assert entities.spawn_points([team])["origin"].tolist() == [[1, 0, 0]]
    assert entities.spawn_points([team, plain])["origin"].tolist() == [[0, 0, 0]]
