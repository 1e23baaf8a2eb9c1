"""Playing frames under the watcher, as they are or with changes."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import SNAPS
from verimove.lowlevel.structs import allocate
from verimove.movement import Quake3
from verimove.qvm.interpreter import SMALL_STACK, program_of
from verimove.verify.port.bytecode import watcher
from verimove.verify.port.bytecode.listing import decimals, listing_of
from verimove.verify.port.reference import Reference

_STEPS_A_FRAME = 200_000_000
_STEPS_WHEN_CHANGED = 5_000_000  # a forced branch can make a loop endless
_UNDOS = 1 << 18
_SNAPS = dict(zip(SNAPS, [(watcher.EVEN, 0), (watcher.EVEN, 1), (watcher.AWAY, 1)], strict=True))


class Change(NamedTuple):
    """`flags` for some instructions, which with REPLACED push `value`; and fields of the `Watch`."""

    instructions: Sequence[int] | Array = ()
    flags: int = 0
    value: float = 0
    fields: tuple[tuple[str, int], ...] = ()


class Seen(NamedTuple):
    results: Array
    played: Array  # false where the module faulted
    outcomes: Array  # (frames, sites)
    first_frames: Array  # for each instruction, or -1
    nearest: Array
    margins: Array
    steps: Array


class Watched:
    def __init__(self, reference: Reference) -> None:
        self.listing = listing = listing_of(model := reference.model)
        module = listing.model.module
        self._watch = allocate(watcher.Watch, 1)
        own = copy.copy(listing.model)  # made afresh, as by pickle
        own._call["run"] = watcher.run.address
        own._call["program"] = self._watch.ctypes.data
        self._call = own._call
        self._reference = Reference(own, reference.world)
        self.words = reference.words
        self._tables = {
            "stack": np.zeros(SMALL_STACK, np.int32),
            "slots": allocate(watcher.Shadow, SMALL_STACK + 1),
            "shadows": allocate(watcher.Shadow, watcher.SHADOWS),
            "undos": np.zeros(_UNDOS, watcher.Undo.dtype),
            "sites": np.full(len(module.ops), -1, np.int32),
            "changes": np.zeros(len(module.ops), np.uint8),
            "replacements": np.zeros(len(module.ops), np.int32),
            "decimals": decimals(module),
        }
        for number, site in enumerate(listing.sites):
            self._tables["sites"][site.instructions] = number
        rounding, signed_zero = _SNAPS[model.snap if isinstance(model, Quake3) else SNAPS[0]]
        self._usual = {
            "rounding": rounding,
            "signed_zero": signed_zero,
            "sinf": getattr(model, "trig", "") == "sinf",
        }
        self._set({"program": program_of(module).ctypes.data, "site_count": len(listing.sites)})
        self._set({"undo_room": 0 if isinstance(model, Quake3) else _UNDOS})
        self._set(listing.addresses | {name: each.ctypes.data for name, each in self._tables.items()})

    def _set(self, fields: dict[str, int]) -> None:
        for name, value in fields.items():
            self._watch[name] = value

    def play(
        self, cases: Array, changes: Sequence[Change] = (), targets: Array | None = None, steps: int = 0
    ) -> Seen:
        """`targets` has a site for each case, whose margin is wanted. `steps` is how many to keep."""
        count = len(cases)
        sites = len(self.listing.sites)
        tables = self._tables
        nearest = np.zeros(watcher.SIDES * sites, watcher.Nearest.dtype)
        nearest["margin"] = np.inf
        found = {
            "faulted": np.zeros(count, bool),
            "outcomes": np.zeros((count, sites), np.uint8),
            "first_frames": np.full(len(tables["sites"]), -1, np.int32),
            "nearest": nearest,
            "margins": np.full(count, np.inf),
            "steps": np.zeros(steps, watcher.Step.dtype),
            "targets": np.full(count, -1, np.int32) if targets is None else targets.astype(np.int32),
        }
        fields = {"frame": 0, "step_count": 0, "step_room": steps, **self._usual}
        tables["changes"][:] = 0
        self._call["steps"] = _STEPS_WHEN_CHANGED if changes else _STEPS_A_FRAME
        for change in changes:
            at = np.asarray(change.instructions, np.intp)
            tables["changes"][at] |= change.flags
            if change.flags & watcher.REPLACED:
                is_float = isinstance(change.value, float)
                tables["replacements"][at] = (
                    np.float32(change.value).view(np.int32) if is_float else change.value
                )
            fields |= change.fields
        self._set(fields | {name: each.ctypes.data for name, each in found.items()})
        results = self._reference.frames(cases)
        del found["targets"]
        found["steps"] = found["steps"][: self._watch["step_count"][0]]
        return Seen(results, ~found.pop("faulted"), **found)
