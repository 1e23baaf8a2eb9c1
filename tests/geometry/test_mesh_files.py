"""Meshes from OBJ and STL files, and the paths to them."""

import struct

import numpy as np
import pytest

import verimove as vm
from verimove.scene import Mesh, Scene

CORNERS = [[(0, 0, 0), (2, 0, 0), (2, 1.5, 0)], [(0, 0, 0), (2, 1.5, 0), (0, 1.5, 1)]]
OBJ = "v 0 0 0\nv 2 0 0\nv 2 1.5 0\nf 1 2 3\nv 0 1.5 1\nf 1 3 4\n"
LOOPS = ["".join(f"   vertex {x:e} {y:e} {z:e}\n" for x, y, z in each) for each in CORNERS]
STL = "solid a\n" + "".join(
    f" facet normal 0 0 0\n  outer loop\n{each}  endloop\n endfacet\n" for each in LOOPS
)
STL += "endsolid a\n"
BINARY = b"solid, and yet binary".ljust(80) + struct.pack("<I", 2)
BINARY += b"".join(struct.pack("<12fH", 0, 0, 0, *np.ravel(each), 0) for each in CORNERS)
UNCOUNTED = BINARY[:80] + bytes(4) + BINARY[84:]


def triangles(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Scene(obstacles=[Mesh("m", path=file)]).facets.vertices.reshape(-1, 3, 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obj", OBJ),
        ("A.OBJ", "\ufeff" + OBJ.upper().replace("\n", "\r\n").replace(" ", "\t")),
        ("a.obj", b"# caf\xe9\nmtllib gone.mtl\no it\n" + OBJ.replace("\n", " # why\r\r  ").encode()),
        ("a.obj", OBJ.replace("1 2 3", "-3 -2 -1").replace("1 3 4", "-4 \\\n-2 -1")),
        (
            "a.obj",
            OBJ.replace("1 2 3", "1/1/1 2//1 3/1\nvt 0 0\nvn 0 0 1").replace("1.5 1", "1.5 1 0.5 0.5 0.5"),
        ),
        ("a.obj", OBJ.replace("f 1 2 3\n", "").replace("1 3 4", "1 2 3 4")),
        ("a.stl", STL),
        ("a.stl", STL.upper().replace("\n", "\r\n")),
        ("a.stl", STL.replace("end", "end ")),
        ("a.stl", STL.replace("endloop", "END\tLOOP").replace("outer loop", "outerloop")),
        ("a.stl", STL.replace("\n", " ")),
        ("a.stl", STL.replace("  endloop\n", "").replace("solid a", "solid vertex #1 \\") + "\x1a"),
        ("a.stl", STL.replace("solid a", "solid a\0\0\0").replace("0 0 0\n", "-1.#IND00 nan 0\n")),
        ("a.stl", STL.replace("endfacet\n", "endfacet\nend solid\nsolid b\n", 1)),
        *(
            ("a.stl", each + padding)
            for each in (BINARY, UNCOUNTED)
            for padding in (
                b"",
                b"\0",
                b"\r\n",
                b"endsolid a\n",
                *(byte * size for byte in (b"\0", b" ", b"\xff") for size in (49, 50, 51, 328)),
            )
        ),
    ],
)
def test_a_mesh_file_as_people_save_it_gives_the_same_triangles(name, content, tmp_path):
    found = triangles(tmp_path / name, content).tolist()
    assert [set(map(tuple, each)) for each in found] == list(map(set, CORNERS))


@pytest.mark.parametrize("first", range(6))
def test_the_notch_of_a_face_stays_open(first, tmp_path):
    text = "".join(f"v {x} 7 {z}\n" for x, z in [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)])
    found = triangles(tmp_path / "a.obj", text + "f " + " ".join(map(str, np.roll(range(1, 7), first))))
    assert abs(np.cross(found[:, 1] - found[:, 0], found[:, 2] - found[:, 0])).sum() / 2 == 3


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.obj", "", "no faces"),
        ("a.obj", OBJ.replace("1.5", "1,5"), "line 3: a vertex is three numbers, not '2 1,5 0'"),
        ("a.obj", OBJ.replace("1.5", "inf"), "row 2 of vertices must be finite"),
        ("a.obj", OBJ + "f 0 1 2", "line 7: .*count from 1"),
        ("a.obj", OBJ + "f 1 2 -5", "line 7: a face"),
        ("a.obj", OBJ + "f 1 2", "line 7: a face"),
        ("a.obj", OBJ + "f 1 2 5", "line 7: there is no vertex 5"),
        ("a.obj", OBJ + "f 1 2 4294967297", "line 7: there is no vertex 4294967297"),
        ("a.obj", OBJ.encode("utf-16"), "save it as UTF-8"),
        ("a.stl", STL[:-30], "truncated"),
        ("a.stl", STL.replace("vertex", "", 1), "line 7: a facet has three vertices, not 2"),
        ("a.stl", BINARY[:-1], "183 bytes are not a binary STL of 2 triangles"),
        ("a.stl", UNCOUNTED[:-9], "175 bytes are not a binary STL of 2 triangles"),
        ("a.stl", BINARY[:80] + struct.pack("<I", 1) + BINARY[84:], "counts 1 triangles, but it holds 2"),
        ("a.stl", BINARY[:80] + bytes(104), "no faces"),
        ("a.stl", STL.replace("endsolid a", ""), "truncated"),
        ("a.stl", STL.replace("vertex", "vertx"), "line 7: a facet has three vertices, not 0"),
        ("a.stl", STL.replace("1.000000e+00", "1.#INF00"), "line 13: a vertex is three numbers"),
        ("a.obj", OBJ.replace("1.5 1", "1.5 1.#INF"), "line 5: a vertex is three numbers"),
    ],
)
def test_a_bad_mesh_file_is_refused_with_the_place_and_the_cause(name, content, complaint, tmp_path):
    with pytest.raises(vm.BadInput, match=f"mesh 'm': .*{name}: .*{complaint}"):
        triangles(tmp_path / name, content)


def test_a_path_starts_from_its_scene_wherever_that_is_saved(tmp_path):
    for folder in ("project/parts", "project/elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/parts/a.obj").write_text(OBJ)
    (tmp_path / "project/a.toml").write_text("[[mesh]]\nname = 'm'\npath = 'parts\\a.obj'")
    scene = vm.scene.load(tmp_path / "project/a.toml")
    assert vm.scene.loads(vm.scene.dumps(scene)) == scene
    vm.scene.save(scene, tmp_path / "project/elsewhere/b.toml")
    assert vm.scene.load(tmp_path / "project/elsewhere/b.toml") == scene
    (tmp_path / "project").rename(tmp_path / "moved")
    assert len(vm.scene.load(tmp_path / "moved/elsewhere/b.toml").facets) == 2
