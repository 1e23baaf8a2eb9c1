"""OBJ and STL files, as vertices and triangles. Only their faces are read."""

import io
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import mapbox_earcut
import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.geometry.rows import dots
from verimove.geometry.triangles import MAX_MESH_BYTES, MAX_TRIANGLES
from verimove.io import read_file, refuse_utf16

MAX_CORNERS = 1 << 12  # of one face
_MAX_LINE = 1 << 16  # a longer line is not continued by a backslash
_STL_HEADER = 84
_STL_SNIFFED = 1024  # a text file has its first vertex within this many bytes
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_STL_BYTES = _STL_TRIANGLE.itemsize  # of one triangle
_STL_STATEMENT = re.compile(
    rb"""(?<!\S) \#[^\r\n]*
    | (?P<end>end[ \t_]*)? solid (?:(?!facet\s{1,9}normal)[^\r\n])*  # its name may hold any word
    | vertex (?P<point>(?:\s+[^\s\#]\S*){0,3})
    | end[ \t_]* (?:(?P<loop>loop) | (?P<facet>facet))""",
    re.VERBOSE,
)


def read_mesh(path: Path) -> tuple[Array, Array]:
    """The vertices and triangles of an .obj or an .stl. Raises BadInput if it is malformed or too large."""
    reader = {".obj": _read_obj, ".stl": _read_stl}.get(path.suffix.lower())
    if reader is None:
        raise BadInput("a mesh's file must be an .obj or an .stl")
    vertices, triangles = reader(read_file(path, MAX_MESH_BYTES))
    if not len(triangles):
        raise BadInput("it has no faces")
    return vertices, triangles


def _obj_statements(data: bytes) -> Iterator[tuple[int, str, list[str]]]:
    """Each statement's line number, keyword and other words."""
    refuse_utf16(data.rstrip(b"\0"))  # some writers pad the file with zeros
    continued = ""
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace"), 1):
        line = line.replace(".#", ".?")  # Windows prints infinity as 1.#INF, which starts no comment
        line = continued + line.partition("#")[0].rstrip()
        continued = line[:-1] + " " if line.endswith("\\") and len(line) < _MAX_LINE else ""
        if not continued and (words := line.split(None, MAX_CORNERS + 1)):
            yield number, words[0].lower(), words[1:]


def _point(words: list[str], place: str = "") -> tuple[float, float, float]:
    try:
        return float(words[0]), float(words[1]), float(words[2])
    except (ValueError, IndexError):
        raise BadInput(f"{place}a vertex is three numbers, not {' '.join(words)[:60]!r}") from None


def _read_stl(data: bytes) -> tuple[Array, Array]:
    # A binary file may begin with "solid" too. Its count has a zero byte, but so may a text's padded name.
    binary = b"\0" in data[:_STL_HEADER] and b"vertex" not in data[_STL_HEADER:_STL_SNIFFED].lower()
    corners = _binary_stl(data) if binary else _text_stl(data)
    return corners.reshape(-1, 3), np.arange(corners.size // 3, dtype=np.int32).reshape(-1, 3)


def _binary_stl(data: bytes) -> Array:
    """The corners of each triangle. Some writers leave the count 0, and some pad the file."""
    stated = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    count = stated or _stl_records(data)
    length = len(data)
    if length < _STL_HEADER + count * _STL_BYTES:
        raise BadInput(f"it is not UTF-8 text, and {length} bytes are not a binary STL of {count} triangles")
    held, spare = divmod(length - _STL_HEADER, _STL_BYTES)
    if held > count and not spare and not _is_padding(data[_STL_HEADER + count * _STL_BYTES :]):
        raise BadInput(f"its header counts {count} triangles, but it holds {held}; export it again")
    if count > MAX_TRIANGLES:
        raise BadInput(f"its {count} triangles are past the limit of {MAX_TRIANGLES}")
    return np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"]


def _stl_records(data: bytes) -> int:
    """How many triangles come before the padding. The last may be cut short."""
    filled = max(len(data.rstrip(data[-1:])) - _STL_HEADER, 0)
    count = -(-filled // _STL_BYTES)
    last = data[_STL_HEADER + (count - 1) * _STL_BYTES :]
    return count - 1 if count and len(last) < _STL_BYTES and _is_padding(last) else count


def _is_padding(data: bytes) -> bool:
    """Whether the bytes are one byte over and over, or some text."""
    return not data.strip(data[:1]) or re.fullmatch(rb"[\s!-~]*+[\0\x1a]*+", data) is not None


def _text_stl(data: bytes) -> Array:
    """The corners of each triangle. Writers differ in line breaks, and in whether "end" stands alone."""
    triangles = []
    corners = []
    closed = True
    for statement in _STL_STATEMENT.finditer(data.lower()):
        try:
            if statement.lastgroup == "point":
                corners.append(_point(statement["point"].decode(errors="replace").split()))
            elif statement.lastgroup == "loop" or (statement.lastgroup == "facet" and corners):
                if len(corners) != 3:
                    raise BadInput(f"a facet has three vertices, not {len(corners)}")
                triangles.append(corners)
                corners = []
                closed = False
            elif statement.lastgroup == "end":
                closed = True
        except BadInput as error:
            raise BadInput(f"line {len(data[: statement.start() + 1].splitlines())}: {error}") from None
    if corners or not closed:
        raise BadInput("truncated: it does not end with endsolid")
    return np.array(triangles)


def _read_obj(data: bytes) -> tuple[Array, Array]:
    points = array("d")
    highest = (-1, 0)  # the highest vertex that a face names, and the line of that face
    triangles = 0
    faces: dict[int, array[int]] = defaultdict(lambda: array("i"))  # end to end, by their count of corners
    for number, keyword, words in _obj_statements(data):
        if keyword == "v":
            points.extend(_point(words, f"line {number}: "))
        elif keyword == "f":
            face = _face(number, words, len(points) // 3)
            highest = max(highest, (max(face), number))
            triangles += len(face) - 2
            if triangles > MAX_TRIANGLES:
                raise BadInput(f"line {number}: its triangles are past the limit of {MAX_TRIANGLES}")
            if highest[0] < MAX_MESH_BYTES:  # a higher number may not fit the array, and is refused below
                faces[len(face)].extend(face)
    vertices = np.array(points).reshape(-1, 3)
    if highest[0] >= len(vertices):
        raise BadInput(f"line {highest[1]}: there is no vertex {highest[0] + 1} among its {len(vertices)}")
    parts = [_triangulate(vertices, np.array(each).reshape(-1, corners)) for corners, each in faces.items()]
    return vertices, np.concatenate([np.zeros((0, 3), np.int32), *parts])


def _face(number: int, words: list[str], known: int) -> list[int]:
    """The face on line `number`, with vertices from 0. A negative one counts back from the `known` so far."""
    try:
        given = [int(word.partition("/")[0]) for word in words]
    except ValueError:
        given = []
    if not 3 <= len(given) <= MAX_CORNERS or 0 in given or min(given) < -known:
        wanted = f"the numbers of 3 to {MAX_CORNERS} vertices, which count from 1"
        raise BadInput(f"line {number}: a face is {wanted}, not {' '.join(words)[:60]!r}")
    return [each - 1 if each > 0 else known + each for each in given]


def _triangulate(vertices: Array, faces: Array) -> Array:
    """Triangles for faces of one size: a fan, or by ear clipping where a fan would cover a notch."""
    if faces.shape[1] == 3:
        return faces
    fan = np.array([(0, corner, corner + 1) for corner in range(1, faces.shape[1] - 1)])
    with np.errstate(all="ignore"):  # the caller refuses vertices that are not finite
        spokes = vertices[faces] - vertices[faces[:, :1]]
        areas = np.cross(spokes[:, 1:-1], spokes[:, 2:])
        normals = areas.sum(1)
        folded = (dots(areas, normals[:, None]) < 0).any(1)
    parts = [faces[~folded][:, fan].reshape(-1, 3)]
    for face, corners, normal in zip(faces[folded], spokes[folded], normals[folded], strict=True):
        flat = np.ascontiguousarray(np.delete(corners, abs(normal).argmax(), 1))
        ears = mapbox_earcut.triangulate_float64(flat, np.array([len(face)], np.uint32))
        parts.append(face[ears].reshape(-1, 3))
    return np.concatenate(parts)
