"""What a probe saw: calls, with the stores and calls inside them. They are read from its log on demand."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm.probe.observer import ARGUMENT, CALL, RETURN, STORE, UNKNOWN_STORE

_MOST_ARGUMENTS = 62  # ARG's offset is one byte


class Store(NamedTuple):
    """A store of `size` bytes to `address`, made by `instruction`.

    `value` is what a load of that size would give, or None for a copy of bytes that nobody supplied.
    """

    instruction: int
    address: int
    size: int
    value: int | None


class Call:
    """One call of `target` that a probe saw.

    `instruction` is the CALL, or -1 for a call from outside. `depth` is 0 for the run itself, 1 for the calls
    that it made, and so on. In a watch's `exit`, `before` is what its `enter` returned.
    """

    def __init__(self, events: Array, stack_floor: int, before: Any = None) -> None:
        """`events` is its part of the probe's log. Addresses from `stack_floor` up are on the stack."""
        self._events = events
        self._stack_floor = stack_floor
        self.before = before
        _, _, self.depth, self.instruction, self._pointer, self.target = events[0].item()

    __copy__ = copy.deepcopy

    def __repr__(self) -> str:
        return f"<Call of {self.target} at {self.instruction}: {self.arguments} -> {self.result}>"

    @cached_property
    def arguments(self) -> tuple[int, ...]:
        """The signed words that ARG stored since the caller's last call."""
        following = self._events[1 : 1 + _MOST_ARGUMENTS]
        count = [*(following["kind"] == ARGUMENT).tolist(), False].index(False)
        return tuple(following["value"][:count].tolist())

    @property
    def result(self) -> int | None:
        """The signed result. None while it runs, for a slice that stopped, or if a recorded call had none."""
        kind, size, level, _, _, value = self._events[-1].item()
        return int(value) if kind == RETURN and level == self.depth and size else None

    @cached_property
    def stores(self) -> list[Store]:
        """Its stores in order, with those of the calls inside. A block is a row of words; ARG is left out."""
        return _stores(self._events)

    @cached_property
    def lasting_stores(self) -> list[Store]:
        """The stores, less those to its own frame and to the frames of the calls inside."""
        address = self._events["address"]
        return _stores(self._events[(address < self._stack_floor) | (address >= self._pointer)])

    @cached_property
    def calls(self) -> list["Call"]:
        """The calls that it made itself, in order, whether followed or recorded."""
        events = self._events
        inside = events["level"] == self.depth + 1
        kinds = events["kind"]
        starts, ends = (np.flatnonzero(inside & (kinds == kind)).tolist() for kind in (CALL, RETURN))
        return [Call(events[a : b + 1], self._stack_floor) for a, b in zip(starts, ends, strict=False)]

    @cached_property
    def all_calls(self) -> list["Call"]:
        """The calls at every depth, in the order in which they began."""
        found = []
        waiting = self.calls[::-1]
        while waiting:
            call = waiting.pop()
            found.append(call)
            waiting += call.calls[::-1]
        return found


class Run(Call):
    """The run of a whole function or of a slice, as `Probe.call` and `Probe.slice` return it.

    `steps` is how many instructions ran. `LOCAL k` in it was the address `frame` + k.
    """

    def __init__(
        self, events: Array, stack_floor: int, frame: int, steps: int, executed: Array, data_read: Array
    ) -> None:
        super().__init__(events, stack_floor)
        self.frame = frame
        self.steps = steps
        self._executed = executed.view(bool)
        self._data_read = data_read.view(bool)

    @cached_property
    def instructions(self) -> list[int]:
        """The instructions that ran, once each, in rising order."""
        return list(np.flatnonzero(self._executed).tolist())

    @cached_property
    def data_read(self) -> list[int]:
        """The addresses of the bytes of data and literals that it read as the module's file has them."""
        return list(np.flatnonzero(self._data_read).tolist())


def _stores(events: Array) -> list[Store]:
    return [
        Store(instruction, address, size, value if kind == STORE else None)
        for kind, size, _, instruction, address, value in events[events["kind"] <= UNKNOWN_STORE].tolist()
    ]
