"""Playing frames through the reference's bytecode, as it is or with mutations, and seeing what it does."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEFAULT_SNAP
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.movement import BuiltInModel, ModuleModel
from verimove.movement.modules import data_end, lay_out, memory_image
from verimove.qvm import ENTRY_FRAME
from verimove.qvm.interpreter import SMALL_STACK, code_table
from verimove.verify.port.bytecode import instrumentation
from verimove.verify.port.bytecode.debug_info import DebugInfo, constants_as_doubles, debug_info_of
from verimove.verify.port.bytecode.instrumentation import (
    NEEDS_SHADOWS,
    NO_SNAP,
    STATE_WORDS,
    TIES_AWAY,
    TIES_TO_EVEN,
)
from verimove.verify.port.bytecode.statements import block_numbers
from verimove.verify.port.reference import Reference

_INSTRUCTIONS_A_FRAME = 200_000_000
_INSTRUCTIONS_WHEN_MUTATED = 5_000_000  # a forced branch can make a loop endless
_RESET_STACK_BYTES = 8192
_UNDO_CAPACITY = 1 << 18
_LOGGED_STEPS = 1000, 200_000  # room for the steps of a frame, and for those of a long one
# For each `snap` of a model: the rounding, and whether it keeps -0.
_SNAPS = {
    "even": (TIES_TO_EVEN, False),
    "rint": (TIES_TO_EVEN, True),
    "away": (TIES_AWAY, True),
    "none": (NO_SNAP, True),
}


class HeldBits(NamedTuple):
    """Bits of some words of a result that a port fails to set or to clear."""

    words: Sequence[int]
    never_set: int = 0
    never_cleared: int = 0
    start: int | None = None  # they are held at these bits, and not at those with which the frame began
    throughout: bool = False  # at every store, so that the rest of the frame sees it; or else only at the end


class Mutation(NamedTuple):
    """A change to what the reference computes."""

    instructions: Sequence[int] | Array = ()
    flags: int | Array = 0  # for those instructions, such as IN_DOUBLES
    value: float | Array = 0  # their replacements
    fields: Mapping[str, int] = {}  # of `Instruments`, for the arithmetic of system calls
    held: HeldBits | None = None
    start: tuple[int, int] | None = None  # a word of the state, and other bits for the frame to start with

    @property
    def needs_shadows(self) -> bool:
        """Whether it computes with shadow values."""
        return isinstance(self.flags, int) and bool(self.flags & NEEDS_SHADOWS)


class Trials(NamedTuple):
    """A mutation for each frame of a run, on top of those that all have."""

    mutations: Sequence[Mutation]  # their `fields` are not used
    counts: Sequence[int] | Array  # how many successive frames have each
    limits: Array  # for each frame, the most instructions that it may take


class Observations(NamedTuple):
    """What was seen while some frames were played. `Instruments` describes the arrays."""

    results: Array
    played: Array  # for each frame: false if the module faulted
    outcomes: Array  # (frames, conditions)
    first_frames: Array
    nearest: Array
    margins: Array
    steps: Array
    lengths: Array
    visits: Array  # (frames, blocks), or one row for all


def no_nearest_frames(conditions: int) -> Array:
    """Make a `NearestFrame` for each side of each condition, which any frame will beat."""
    nearest = np.zeros(instrumentation.SIDES * conditions, instrumentation.NearestFrame.dtype)
    nearest["margin"] = np.inf
    return nearest


@functools.lru_cache(maxsize=1)  # each search of a check asks again, and a translation takes a second
def _debug_info(reference: Reference) -> DebugInfo:
    return debug_info_of(reference.model)


class InstrumentedReference:
    """The reference's movement, run by the instrumented interpreter. `info` names its parts.

    `work` counts the instructions that it has run.
    """

    def __init__(self, reference: Reference) -> None:
        model = reference.model
        self.info = _debug_info(reference)
        self.work = 0
        module = self.info.model.module
        self.blocks = np.zeros(
            len(module.ops), np.int32
        )  # for each instruction; all but the movement's are 0
        own = list(self.info.notes)
        self.blocks[own] = np.unique(block_numbers(module)[own], return_inverse=True)[1] + 1
        self.block_count = int(self.blocks.max()) + 1
        self._instruments = allocate(instrumentation.Instruments, 1)
        private_model = copy.copy(self.info.model)  # a copy has its own record of how to run the module
        self._call = private_model._call
        self._call["run"] = instrumentation.run.address
        self._call["program"] = address_of(self._instruments)
        self._call["steps"] = 1 << 62  # each frame has a limit of its own
        self._reference = Reference(private_model, reference.world)
        pointers = lay_out(module, private_model.profile)[1]
        self._set({"pointer_count": len(pointers)})
        self._tables = {
            "pointers": np.array(list(pointers.items()), instrumentation.Undo.dtype),
            "stack": np.zeros(SMALL_STACK, np.int32),
            "stack_shadows": allocate(instrumentation.ShadowValue, SMALL_STACK + 1),
            "memory_shadows": allocate(instrumentation.ShadowValue, instrumentation.SHADOW_ENTRIES),
            "undos": np.zeros(_UNDO_CAPACITY, instrumentation.Undo.dtype),
            "conditions": np.full(len(module.ops), -1, np.int32),
            "blocks": self.blocks,
            "mutations": np.zeros(len(module.ops) + 2 * STATE_WORDS, np.int32),
            "replacements": np.zeros(len(module.ops) + 2 * STATE_WORDS, np.int32),
            "doubles": constants_as_doubles(module),
        }
        for number, condition in enumerate(self.info.conditions):
            self._tables["conditions"][condition.instructions] = number
        rounding, signed_zero = _SNAPS[model.snap or DEFAULT_SNAP]
        sinf = isinstance(model, BuiltInModel) and model.trig == "sinf"
        self._arithmetic = {"rounding": rounding, "signed_zero": signed_zero, "sinf": sinf}
        self._set({"program": address_of(code_table(module)), "condition_count": len(self.info.conditions)})
        start, end = 0, data_end(module)  # a translation's variables and tables
        if isinstance(model, ModuleModel):
            self._set({"undo_capacity": _UNDO_CAPACITY})
            end = module.memory_size - ENTRY_FRAME
            start = max(end - _RESET_STACK_BYTES, 0)
        self._set({"scratch_start": start})
        image = memory_image(module, private_model.profile, private_model.cvars)
        self._tables["scratch"] = image[start:end].copy()
        self._was_mutated = False
        self._set(self.info.addresses)
        self._point_at(self._tables)

    def _set(self, fields: Mapping[str, int]) -> None:
        for name, value in fields.items():
            self._instruments[name] = value

    def _point_at(self, arrays: dict[str, Array]) -> None:
        self._set({name: address_of(each) for name, each in arrays.items()})

    def _patches(self, mutation: Mutation) -> Array:
        """Rows of an entry of the tables, its flags, its replacement, and room for what they were."""
        at, flags, value, _, held, _ = mutation
        if held and held.throughout:
            first = len(self.blocks) + np.asarray(held.words)
            at = np.concatenate([first, first + STATE_WORDS])
            flags = np.repeat([held.never_set, held.never_cleared], len(first))
        patches = np.zeros((len(at), instrumentation.Patch.dtype.itemsize // 4), np.int32)
        patches[:, 0] = at
        patches[:, 1] = flags
        patches[:, 2] = np.float32(value).view(np.int32) if isinstance(value, float) else value
        return patches

    def _mutate(self, mutations: Sequence[Mutation]) -> None:
        self._tables["mutations"][:] = 0
        self._set(self._arithmetic)
        for mutation in mutations:
            at, flags, values = self._patches(mutation).T[:3]
            self._tables["mutations"][at] |= flags
            replaced = flags & instrumentation.WITH_REPLACEMENT != 0
            self._tables["replacements"][at[replaced]] = values[replaced]
            self._set(mutation.fields)

    def _trial_tables(self, count: int, trials: Trials | None, limit: int) -> dict[str, Array]:
        table = np.zeros(count, instrumentation.Trial.dtype)
        table["limit"] = trials.limits if trials else limit
        patches = [self._patches(each) for each in (trials.mutations if trials else ())]
        if trials:
            edges = np.cumsum([0, *map(len, patches)])
            table["first"] = edges[:-1].repeat(trials.counts)
            table["end"] = edges[1:].repeat(trials.counts)
        return {"trials": table, "patches": np.vstack([*patches, self._patches(Mutation())])}

    def play(
        self,
        cases: Array,
        mutations: Sequence[Mutation] = (),
        targets: Array | None = None,
        steps: int = 0,
        *,
        trials: Trials | None = None,
        observe: bool = True,
        visits: bool = False,
    ) -> Observations:
        """Play frames.

        `targets` has, for each case, the condition whose margin is wanted. `steps` is how many steps to log.
        Unless `observe`, it is faster, and conditions, `first_frames` and steps of motion are not recorded.
        With `visits`, each frame has its own row of them.
        """
        count = len(cases)
        owners = [(each, slice(None)) for each in mutations]  # each mutation, with the frames that have it
        if trials:
            edges = np.cumsum([0, *trials.counts]).tolist()
            owners += zip(trials.mutations, map(slice, edges, edges[1:]), strict=True)
        inputs = self._trial_tables(
            count, trials, _INSTRUCTIONS_WHEN_MUTATED if owners else _INSTRUCTIONS_A_FRAME
        )
        inputs["targets"] = np.full(count, -1, np.int32) if targets is None else targets.astype(np.int32)
        shadowed = observe or any(each.needs_shadows for each, _ in owners)
        conditions = len(self.info.conditions) if shadowed else 0
        outputs = {
            "played": np.zeros(count, bool),
            "outcomes": np.zeros((count, conditions), np.uint8),
            "first_frames": np.full(len(self.blocks) if shadowed else 0, -1, np.int32),
            "nearest": no_nearest_frames(conditions),
            "margins": np.full(count, np.inf),
            "steps": np.zeros(steps, instrumentation.LoggedStep.dtype),
            "lengths": np.zeros(count, np.int32),
            "visits": np.zeros((count if visits else 1, self.block_count), bool),
        }
        self._mutate(mutations)
        self._set({"scratch_bytes": len(self._tables["scratch"]) if owners or self._was_mutated else 0})
        self._was_mutated = bool(owners) or (self._was_mutated and not count)
        self._set({"frame": 0, "step_count": 0, "step_capacity": steps, "shadowed": shadowed})
        self._set({"visit_stride": self.block_count if visits else 0})
        self._point_at(inputs | outputs)
        starts = cases.copy()
        for mutation, frames in owners:
            if mutation.start:
                starts[frames, mutation.start[0]] = mutation.start[1]
        results = self._reference.frames(starts)
        for mutation, frames in owners:
            if mutation.held and not mutation.held.throughout:
                _hold(mutation.held, cases[frames], results[frames])
        outputs["steps"] = outputs["steps"][: self._instruments["step_count"][0]]
        self.work += int(outputs["lengths"].sum())
        return Observations(results, **outputs)

    def steps(self, case: Array, mutations: Sequence[Mutation] = (), motion: bool = False) -> Array:
        """The `LoggedStep`s of one frame: its queries and stores, and with `motion` the changes of that."""
        for room in _LOGGED_STEPS:
            steps = self.play(case[None], mutations, steps=room, observe=motion).steps
            if len(steps) < room:
                break
        return steps


def _hold(held: HeldBits, cases: Array, results: Array) -> None:
    """Take back, in place, what the frames did to the bits."""
    words = list(held.words)
    old = cases[:, words] if held.start is None else held.start
    results[:, words] = (results[:, words] & (old | ~held.never_set)) | (old & held.never_cleared)
