import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verimove as vm
from tests.support import worlds
from verimove.maps import bsp, entities
from verimove.maps.world import MAX_MAP_BYTES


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
        vm.maps.load(whole.replace(size, struct.pack("<I", MAX_MAP_BYTES + 1)))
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


def yard(height):
    builder = vm.maps.Builder()
    builder.box((-64, -64, -16), (64, 64, height))
    return builder.build().data


def lay(place, members):
    """As a pk3 if it is named so, and otherwise as a folder."""
    if place.suffix.lower() == ".pk3":
        place.parent.mkdir(exist_ok=True)
        return worlds.pk3(place, members)
    for name, data in members.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(data)
    return place


@pytest.mark.parametrize(
    ("hidden", "winner"),
    [
        ("v1.pk3", "v2.pk3dir"),
        ("v1.pk3dir", "v2.pk3"),
        ("a.pk3", "a.pk3dir"),
        ("a.pk3dir", "B.PK3DIR"),
        ("z.pk3dir", "_.pk3"),
        ("a-b.pk3dir", "a.pk3"),
        ("\u0416.pk3", "a.pk3"),  # bytes from 128 up are negative
        ("z.pk3dir", "."),
        ("maps/z.pk3", "a.pk3"),
    ],
)
def test_pk3s_and_pk3dirs_are_searched_in_the_games_order(tmp_path, hidden, winner):
    lay(tmp_path / hidden, {"maps/yard.bsp": yard(1), "maps/sub/other.bsp": yard(3)})
    lay(tmp_path / winner, {"Maps/Yard.BSP": yard(2)})
    assert vm.maps.load(tmp_path, "yard").data == yard(2)
    assert vm.maps.names(tmp_path) == ["sub/other", "yard"]
    assert vm.maps.find(tmp_path, vm.maps.load(yard(1)).sha256).data == yard(1)


def test_a_map_where_the_game_would_not_look_hides_nothing(tmp_path):
    lay(tmp_path / "a.pk3", {"maps/yard.bsp": yard(1)})
    lay(tmp_path / "b.pk3", {"yard.bsp": yard(2)})
    lay(tmp_path / "c.pk3", {"maps/oldmaps/yard.bsp": yard(3)})
    lay(lay(tmp_path / "d.pk3dir", {"yard.bsp": yard(4)}) / "inner.pk3", {"maps/yard.bsp": yard(5)})
    lay(tmp_path / "e.pk3", {"maps/x.txt": b""}).rename(tmp_path / "e.pk3dir")
    assert vm.maps.load(tmp_path, "yard").data == yard(1)


@pytest.mark.parametrize(
    "spoil",
    [
        Path.touch,
        Path.mkdir,
        lambda path: path.write_text("<html>"),
        lambda path: path.write_bytes(lay(path, {"maps/yard.bsp": yard(2)}).read_bytes()[:-30]),
    ],
)
def test_a_pk3_that_cannot_be_read_is_skipped_and_named(tmp_path, capsys, spoil):
    lay(tmp_path / "a.pk3", {"maps/yard.bsp": yard(1)})
    spoil(tmp_path / "b.pk3")
    assert vm.maps.load(tmp_path).data == yard(1)
    assert f"skipped {tmp_path / 'b.pk3'}: " in capsys.readouterr().err
    with pytest.raises(vm.BadInput, match=r"no map named 'lost'.* Skipped .*b\.pk3: "):
        vm.maps.load(tmp_path, "lost")


def test_a_damaged_map_does_not_end_the_search_for_another_by_its_hash(tmp_path, capsys):
    whole = lay(tmp_path / "a.pk3", {"maps/a.bsp": yard(1)}).read_bytes()
    (tmp_path / "a.pk3").write_bytes(whole[:60] + bytes(20) + whole[80:])
    lay(tmp_path / "b.pk3", {"maps/b.bsp": yard(2)})
    assert vm.maps.find(tmp_path, vm.maps.load(yard(2)).sha256).name == "b"
    assert "a.pk3 (maps/a.bsp)" in capsys.readouterr().err


@pytest.mark.parametrize("head", [b"", b"// Game: Quake 3\r\n// entity 0\r\n", b"\xef\xbb\xbf\n"])
def test_a_maps_source_is_told_to_compile_first(tmp_path, head):
    source = head + b'{\n"classname" "worldspawn"\n}\n'
    lay(tmp_path / "a.pk3dir", {"maps/new.map": source})
    lay(tmp_path / "b.pk3", {"maps/new.map": source, "maps/old.map": source, "maps/old.bsp": yard(1)})
    places = [(source, None), (tmp_path / "a.pk3dir/maps/new.map", None), (tmp_path / "a.pk3dir", None)]
    for place, name in [*places, (tmp_path, "new"), (tmp_path, "new.map"), (tmp_path / "b.pk3", "new")]:
        with pytest.raises(vm.BadInput, match=r"Compile it to a \.bsp first"):
            vm.maps.load(place, name)
    assert vm.maps.load(tmp_path).data == vm.maps.load(tmp_path, "old").data == yard(1)
