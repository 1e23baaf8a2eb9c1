"""Turning a checked map into the tables of `tables`."""

from dataclasses import dataclass

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import allocate
from verimove.maps import patches as curves
from verimove.maps.bsp import Bsp
from verimove.maps.collision import cells, hierarchy, prepare_shapes
from verimove.maps.collision.octets import EDGE, Octet, pack, runs, starts
from verimove.maps.collision.prepare_shapes import Shapes, around
from verimove.maps.collision.tables import (
    ANSWERS,
    BRUSH,
    LEAF,
    PATCH,
    SLANTED,
    TAME,
    Answer,
    Branch,
    Node,
    Tracer,
)


@dataclass(frozen=True)
class Tables:
    arrays: dict[str, Array]  # by their names in `Tracer`
    roots: Array  # the node of each model
    depth: int
    tame: bool

    def tracer(self, solids: Array) -> tuple[Array, object]:
        """A tracer for one thread, and the memory that it points to, which the caller must keep."""
        memory = self.arrays | {
            "solids": solids,
            "solid_boxes": _boxes_of(solids),
            "stamps": np.zeros(len(self.arrays["shapes"]), np.int64),
            "branches": allocate(Branch, self.depth + 1),
            "answers": allocate(Answer, ANSWERS),
            "queue": np.zeros(len(self.arrays["hierarchy"]) + 1, np.int32),
        }
        tracer = allocate(Tracer, 1)
        for name, array in memory.items():
            tracer[name] = array.ctypes.data
        tracer["solid_count"] = len(solids)
        tracer["depth"] = self.depth
        tracer["tame"] = TAME * self.tame
        return tracer, memory


@np.errstate(all="ignore")  # a map may hold any floats
def prepare(bsp: Bsp, patches: curves.Patches) -> Tables:
    shapes = prepare_shapes.prepare(bsp, patches)
    levels = bsp.levels()
    table = shapes.table
    boxes = shapes.boxes
    tame = shapes.axial_brushes and _has_plain_planes(bsp)
    if not tame:
        boxes[:, 0] = -np.inf
        boxes[:, 1] = np.inf

    listed, counts = _leaf_lists(bsp, patches)
    ids = np.concatenate([listed, np.arange(len(table) - len(shapes.facet_patch), len(table))])
    lists, firsts, sizes = pack(boxes[ids, 0], boxes[ids, 1], ids, np.append(counts, patches.facet_counts))
    is_patch = table["kind"] == PATCH
    table["first"][is_patch], table["count"][is_patch] = firsts[len(counts) :], sizes[len(counts) :]

    nodes = _nodes(bsp, levels, shapes, listed, counts)
    nodes["front"][len(bsp.nodes) :] = firsts[: len(counts)]
    nodes["back"][len(bsp.nodes) :] = sizes[: len(counts)]

    leaves, leaf_cells = cells.leaf_cells(bsp, nodes["kind"], levels)
    cell_table, table["cells"] = cells.shape_cells(leaves, leaf_cells, listed, counts, _tight(shapes))
    owner = np.append(np.arange(len(table) - len(shapes.facet_patch)), shapes.facet_patch)
    table["first_cell"], table["cells"] = starts(table["cells"])[owner], table["cells"][owner]

    in_world = np.zeros(len(table), bool)
    in_world[listed[: counts[: len(bsp.leaves)].sum()]] = True
    solid = np.flatnonzero(in_world[owner] & ~is_patch & (table["contents"] != 0) & tame)
    tree = hierarchy.build(boxes[solid, 0], boxes[solid, 1], solid)

    arrays = {"shapes": table, "quads": shapes.quads, "cells": cell_table, "nodes": nodes, "lists": lists}
    roots = np.append(0, np.arange(len(bsp.nodes) + len(bsp.leaves), len(nodes))).astype(np.int32)
    return Tables(arrays | {"hierarchy": tree}, roots, len(levels), tame)


def _boxes_of(solids: Array) -> Array:
    """The server takes a bound that is NaN to touch everything."""
    if not len(solids):  # every game and every thread makes a tracer, and most have none
        return allocate(Octet, 0)
    lo = np.fmax(solids["lo"][:, :3], -EDGE)
    hi = np.fmin(solids["hi"][:, :3], EDGE)
    return pack(lo, hi, np.arange(len(solids)), np.array([len(solids)]))[0]


def _has_plain_planes(bsp: Bsp) -> bool:
    planes = bsp.planes[np.append(bsp.sides["plane"], bsp.nodes["plane"])]
    squared = np.einsum("ij,ij->i", planes["normal"], planes["normal"])
    return bool((abs(squared - 1) < 0.01).all() and (abs(planes["dist"]) < 4 * TAME).all())


def _tight(shapes: Shapes) -> Array:
    """Boxes to cut cells to. A brush's own planes, with no margin, let the cells inside it join."""
    boxes = shapes.boxes.copy()
    brush = shapes.table["kind"] == BRUSH
    boxes[brush, 0], boxes[brush, 1] = shapes.table["lo"][brush, :3], shapes.table["hi"][brush, :3]
    return boxes


def _leaf_lists(bsp: Bsp, patches: curves.Patches) -> tuple[Array, Array]:
    """The shapes of each leaf and then each inline model, end to end, brushes first; and their counts."""
    leaves = bsp.leaves
    models = bsp.models[1:]
    shape_of = np.full(len(bsp.surfaces), -1)
    shape_of[patches.surface] = len(bsp.brushes) + np.arange(len(patches.surface))
    listed = np.concatenate(
        [
            bsp.leaf_brushes[runs(leaves["first_brush"], leaves["brushes"])],
            runs(models["first_brush"], models["brushes"]),
            shape_of[bsp.leaf_surfaces[runs(leaves["first_surface"], leaves["surfaces"])]],
            shape_of[runs(models["first_surface"], models["surfaces"])],
        ]
    )
    numbers = np.arange(len(leaves) + len(models))
    owners = np.concatenate(
        [np.repeat(numbers, np.append(leaves[kind], models[kind])) for kind in ("brushes", "surfaces")]
    )
    listed, owners = listed[listed >= 0], owners[listed >= 0]
    return listed[np.argsort(owners, kind="stable")], np.bincount(owners, minlength=len(numbers))


def _nodes(bsp: Bsp, levels: list[Array], shapes: Shapes, listed: Array, counts: Array) -> Array:
    """The tree's nodes, then its leaves, then the inline models."""
    inner = len(bsp.nodes)
    nodes = allocate(Node, inner + len(counts))
    planes = bsp.planes[bsp.nodes["plane"]]
    children = bsp.nodes["children"]
    children = np.where(children >= 0, children, inner + ~children)
    axial = planes["normal"] == 1
    nodes["plane"][:inner] = np.column_stack([planes["normal"], planes["dist"]])
    nodes["kind"] = np.append(np.where(axial.any(1), axial.argmax(1), SLANTED), np.full(len(counts), LEAF))
    nodes["front"][:inner], nodes["back"][:inner] = children.T

    owners = inner + np.repeat(np.arange(len(counts)), counts)
    boxes = around(shapes.boxes[listed], owners, len(nodes))
    contents = nodes["contents"]
    np.bitwise_or.at(contents, owners, shapes.table["contents"][listed])
    for level in reversed(levels):
        front, back = children[level].T
        boxes[level, 0] = np.minimum(boxes[front, 0], boxes[back, 0])
        boxes[level, 1] = np.maximum(boxes[front, 1], boxes[back, 1])
        contents[level] = contents[front] | contents[back]
    nodes["lo"][:, :3], nodes["hi"][:, :3] = np.clip(boxes, -EDGE, EDGE).transpose(1, 0, 2)
    nodes["lo"][:, 3] = -EDGE
    nodes["hi"][:, 3] = EDGE
    return nodes
