"""Laying pieces of geometry out as the lumps of a .bsp, with a tree of axial cuts over them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.layouts import CONTENTS_SOLID
from verimove.maps import bsp

_LEAF_SIZE = 4
_LISTING_MARGIN = 1  # a trace feels a shape from 1/8 unit away, perhaps from the next leaf


class Piece(NamedTuple):
    numbers: Array  # a brush's planes (n, 4), or a patch's control points (rows, columns, 3)
    box: Array
    shader: tuple[int, int]  # surface flags and contents


def to_bsp(models: list[list[Piece]], entity_text: str) -> bytes:
    """The first model is the world."""
    lumps = _Lumps()
    for number, pieces in enumerate(models):
        lumps.add_model(pieces, in_tree=number == 0)
    lumps.rows["entities"] = list(entity_text.encode("latin-1") + b"\0")
    return lumps.to_bytes()


class _Lumps:
    """The records of a .bsp as they are gathered."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = defaultdict(list)
        self._shaders = {(0, CONTENTS_SOLID): 0}

    def to_bytes(self) -> bytes:
        flags = np.array(list(self._shaders), np.int64).astype(np.int32)  # a mask may be written unsigned
        self.rows["shaders"] = [(b"noshader", *pair) for pair in flags]
        return bsp.Bsp(
            **{name: np.array(self.rows[name], record) for name, record in bsp.RECORDS.items()}
        ).to_bytes()

    def add_model(self, pieces: list[Piece], in_tree: bool) -> None:
        surfaces = len(self.rows["surfaces"])
        brushes = len(self.rows["brushes"])
        numbers = np.array([self._add_piece(piece) for piece in pieces], np.intp)
        boxes = np.array([piece.box for piece in pieces]).reshape(-1, 2, 3)
        bounds = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)]) if pieces else np.zeros((2, 3))
        counts = len(self.rows["surfaces"]) - surfaces, len(self.rows["brushes"]) - brushes
        self._add("models", (*bounds, surfaces, counts[0], brushes, counts[1]))
        if in_tree:
            margin = [[-_LISTING_MARGIN], [_LISTING_MARGIN]]
            self._add_tree(
                numbers, boxes + margin, np.array([np.floor(bounds[0]), np.ceil(bounds[1])]) + margin
            )

    def _add(self, lump: str, record: Any) -> int:
        self.rows[lump].append(record)
        return len(self.rows[lump]) - 1

    def _add_piece(self, piece: Piece) -> int:
        """A brush's number, or ~ a surface's."""
        shader = self._shaders.setdefault(piece.shader, len(self._shaders))
        if piece.numbers.ndim == 2:
            first = len(self.rows["sides"])
            self.rows["sides"] += [
                (self._add("planes", (plane[:3], plane[3])), shader) for plane in piece.numbers
            ]
            return self._add("brushes", (first, len(piece.numbers), shader))
        first = len(self.rows["vertices"])
        (height, width, _) = piece.numbers.shape
        self.rows["vertices"] += [(point, b"") for point in piece.numbers.reshape(-1, 3)]
        return ~self._add("surfaces", (shader, -1, bsp.PATCH, first, width * height, b"", width, height))

    def _add_tree(self, numbers: Array, boxes: Array, cell: Array) -> int:
        cut = _best_cut(boxes) if len(numbers) > _LEAF_SIZE else None
        if cut is None and self.rows["nodes"]:  # the root must be a node
            surfaces = ~numbers[numbers < 0]
            brushes = numbers[numbers >= 0]
            lists = (
                len(self.rows["leaf_surfaces"]),
                len(surfaces),
                len(self.rows["leaf_brushes"]),
                len(brushes),
            )
            self.rows["leaf_surfaces"] += surfaces.tolist()
            self.rows["leaf_brushes"] += brushes.tolist()
            return ~self._add("leaves", (0, 0, *cell, *lists))
        axis, dist = cut or (0, cell[0, 0])
        node = self._add("nodes", None)
        children = []
        for side, inside in enumerate([boxes[:, 1, axis] >= dist, boxes[:, 0, axis] < dist]):
            part = cell.copy()
            part[side, axis] = dist
            children.append(self._add_tree(numbers[inside], boxes[inside], part))
        self.rows["nodes"][node] = (self._add("planes", (np.eye(3)[axis], dist)), children, *cell)
        return node


def _best_cut(boxes: Array) -> tuple[int, float] | None:
    """The axis and place that leave the fewest boxes on the fuller side, if that is a real gain."""
    best = None
    fewest = 0.7 * len(boxes)
    for axis in range(3):
        lo = np.sort(boxes[:, 0, axis])
        hi = np.sort(boxes[:, 1, axis])
        places = np.floor(lo)
        fuller = np.maximum(np.searchsorted(lo, places), len(boxes) - np.searchsorted(hi, places))
        if fuller.min() < fewest:
            best = (axis, float(places[fuller.argmin()]))
            fewest = fuller.min()
    return best
