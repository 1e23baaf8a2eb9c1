"""What ties bodies together: trees of parts, and tethers."""

import math
from collections.abc import Sequence

import numpy as np

from verimove.arguments import Array
from verimove.space.engine.records import GONE, Tether
from verimove.space.state import State


def adopt(state: State, parts: list[int], parents: list[int]) -> None:
    for part, parent in zip(parts, parents, strict=True):
        state.own_traits(parent)
        below = state.own_traits(part)
        above = state.own_traits(parent)
        below["parent"], below["next_sibling"], above["first_child"] = parent, above["first_child"], part
    for part in parts:
        root = ancestry(state, part)[-1]
        state.own_traits(part)["root"] = state.own_traits(root)["root"] = root
    if parts:  # which have no weight of their own
        rows = state.balls["traits"][parts]
        state.derive_pull(slice(rows.min(), rows.max() + 1))


def ancestry(state: State, slot: int) -> list[int]:
    chain = [slot]
    rows = state.balls["traits"]
    parents = state.traits["parent"]
    while parent := int(parents[rows[chain[-1]]]):
        chain.append(parent)
    return chain


def family(state: State, slot: int) -> list[int]:
    """The body and its parts."""
    slots = [slot]
    rows = state.balls["traits"]
    traits = state.traits
    for member in slots:
        child = int(traits[rows[member]]["first_child"])
        while child:
            if state.balls[child]["style"] != GONE:
                slots.append(child)
            child = int(traits[rows[child]]["next_sibling"])
    return slots


def add_tether(state: State, ends: Sequence[int], length: float, image: Array, restitution: float) -> None:
    state.reserve("tethers", Tether, state.tether_count + 1)
    state.tether_count += 1
    row = state.tethers[-1]
    row["ends"] = ends
    row["length"] = length
    row["image"] = image
    row["restitution"] = restitution
    state.note_materials(np.array([[restitution, math.nan]]))
    for end, slot in enumerate(ends):
        traits = state.own_traits(slot)
        row["next"][end] = traits["first_tether"]
        traits["first_tether"] = 2 * (state.tether_count - 1) + end


def held_tethers(state: State) -> Array:
    """Whether each still has both its ends."""
    return np.asarray((state.balls["style"][state.tethers["ends"]] != GONE).all(1))
