"""The .bsp format: the lumps that collision needs, checked once so that no kernel can read outside them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput

MAX_RECORDS = 1 << 20  # in any one lump that collision reads; the game's own tools stop at 1 << 17
MAX_VERTICES = 1 << 23
MAX_ENTITY_BYTES = 1 << 22
MAX_LISTED = 1 << 20  # brushes and surfaces, summed over all leaves, or over all models
MAX_SIDES = 1 << 20  # summed over all brushes
MAX_DEPTH = 1024
WORLD_EDGE = 1 << 17  # map compilers keep coordinates within this
PATCH = 2  # MST_PATCH, the type of a curved surface
# A map compiler starts each brush with the sides that have these normals.
AXIAL_NORMALS = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float32)
AXIAL_SIDES = len(AXIAL_NORMALS)

_VERSIONS = (46, 47)  # Quake 3's, and Quake Live's
_LUMP_COUNT = 17
_VISIBILITY_LUMP = 16
_VISIBILITY_HEADER = 8  # bytes: the count of clusters, and of bytes in each one's row
_I = "<i4"
_F = "<f4"
_BOUNDS = [("mins", _I, 3), ("maxs", _I, 3)]
_LISTS = [("first_surface", _I), ("surfaces", _I), ("first_brush", _I), ("brushes", _I)]
_SURFACE = [("shader", _I), ("fog", _I), ("type", _I), ("first_vertex", _I), ("vertices", _I)]
_FORMATS: dict[str, tuple[int, Any]] = {  # each lump's number and record; "drawing" is what we never read
    "entities": (0, "u1"),
    "shaders": (1, [("name", "S64"), ("surface_flags", _I), ("contents", _I)]),
    "planes": (2, [("normal", _F, 3), ("dist", _F)]),
    "nodes": (3, [("plane", _I), ("children", _I, 2), *_BOUNDS]),
    "leaves": (4, [("cluster", _I), ("area", _I), *_BOUNDS, *_LISTS]),
    "leaf_surfaces": (5, _I),
    "leaf_brushes": (6, _I),
    "models": (7, [("mins", _F, 3), ("maxs", _F, 3), *_LISTS]),
    "brushes": (8, [("first_side", _I), ("sides", _I), ("shader", _I)]),
    "sides": (9, [("plane", _I), ("shader", _I)]),
    "vertices": (10, [("position", _F, 3), ("drawing", "V32")]),
    "surfaces": (13, [*_SURFACE, ("drawing", "V76"), ("width", _I), ("height", _I)]),
}
RECORDS = {name: np.dtype(record) for name, (_, record) in _FORMATS.items()}
_LIMITS = {"entities": MAX_ENTITY_BYTES, "vertices": MAX_VERTICES}
_HEADER = np.dtype([("magic", "S4"), ("version", _I), ("lumps", _I, (_LUMP_COUNT, 2))])
COMPILE_FIRST = "this is a map's source, as an editor saves it. Compile it to a .bsp first, as q3map2 does"
# The start of an editor's .map: any comments, and then an entity.
_SOURCE = re.compile(rb'(?:\xef\xbb\xbf)?(?:\s|//.*)*+\{(?:\s|//.*)*+(?:\{|"[^"]*"\s*")')
_OTHER_FORMATS = {
    b"IBSP\x26\0\0\0": "a Quake 2 map",
    b"QBSP": "a Quake 2 map",
    b"\x1d\0\0\0": "a Quake map",
    b"BSP2": "a Quake map",
    b"\x1e\0\0\0": "a Half-Life map",
    b"VBSP": "a Source engine map",
    b"RBSP": "a Jedi Knight or Soldier of Fortune 2 map",
    b"FBSP": "a Warsow map",
    b"\x44\x14\x72\x12": "a game module",
    b"\x45\x14\x72\x12": "a game module",
}


@dataclass(frozen=True)
class Bsp:
    """A map's lumps, each as an array of its records. A node's child n < 0 is the leaf ~n."""

    entities: Array
    shaders: Array
    planes: Array
    nodes: Array
    leaves: Array
    leaf_surfaces: Array
    leaf_brushes: Array
    models: Array
    brushes: Array
    sides: Array
    vertices: Array
    surfaces: Array

    def __setstate__(self, state: dict[str, Array]) -> None:
        """A copy's arrays are as read-only as those that `read` gives."""
        for name, lump in state.items():
            view = lump.view()
            view.flags.writeable = False
            vars(self)[name] = view

    def levels(self) -> list[Array]:
        """The numbers of the nodes at each depth, from the root down."""
        levels = [np.zeros(1, np.intp)]
        while len(levels) <= MAX_DEPTH:
            children = self.nodes["children"][levels[-1]]
            if (children < 0).all():
                return levels
            levels.append(children[children >= 0])
        raise BadInput(f"the tree is deeper than the limit of {MAX_DEPTH}")

    def to_bytes(self) -> bytes:
        """A .bsp file with these lumps, in which all others are empty."""
        header = np.zeros((), _HEADER)
        header["magic"] = b"IBSP"
        header["version"] = _VERSIONS[0]
        body = bytearray()
        for name, (number, _) in _FORMATS.items():
            lump = getattr(self, name).tobytes()
            header["lumps"][number] = _HEADER.itemsize + len(body), len(lump)
            body += lump + bytes(-len(lump) % 4)
        return header.tobytes() + body


def read(data: bytes) -> Bsp:
    """Read-only views of a .bsp's lumps. Raises BadInput if it is malformed or past a limit."""
    directory = _read_directory(data)
    bsp = Bsp(**{name: _read_lump(data, name, *directory[number]) for name, (number, _) in _FORMATS.items()})
    for name in ("shaders", "planes", "nodes", "leaves", "models"):
        if not len(getattr(bsp, name)):
            raise BadInput(f"the map has no {name}")
    _check_references(bsp)
    _check_tree(bsp)
    return bsp


def visibility(data: bytes) -> Array:
    """The potentially visible set: for each cluster, a bit for each that it may see. It may have no rows."""
    offset, size = _read_directory(data)[_VISIBILITY_LUMP]
    rows, width = np.frombuffer(data, _I, 2, offset).tolist() if size >= _VISIBILITY_HEADER else (0, 0)
    if min(rows, width) < 0 or rows * width > max(size - _VISIBILITY_HEADER, 0):
        raise BadInput(f"the visibility lump is too short for {rows} clusters of {width} bytes")
    start = offset + _VISIBILITY_HEADER if rows and width else 0
    return np.frombuffer(data, np.uint8, rows * width, start).reshape(rows, width)


def _read_directory(data: bytes) -> list[list[int]]:
    """The offset and size of each lump."""
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise BadInput(f"this is {what}, not a Quake 3 map")
    if _SOURCE.match(data):
        raise BadInput(COMPILE_FIRST)
    if not data.startswith(b"IBSP"):
        raise BadInput("not a Quake 3 map: it does not start with IBSP" if data else "the file is empty")
    if len(data) < _HEADER.itemsize:
        raise BadInput(f"truncated: {len(data)} bytes are less than a map's header")
    header = np.frombuffer(data, _HEADER, 1)[0]
    if header["version"] not in _VERSIONS:
        raise BadInput(f"IBSP version {header['version']} is another game's; Quake 3 maps are 46 or 47")
    directory: list[list[int]] = header["lumps"].tolist()
    for number, (offset, size) in enumerate(directory):
        if size < 0 or (size and offset < 0):
            raise BadInput(f"lump {number} has a negative offset or size")
        if size and offset + size > len(data):
            raise BadInput(f"truncated: lump {number} ends at byte {offset + size} of {len(data)}")
    return directory


def _read_lump(data: bytes, name: str, offset: int, size: int) -> Array:
    record = RECORDS[name]
    count, spare = divmod(size, record.itemsize)
    if spare:
        raise BadInput(f"the {name} lump has {size} bytes, which is no multiple of {record.itemsize}")
    _check_limit(count, _LIMITS.get(name, MAX_RECORDS), f"records in the {name} lump")
    return np.frombuffer(data, record, count, offset if size else 0)


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise BadInput(f"{count} {what} are past the limit of {limit}")


def _check_range(owner: str, first: Array, count: Array | int, bsp: Bsp, lump: str) -> None:
    """Check that each owner's `count` records from `first` lie in the lump. A count of 0 checks nothing."""
    size = len(getattr(bsp, lump))
    end = first.astype(np.int64) + count
    wrong = np.flatnonzero((end != first) & ((first < 0) | (end < first) | (end > size)))
    if len(wrong):
        at = wrong[0]
        run = f"{first[at]}" if end[at] - first[at] == 1 else f"{first[at]} to {end[at] - 1}"
        raise BadInput(f"index out of range: {owner} {at} refers to {lump} {run}, and there are {size}")


def _check_references(bsp: Bsp) -> None:
    brushes = bsp.brushes
    surfaces = bsp.surfaces
    inline = np.arange(len(bsp.models)) > 0  # the engine never reads the world's own lists
    _check_range("node", bsp.nodes["plane"], 1, bsp, "planes")
    _check_range("side", bsp.sides["plane"], 1, bsp, "planes")
    _check_range("side", bsp.sides["shader"], 1, bsp, "shaders")
    _check_range("brush", brushes["shader"], 1, bsp, "shaders")
    _check_range("brush", brushes["first_side"], brushes["sides"], bsp, "sides")
    _check_range("brush", brushes["first_side"], AXIAL_SIDES, bsp, "sides")  # CM_BoundBrush reads these
    _check_limit(brushes["sides"].sum(dtype=np.int64), MAX_SIDES, "brush sides")
    _check_range("leaf brush", bsp.leaf_brushes, 1, bsp, "brushes")
    _check_range("leaf surface", bsp.leaf_surfaces, 1, bsp, "surfaces")
    _check_range("leaf", bsp.leaves["first_brush"], bsp.leaves["brushes"], bsp, "leaf_brushes")
    _check_range("leaf", bsp.leaves["first_surface"], bsp.leaves["surfaces"], bsp, "leaf_surfaces")
    _check_range(
        "model", bsp.models["first_brush"], np.where(inline, bsp.models["brushes"], 0), bsp, "brushes"
    )
    _check_range(
        "model", bsp.models["first_surface"], np.where(inline, bsp.models["surfaces"], 0), bsp, "surfaces"
    )
    curved = surfaces["type"] == PATCH
    points = surfaces["width"].astype(np.int64) * surfaces["height"]
    _check_range("surface", surfaces["shader"], curved, bsp, "shaders")
    _check_range("surface", surfaces["first_vertex"], np.where(curved, points, 0), bsp, "vertices")


def _check_tree(bsp: Bsp) -> None:
    children = bsp.nodes["children"]
    for child in children.T:
        _check_range("node", child, child >= 0, bsp, "nodes")
        _check_range("node", ~child, child < 0, bsp, "leaves")
    parents = np.bincount(np.append(children[children >= 0], 0))  # the root counts as having one
    if parents.max() > 1:
        raise BadInput(f"the tree has a cycle or a shared branch: node {parents.argmax()} is reached twice")
    for lists in (bsp.leaves, bsp.leaves[~children[children < 0]], bsp.models[1:]):
        listed = lists["brushes"].sum(dtype=np.int64) + lists["surfaces"].sum(dtype=np.int64)
        _check_limit(listed, MAX_LISTED, "listed brushes and surfaces")
