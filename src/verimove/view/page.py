"""A stage as one HTML file, which fetches nothing. `web/` has the page itself."""

import base64
import string
import zlib
from collections.abc import Iterator
from importlib import resources
from typing import Any

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.io import StrPath, replacing
from verimove.view.faces import box_faces, lit
from verimove.view.stage import BACKGROUND, PLAYER, RAMP, SECTION, WHITE, Layer, Stage

_TYPES = {"b": "Uint8", "u": "Uint8", "i": "Int32", "f": "Float32"}
_ALIGNMENT = 8


def write(stage: Stage, path: StrPath) -> None:
    """All names travel inside the encoded data, so none can be taken for markup."""
    parts = {name: _file(f"{name}.js") for name in ("painter", "camera", "player")}
    compressor = zlib.compressobj(3)
    data = base64.b64encode(
        b"".join([*map(compressor.compress, _packed(stage)), compressor.flush()])
    ).decode()
    page = string.Template(_file("page.html")).substitute(parts, data=data)
    with replacing(path) as stream:
        stream.write(page.encode())


def _file(name: str) -> str:
    return (resources.files("verimove.view") / "web" / name).read_text("utf-8")


def _packed(stage: Stage) -> Iterator[bytes]:
    """The size of the arrays, the arrays, and then JSON that says where each is."""
    size = 0
    placed = dict[int, tuple[dict[str, Any], Array, np.dtype[Any]]]()

    def place(array: Array) -> dict[str, Any]:
        nonlocal size
        if id(array) not in placed:
            kind = "Float64" if array.dtype == np.float64 else _TYPES[array.dtype.kind]
            stored = np.dtype(kind.lower()).newbyteorder("<")
            placed[id(array)] = {"array": kind, "at": _ALIGNMENT + size, "length": array.size}, array, stored
            size += array.size * stored.itemsize
            size += -size % _ALIGNMENT
        return dict(placed[id(array)][0])

    contents = vars(stage) | {
        "title": stage.title.encode(errors="replace").decode(),  # a file's name may be no Unicode
        "layers": [_layer(each) for each in stage.layers],
        "first": stage.first,
        "look": {"background": BACKGROUND, "ramp": RAMP.tolist(), "player": PLAYER, "section": SECTION},
        "cube": _layer(lit("", WHITE, box_faces(np.zeros(3), np.ones(3)), np.tile((5, 3), 6))),
    }
    header = msgspec.json.encode(contents, enc_hook=place)
    yield size.to_bytes(_ALIGNMENT, "little")
    for _, array, stored in placed.values():
        yield (data := array.astype(stored, copy=False).tobytes())
        yield bytes(-len(data) % _ALIGNMENT)
    yield header


def _layer(layer: Layer) -> dict[str, Any]:
    """As the graphics card takes it: a colour's fourth byte has the outlines."""
    count, corners, _ = layer.corners.shape
    outlines = np.zeros(count) if layer.outlines is None else layer.outlines
    colours = np.column_stack([layer.each_colour(), outlines]).astype(np.uint8)
    return vars(layer) | {
        "kind": ("balls", "lines", "faces")[corners - 1],
        "corners": layer.corners.astype(np.float32),
        "colours": colours,
        "radii": None if layer.radii is None else layer.radii.astype(np.float32),
        "outlines": None,
    }
