"""One game's memory and its way into the kernels. It makes calls, and knows nothing of clocks or clients."""

import ctypes
import weakref
from typing import Any, cast

import numpy as np

from verimove.arithmetic import turns
from verimove.errors import BadInput, cause_of
from verimove.game import calls as kernels
from verimove.game import code, records, texts, traps
from verimove.game.access import SPARE
from verimove.game.batch import Batch, one_call
from verimove.game.desk import Desk
from verimove.game.disk import Disk
from verimove.game.level import level_of
from verimove.game.pages import Block, Pages
from verimove.game.records import MAX_CLIENTS, MAX_CVARS, MESSAGES, Annex, Busy, Message, Refusal
from verimove.lowlevel.structs import Array, allocate
from verimove.maps import World
from verimove.maps.collision.memory import Memory
from verimove.maps.world import Scratch
from verimove.qvm import jit
from verimove.qvm.instance import Engine, fault_of
from verimove.qvm.machine import Kind
from verimove.qvm.module import STACK_BYTES, Module

_SERVER: Any = np.ctypeslib.as_ctypes_type(cast(Any, records.Server.dtype))
_BUSY: Any = np.ctypeslib.as_ctypes_type(cast(Any, Busy.dtype))
_DESK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_DEEPEST = 3  # of calls within calls, each of which may take its share of the host's stack
_REFUSALS = {
    Refusal.ENTITY: "an entity's number is out of range",
    Refusal.CLIENT: "a client's number is out of range",
    Refusal.MODEL: "the map has no such brush model",
    Refusal.CONFIG_STRING: "a config string's number is out of range",
    Refusal.TOO_LONG: f"a cvar's value is past the limit of {records.VALUE_BYTES - 1:,} characters",
    Refusal.CVARS: f"there are more cvars than the limit of {MAX_CVARS:,}",
    Refusal.AREA: "an area is out of range, or a portal was closed that was not open",
    Refusal.CAPSULE: "a query met an entity with SVF_CAPSULE, which ends a game on ioquake3 too",
}


class Ended(BadInput):
    """A game cannot go on. It can still be read, and restored."""


class Server:
    """`s` is the kernels' `Server`, `busy` their `Busy`, and `annex` all of the `Annex`."""

    def __init__(self, module: Module, world: World, engine: Engine, disk: Disk, steps: int) -> None:
        self.module, self.world, self.engine = module, world, engine
        self.ended: str | None = None
        self._depth = 0
        self.block = Block(code.first_pages(module))
        self.memory, self._annex_at = self.block.memory[: module.memory_size], module.memory_size + SPARE
        annex = self.block.memory[self._annex_at : self._annex_at + Annex.dtype.itemsize]
        self.annex: Any = annex.view(Annex.dtype)[0]
        self.busy: Any = _BUSY.from_buffer(annex)
        self.messages, self.registered = allocate(Message, MESSAGES), np.zeros((MAX_CVARS, 2), np.int32)
        self.header, self._scratch = allocate(records.Server, 1), Scratch(world)
        self._memories = allocate(Memory, MAX_CLIENTS + 1)
        self._companies = allocate(records.Company, MAX_CLIENTS + 1)
        self._handles, self._integers = dict[str, int](), self.annex["cvars"]["integer"]
        self.desk = Desk(weakref.proxy(self), disk)
        self._callback = _DESK(self.desk.serve)

        self._tracked, self._has_run = isinstance(engine, jit.Engine), False
        self.s: Any = _SERVER.from_buffer(self.header)
        self._point_kernels(annex)
        self.s.budget = steps

    def _point_kernels(self, annex: Array) -> None:
        s, machine = self.s, self.s.host.machine
        machine.memory, machine.mask = self.memory.ctypes.data, len(self.memory) - 1
        machine.host, s.desk = traps.system_call.address, ctypes.cast(self._callback, ctypes.c_void_p).value
        s.host.tracer, s.host.turns = self._scratch.tracer.ctypes.data, turns("double").ctypes.data
        s.annex, s.level = annex.ctypes.data, level_of(self.world).ctypes.data
        s.memories, s.companies = self._memories.ctypes.data, self._companies.ctypes.data
        s.messages, s.registered = self.messages.ctypes.data, self.registered.ctypes.data
        s.run, s.program = self.engine.prepare(0)
        s.moves = 1  # so that no company is taken to be up to date

    def integer(self, name: str) -> int:
        """Of a cvar, or 0. It keeps its handle until a restore."""
        if name not in self._handles:
            for handle, known in enumerate(self.annex["cvars"]["name"][: self.busy.cvar_count]):
                if texts.decoded(known.tobytes()).lower() == name:
                    self._handles[name] = handle
                    break
            else:
                return 0
        return int(self._integers[self._handles[name]])

    def _mark_the_rest(self) -> None:
        """The stack and `Busy`; and all that the module may have written, if its engine does not say."""
        start = len(self.memory) - STACK_BYTES if self._tracked or not self._has_run else 0
        self.block.mark(start, self._annex_at + Busy.dtype.itemsize - start)

    def save(self) -> Pages:
        self._mark_the_rest()
        pages = self.block.save()
        self._has_run = False
        return pages

    def restore(self, pages: Pages) -> None:
        self.ended = "it was interrupted while it was being restored"
        self._mark_the_rest()
        self.block.restore(pages)
        self.s.moves += 1
        self._handles.clear()
        self.ended, self.s.host.machine.fault, self._has_run = None, Kind.NONE, False

    def _reload(self) -> None:
        self._mark_the_rest()
        self.block.restore_front(code.first_pages(self.module), len(self.memory))
        self.desk.disk.handles.clear()

    def call_all(self, batch: Batch, heeds_console: bool = False) -> bool:
        """With `heeds_console` it stops after a frame if the console has something, and returns True."""
        if self.ended:
            raise Ended(self.ended)
        b, self._depth = batch.b, 0
        b.heeds_console = heeds_console
        for end in (*batch.inits, b.count):
            while True:
                self._has_run = True
                stopped = kernels.call_some.call(self.header, batch.header, end)
                if self.s.host.machine.fault:
                    raise self._end()
                if stopped:
                    return True
                if b.done == end:
                    break
            if end < b.count and self.busy.entity_size:  # or else it has never been started
                self._reload()
        return False

    def call_within(self, number: int, argument: int) -> None:
        """From inside a system call. Every call starts at the top of the stack, so that is put aside."""
        if self._depth == _DEEPEST:
            raise BadInput("it drops clients from inside the dropping of others, too deeply")
        stack, s = self.memory[-STACK_BYTES:], self.s
        machine = s.host.machine
        kept, budget, traps_before, floor = stack.copy(), s.budget, s.traps, machine.stack_floor
        s.budget = max(machine.steps - STACK_BYTES, 0)
        batch = Batch(one_call(number, argument))
        self._depth += 1
        kernels.call_some.call(self.header, batch.header, 1)
        self._depth -= 1
        stack[:], s.budget, s.traps, machine.stack_floor = kept, budget, traps_before + s.traps, floor

    def _end(self) -> BaseException:
        machine, problem = self.s.host.machine, self.desk.take_problem()
        where = f"{self.module.source}: the game ended at {self.busy.time} ms"
        if machine.fault != Kind.REFUSED:
            cause = cause_of(fault_of(self.module, self.header["host"]["machine"]), self.module.source)
        elif machine.detail != Refusal.PYTHON:
            cause = f"instruction {machine.instruction}: {_REFUSALS[Refusal(machine.detail)]}"
        elif isinstance(problem, BadInput):
            cause = str(problem)
        else:
            self.ended = f"{where}: it was interrupted in the middle of a call"
            return problem or KeyboardInterrupt()
        self.ended = f"{where}: {cause}"
        return Ended(self.ended)
