"""Playing frames through the reference's bytecode, as it is or with mutations, and seeing what it does."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEFAULT_SNAP
from verimove.game import TRACE
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.movement import BuiltInModel
from verimove.qvm.interpreter import SMALL_STACK, code_table
from verimove.verify.port.bytecode import instrumentation
from verimove.verify.port.bytecode.debug_info import constants_as_doubles, debug_info_of
from verimove.verify.port.bytecode.instrumentation import MOTION, NO_SNAP, TIES_AWAY, TIES_TO_EVEN
from verimove.verify.port.reference import Reference
from verimove.verify.port.rows import trace_text, vector_text

_INSTRUCTIONS_A_FRAME = 200_000_000
_INSTRUCTIONS_WHEN_MUTATED = 5_000_000  # a forced branch can make a loop endless
_UNDO_CAPACITY = 1 << 18
_MOST_LOGGED_STEPS = 4000
# For each `snap` of a model: the rounding, and whether it keeps -0.
_SNAPS = {
    "even": (TIES_TO_EVEN, False),
    "rint": (TIES_TO_EVEN, True),
    "away": (TIES_AWAY, True),
    "none": (NO_SNAP, True),
}


class Mutation(NamedTuple):
    """A change to what the reference computes."""

    instructions: Sequence[int] | Array = ()
    flags: int = 0  # for those instructions, such as IN_DOUBLES
    value: float = 0  # what they push under REPLACE_VALUE
    fields: Mapping[str, int] = {}  # of `Instruments`, for the arithmetic of system calls


class Observations(NamedTuple):
    """What was seen while some frames were played. `Instruments` describes the arrays."""

    results: Array
    played: Array  # for each frame: false if the module faulted
    outcomes: Array  # (frames, conditions)
    first_frames: Array
    nearest: Array
    margins: Array
    steps: Array


def no_nearest_frames(conditions: int) -> Array:
    """Make a `NearestFrame` for each side of each condition, which any frame will beat."""
    nearest = np.zeros(instrumentation.SIDES * conditions, instrumentation.NearestFrame.dtype)
    nearest["margin"] = np.inf
    return nearest


class InstrumentedReference:
    """The reference's movement, run by the instrumented interpreter. `info` names its parts."""

    def __init__(self, reference: Reference) -> None:
        model = reference.model
        self.info = debug_info_of(model)
        module = self.info.model.module
        self._instruments = allocate(instrumentation.Instruments, 1)
        private_model = copy.copy(self.info.model)  # a copy has its own record of how to run the module
        self._call = private_model._call
        self._call["run"] = instrumentation.run.address
        self._call["program"] = address_of(self._instruments)
        self._reference = Reference(private_model, reference.world)
        self._tables = {
            "stack": np.zeros(SMALL_STACK, np.int32),
            "stack_shadows": allocate(instrumentation.ShadowValue, SMALL_STACK + 1),
            "memory_shadows": allocate(instrumentation.ShadowValue, instrumentation.SHADOW_ENTRIES),
            "undos": np.zeros(_UNDO_CAPACITY, instrumentation.Undo.dtype),
            "conditions": np.full(len(module.ops), -1, np.int32),
            "mutations": np.zeros(len(module.ops), np.uint8),
            "replacements": np.zeros(len(module.ops), np.int32),
            "doubles": constants_as_doubles(module),
        }
        for number, condition in enumerate(self.info.conditions):
            self._tables["conditions"][condition.instructions] = number
        rounding, signed_zero = _SNAPS[model.snap or DEFAULT_SNAP]
        sinf = isinstance(model, BuiltInModel) and model.trig == "sinf"
        self._arithmetic = {"rounding": rounding, "signed_zero": signed_zero, "sinf": sinf}
        self._set({"program": address_of(code_table(module)), "condition_count": len(self.info.conditions)})
        self._set({"undo_capacity": 0 if isinstance(model, BuiltInModel) else _UNDO_CAPACITY})
        self._set(self.info.addresses)
        self._point_at(self._tables)

    def _set(self, fields: Mapping[str, int]) -> None:
        for name, value in fields.items():
            self._instruments[name] = value

    def _point_at(self, arrays: dict[str, Array]) -> None:
        self._set({name: address_of(each) for name, each in arrays.items()})

    def _mutate(self, mutations: Sequence[Mutation]) -> None:
        self._call["steps"] = _INSTRUCTIONS_WHEN_MUTATED if mutations else _INSTRUCTIONS_A_FRAME
        self._tables["mutations"][:] = 0
        self._set(self._arithmetic)
        for instructions, flags, value, fields in mutations:
            at = np.asarray(instructions, np.intp)
            self._tables["mutations"][at] |= flags
            if flags & instrumentation.REPLACE_VALUE:
                word = np.float32(value).view(np.int32) if isinstance(value, float) else value
                self._tables["replacements"][at] = word
            self._set(fields)

    def play(
        self, cases: Array, mutations: Sequence[Mutation] = (), targets: Array | None = None, steps: int = 0
    ) -> Observations:
        """Play frames.

        `targets` has, for each case, the condition whose margin is wanted. `steps` is how many steps to log.
        """
        count = len(cases)
        conditions = len(self.info.conditions)
        inputs = {"targets": np.full(count, -1, np.int32) if targets is None else targets.astype(np.int32)}
        outputs = {
            "played": np.zeros(count, bool),
            "outcomes": np.zeros((count, conditions), np.uint8),
            "first_frames": np.full(len(self._tables["conditions"]), -1, np.int32),
            "nearest": no_nearest_frames(conditions),
            "margins": np.full(count, np.inf),
            "steps": np.zeros(steps, instrumentation.LoggedStep.dtype),
        }
        self._mutate(mutations)
        self._set({"frame": 0, "step_count": 0, "step_capacity": steps})
        self._point_at(inputs | outputs)
        results = self._reference.frames(cases)
        outputs["steps"] = outputs["steps"][: self._instruments["step_count"][0]]
        return Observations(results, **outputs)

    def describe_steps(self, case: Array) -> Iterator[str]:
        """Say what the reference does in one frame: its queries, and each change of the motion."""
        steps = self.play(case[None], steps=_MOST_LOGGED_STEPS).steps
        notes = self.info.notes
        functions = [notes[at].function if at in notes else "?" for at in steps["instruction"].tolist()]
        state = self._reference.layout.view(case)
        motion = {name: vector_text(state[name]) for name in ("origin", "velocity")}
        for at, (step, function) in enumerate(zip(steps, functions, strict=True)):
            # Of a function's successive changes, such as those of a vector's lanes, only the last is told.
            goes_on = functions[at + 1 : at + 2] == [function] and steps[at + 1]["call"] == MOTION
            if step["call"] == TRACE:
                parts = (step[name] for name in ("first", "second", "fraction", "normal", "result"))
                yield f"{function}: {trace_text(*parts)}"
            elif step["call"] != MOTION:
                yield f"{function}: contents at {vector_text(step['first'])}: {step['result']}"
            elif function and not goes_on:
                now = {"origin": vector_text(step["first"]), "velocity": vector_text(step["second"])}
                for name, text in now.items():
                    if text != motion[name]:
                        yield f"{function}: {name} becomes {text}"
                motion = now
