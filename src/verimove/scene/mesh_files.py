"""OBJ and STL files, as vertices and triangles. Only their faces are read."""

import io
import re
from array import array
from collections import defaultdict
from itertools import compress
from pathlib import Path

import mapbox_earcut
import numpy as np

from verimove.errors import BadInput
from verimove.gamefiles import read_file
from verimove.scene.facets import dots
from verimove.scene.numbers import Array
from verimove.scene.triangles import MAX_BYTES, MAX_TRIANGLES

MAX_CORNERS = 1 << 12  # of one face
_BLOCK = 1 << 18  # bytes of an OBJ
_PLAIN_STARTS = np.array([b"v ", b"f ", b"vn", b"vt", b"g ", b"o ", b"s ", b"us", b"mt", b"# ", b"#", b"\r", b""])
_AFTER_SLASH = re.compile(rb"/(?<=\d/)[-\d/]*")  # a corner's texture and normal
_STL_HEADER = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_STL_STATEMENT = re.compile(
    rb"""(?<!\S) \#[^\r\n]*
    | (?P<end>end[ \t_]*)? solid (?:(?!facet\s{1,9}normal)[^\r\n])*  # its name may hold any word
    | vertex (?P<point>(?:\s+[^\s\#]\S*){0,3})
    | end[ \t_]* (?:(?P<loop>loop) | (?P<facet>facet))""",
    re.VERBOSE,
)


def read(path: Path) -> tuple[Array, Array]:
    reader = {".obj": _obj, ".stl": _stl}.get(path.suffix.lower())
    if reader is None:
        raise BadInput("a mesh's file must be an .obj or an .stl")
    vertices, triangles = reader(read_file(path, MAX_BYTES))
    if not len(triangles):
        raise BadInput("it has no faces")
    return vertices, triangles


def _point(words: list[str], place: str = "") -> tuple[float, float, float]:
    try:
        return float(words[0]), float(words[1]), float(words[2])
    except (ValueError, IndexError):
        raise BadInput(f"{place}a vertex is three numbers, not {' '.join(words)[:60]!r}") from None


def _stl(data: bytes) -> tuple[Array, Array]:
    # A binary file may begin with "solid" too. Its count has a zero byte, but so may a text's padded name.
    binary = b"\0" in data[:_STL_HEADER] and b"vertex" not in data[_STL_HEADER:1024].lower()
    corners = _binary_stl(data) if binary else _text_stl(data)
    return corners.reshape(-1, 3), np.arange(corners.size // 3, dtype=np.int32).reshape(-1, 3)


def _binary_stl(data: bytes) -> Array:
    """Some writers leave the count 0, and some pad the file."""
    size, stated = _STL_TRIANGLE.itemsize, int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    count = stated or _stl_records(data)
    rest = data[_STL_HEADER + count * size :]
    if len(data) < _STL_HEADER + count * size:
        raise BadInput(
            f"it is not UTF-8 text, and {len(data)} bytes are not a binary STL of {count} triangles"
        )
    if rest and not len(rest) % size and not _is_padding(rest):
        raise BadInput(
            f"its header counts {count} triangles, but it holds {count + len(rest) // size}; export it again"
        )
    if count > MAX_TRIANGLES:
        raise BadInput(f"its {count} triangles are past the limit of {MAX_TRIANGLES}")
    return np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"]


def _stl_records(data: bytes) -> int:
    """How many triangles come before the padding. The last may be cut short."""
    size = _STL_TRIANGLE.itemsize
    filled = max(len(data.rstrip(data[-1:])) - _STL_HEADER, 0)
    count = -(-filled // size)
    last = data[_STL_HEADER + (count - 1) * size :]
    return count - 1 if count and len(last) < size and _is_padding(last) else count


def _is_padding(data: bytes) -> bool:
    """One byte over and over, or some text."""
    return not data.strip(data[:1]) or re.fullmatch(rb"[\s!-~]*+[\0\x1a]*+", data) is not None


def _text_stl(data: bytes) -> Array:
    """Writers differ in where they break lines, and in whether "end" is a word of its own."""
    triangles, corners, closed = [], [], True
    for statement in _STL_STATEMENT.finditer(data.lower()):
        try:
            if statement.lastgroup == "point":
                corners.append(_point(statement["point"].decode(errors="replace").split()))
            elif statement.lastgroup == "loop" or (statement.lastgroup == "facet" and corners):
                if len(corners) != 3:
                    raise BadInput(f"a facet has three vertices, not {len(corners)}")
                triangles.append(corners)
                corners, closed = [], False
            elif statement.lastgroup == "end":
                closed = True
        except BadInput as error:
            raise BadInput(f"line {len(data[: statement.start() + 1].splitlines())}: {error}") from None
    if corners or not closed:
        raise BadInput("truncated: it does not end with endsolid")
    return np.array(triangles)


def _obj(data: bytes) -> tuple[Array, Array]:
    if b"\0" in data.rstrip(b"\0"):
        raise BadInput("it is not UTF-8 text; save it as UTF-8")
    reader, start = _ObjReader(), 0
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK) + 1 or len(data)
        if not reader.read_plain(block := data[start:end]):
            reader.read_lines(block)
        start = end
    return reader.mesh()


class _ObjReader:
    """It takes whole lines, a block at a time."""

    def __init__(self) -> None:
        self._points = array("d")
        self._faces: dict[int, array[int]] = defaultdict(lambda: array("i"))  # by their count of corners
        self._highest = -1, 0  # vertex that a face names, and on which line
        self._triangles = self._line = 0
        self._held = ""  # a line that goes on

    def read_lines(self, block: bytes) -> None:
        for text in io.TextIOWrapper(io.BytesIO(block), "utf-8-sig", "replace"):
            self._line += 1
            # Windows prints infinity as 1.#INF
            line = self._held + text.replace(".#", ".?").partition("#")[0].rstrip()
            self._held = line[:-1] + " " if line.endswith("\\") and len(line) < 1 << 16 else ""
            if not self._held and (words := line.split(None, MAX_CORNERS + 1)):
                self._read_statement(words[0].lower(), words[1:])

    def _read_statement(self, keyword: str, words: list[str]) -> None:
        if keyword == "v":
            self._points.extend(_point(words, f"line {self._line}: "))
        elif keyword == "f":
            face = _face(self._line, words, len(self._points) // 3)
            self._highest = max(self._highest, (max(face), self._line))
            self._triangles += len(face) - 2
            if self._triangles > MAX_TRIANGLES:
                raise BadInput(f"line {self._line}: its triangles are past the limit of {MAX_TRIANGLES}")
            if self._highest[0] < MAX_BYTES:  # or else `mesh` refuses it
                self._faces[len(face)].extend(face)

    def read_plain(self, block: bytes) -> bool:
        """The same, many times sooner. Returns False, with nothing read, if any line is unusual or wrong."""
        if self._held or len(block) > 2 * _BLOCK or not block.isascii() or b"\\" in block:
            return False
        lines = block.removesuffix(b"\n").split(b"\n")
        kinds = np.array(lines, "S2")
        if block.count(b"\r") != block.count(b"\r\n") or not np.isin(kinds, _PLAIN_STARTS).all():
            return False
        is_point, is_face = kinds == b"v ", kinds == b"f "
        try:
            points = _plain_points(list(compress(lines, is_point.tolist())))
            known = len(self._points) // 3 + is_point.cumsum()[is_face]
            faces = _plain_faces(list(compress(lines, is_face.tolist())), known)
        except ValueError:
            return False
        if (triangles := self._triangles + faces.size - 2 * len(faces)) > MAX_TRIANGLES:
            return False
        if len(faces):
            last = np.flatnonzero(faces == faces.max())[-1] // faces.shape[1]
            line = self._line + int(np.flatnonzero(is_face)[last]) + 1
            self._highest = max(self._highest, (int(faces.max()), line))
            self._faces[faces.shape[1]].frombytes(faces.astype(np.intc).tobytes())
        self._points.frombytes(points.tobytes())
        self._triangles, self._line = triangles, self._line + len(lines)
        return True

    def mesh(self) -> tuple[Array, Array]:
        vertices, (highest, line) = np.frombuffer(self._points).reshape(-1, 3), self._highest
        if highest >= len(vertices):
            raise BadInput(f"line {line}: there is no vertex {highest + 1} among its {len(vertices)}")
        parts = [
            _triangles(vertices, np.frombuffer(faces, np.intc).reshape(-1, corners))
            for corners, faces in self._faces.items()
        ]
        return vertices, np.concatenate([np.zeros((0, 3), np.intc), *parts])


def _plain_points(lines: list[bytes]) -> Array:
    return np.loadtxt(lines, usecols=(1, 2, 3), comments=None) if lines else np.zeros(0)


def _plain_faces(lines: list[bytes], known: Array) -> Array:
    """Of one count of corners, each after so many vertices. It raises ValueError for any others."""
    if not lines:
        return np.zeros((0, 3), int)
    text = _AFTER_SLASH.sub(b"", b"\n".join(lines).replace(b"\nf ", b"\n")[2:])
    if text.translate(None, b"-0123456789 \r\n") or not text.strip():
        raise ValueError
    given = np.loadtxt(text.splitlines(), ndmin=2)
    if len(given) != len(lines) or not 3 <= given.shape[1] <= MAX_CORNERS:
        raise ValueError
    faces = given + np.where(given < 0, known[:, None], -1)
    if not 0 <= faces.min() <= faces.max() < MAX_BYTES:
        raise ValueError
    return np.asarray(faces, int)


def _face(number: int, words: list[str], known: int) -> list[int]:
    """A negative number counts back from the latest vertex."""
    try:
        given = [int(word.partition("/")[0]) for word in words]
    except ValueError:
        given = []
    if not 3 <= len(given) <= MAX_CORNERS or 0 in given or min(given) < -known:
        wanted = f"the numbers of 3 to {MAX_CORNERS} vertices, which count from 1"
        raise BadInput(f"line {number}: a face is {wanted}, not {' '.join(words)[:60]!r}")
    return [each - 1 if each > 0 else known + each for each in given]


def _triangles(vertices: Array, faces: Array) -> Array:
    """Of faces that have one number of corners. A fan would cover the notch of one that is not convex."""
    if faces.shape[1] == 3:
        return faces
    fan = np.array([(0, corner, corner + 1) for corner in range(1, faces.shape[1] - 1)])
    with np.errstate(all="ignore"):  # the caller refuses vertices that are not finite
        arms = vertices[faces] - vertices[faces[:, :1]]
        areas = np.cross(arms[:, 1:-1], arms[:, 2:])
        normals = areas.sum(1)
        folded = (dots(areas, normals[:, None]) < 0).any(1)
    parts = [faces[~folded][:, fan].reshape(-1, 3)]
    for face, corners, normal in zip(faces[folded], arms[folded], normals[folded], strict=True):
        flat = np.ascontiguousarray(np.delete(corners, abs(normal).argmax(), 1))
        parts.append(
            face[mapbox_earcut.triangulate_float64(flat, np.array([len(face)], np.uint32))].reshape(-1, 3)
        )
    return np.concatenate(parts)
