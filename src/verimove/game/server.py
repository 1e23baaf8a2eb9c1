"""One game's memory and its way into the kernels. It makes calls, and knows nothing of clocks or clients."""

import ctypes
import weakref
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import turns
from verimove.errors import BadInput, cause_of
from verimove.game import calls as kernels
from verimove.game import code, cvars, records, texts, traps
from verimove.game.access import SPARE
from verimove.game.batch import Batch
from verimove.game.desk import Desk, Operator
from verimove.game.disk import Disk
from verimove.game.level import level_of
from verimove.game.pages import Block, Pages
from verimove.game.records import MAX_CLIENTS, MAX_CVARS, MESSAGES, Annex, Busy, Message, NewRule, Refusal
from verimove.lowlevel.structs import allocate, as_ctype
from verimove.maps import Scratch, World
from verimove.maps.collision import Memory
from verimove.qvm import STACK_BYTES, Engine, Kind, Module, fault_of, jit

_SERVER = as_ctype(records.Server.dtype)
_BUSY = as_ctype(Busy.dtype)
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
    Refusal.CVAR_HANDLE: "a cvar's handle is out of range",
    Refusal.CVAR_COPY: "the cvar {cvar} is longer than the 255 characters that a module's copy holds",
}


class Ended(BadInput):
    """A game cannot go on. It can still be read, and restored."""


class CvarState(NamedTuple):
    """All that the server knows of a cvar. `latched` is None unless a value waits."""

    name: str
    value: str
    number: float
    flags: int
    reset: str
    latched: str | None


class Server:
    """`s` is the kernels' `Server`, `busy` their `Busy`, and `annex` all of the `Annex`."""

    def __init__(
        self, operator: Operator, module: Module, world: World, engine: Engine, disk: Disk, steps: int
    ) -> None:
        self.module = module
        self.world = world
        self.engine = engine
        self.ended: str | None = None
        self.depth = 0  # of the calls that are under way
        self.block = Block(code.first_pages(module))
        self.memory = self.block.memory[: module.memory_size]
        self._annex_at = module.memory_size + SPARE
        annex = self.block.memory[self._annex_at : self._annex_at + Annex.dtype.itemsize]
        self.annex: Any = annex.view(Annex.dtype)[0]
        self.busy: Any = _BUSY.from_buffer(annex)
        self.messages = allocate(Message, MESSAGES)
        self.registered = np.zeros((MAX_CVARS, 2), np.int32)
        self.header = allocate(records.Server, 1)
        self._scratch = Scratch(world)
        self._memories = allocate(Memory, MAX_CLIENTS + 1)
        self._companies = allocate(records.Company, MAX_CLIENTS + 1)
        self._handles = dict[str, int]()
        self._integers, self._numbers = self.annex["cvars"]["integer"], self.annex["cvars"]["number"]
        self.desk = Desk(weakref.proxy(self), weakref.proxy(operator), disk)
        self._callback = _DESK(self.desk.serve)

        self._tracked = isinstance(engine, jit.Engine)
        self._has_run = False
        self.s: Any = _SERVER.from_buffer(self.header)
        self._point_kernels(annex)
        self.s.budget = steps
        self.busy.slots = MAX_CLIENTS

    def _point_kernels(self, annex: Array) -> None:
        s = self.s
        machine = self.s.host.machine
        machine.memory, machine.mask = self.memory.ctypes.data, len(self.memory) - 1
        machine.host, s.desk = traps.system_call.address, ctypes.cast(self._callback, ctypes.c_void_p).value
        self._turns = turns("double")
        s.host.tracer = self._scratch.tracer.ctypes.data
        s.host.turns = self._turns.ctypes.data
        s.annex, s.level = annex.ctypes.data, level_of(self.world).ctypes.data
        s.memories = self._memories.ctypes.data
        s.companies = self._companies.ctypes.data
        s.messages = self.messages.ctypes.data
        s.registered = self.registered.ctypes.data
        s.run, s.program = self.engine.prepare(0)
        s.moves = 1  # so that no company is taken to be up to date

    def _handle(self, name: str) -> int:
        """Of a cvar, or -1. It keeps its handle until a restore."""
        if name not in self._handles:
            if (handle := cvars.handle_of.call(self.header, _c_string(name))) < 0:
                return handle
            self._handles[name] = handle
        return self._handles[name]

    def integer(self, name: str, default: int = 0) -> int:
        """A cvar as a whole number."""
        return default if (handle := self._handle(name)) < 0 else int(self._integers.item(handle))

    def number(self, name: str, default: float = 0) -> float:
        """A cvar as a float."""
        return default if (handle := self._handle(name)) < 0 else float(self._numbers.item(handle))

    def cvar(self, name: str) -> CvarState | None:
        """None if there is no such cvar."""
        return None if (handle := self._handle(name.lower())) < 0 else self._cvar_at(handle)

    def _cvar_at(self, handle: int) -> CvarState:
        cvar = self.annex["cvars"][handle]
        strings = self.annex["cvar_strings"][handle]
        rows = cvar["name"], cvar["value"], strings["reset"], strings["latched"]
        name, value, reset, latched = (texts.decoded(row.tobytes()) for row in rows)
        flags = int(cvar["flags"])
        reset = reset if flags & records.CVAR_OWN_RESET else value
        pending = flags & records.CVAR_PENDING
        return CvarState(name, value, float(cvar["number"]), flags, reset, latched if pending else None)

    def say(self, kind: str, text: str, client: int = -1) -> None:
        """Add to the game's messages."""
        traps.say.call(self.header, records.MESSAGE_KINDS.index(kind), client, _c_string(text))

    def charge(self, steps: int) -> None:
        """Count the host's own work against the budgets."""
        self.s.spent += steps
        self.s.host.machine.steps -= steps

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
        self.ended = None
        self.s.host.machine.fault = Kind.NONE
        self._has_run = False

    def _prepare_init(self, restart: bool) -> None:
        if self.busy.entity_size:  # or else it has never been started
            self._mark_the_rest()
            self.block.restore_front(code.first_pages(self.module), len(self.memory))
            self.desk.disk.handles.clear()
            if not restart:
                self._clear_level()
        self.busy.slots = min(max(self.integer("sv_maxclients", MAX_CLIENTS), 0), MAX_CLIENTS)

    def _clear_level(self) -> None:
        """As loading a map does, and a restart does not: no links, open portals or config strings."""
        busy = self.annex["busy"]
        config = self.annex["config"].reshape(-1, records.CONFIG_BYTES)
        busy["counts"] = 0
        busy["sector"] = 0
        busy["flooded"] = False
        busy["modified_flags"] = records.CVAR_SERVERINFO | records.CVAR_SYSTEMINFO
        for table in (self.annex["portals"], *(config[row, :1] for row in np.flatnonzero(config[:, 0]))):
            self.block.mark(table.ctypes.data - self.memory.ctypes.data, table.nbytes)
            table[:] = 0
        self.s.moves += 1
        self.s.new_rules |= NewRule.MAP_LOAD

    def call_all(self, batch: Batch) -> bool:
        """Returns True if a planned batch stopped early, for a new plan."""
        if self.ended:
            raise Ended(self.ended)
        b = batch.b
        for end in (*batch.inits, b.count):
            while True:
                try:
                    self._has_run = True
                    self.depth = 1
                    stopped = kernels.call_some.call(self.header, batch.header, end)
                finally:
                    self.depth = 0
                if self.s.host.machine.fault:
                    raise self._end()
                if stopped:
                    return True
                if b.done == end:
                    break
            if end < b.count:
                self._prepare_init(bool(batch.calls["arguments"][end, 2]))
        return False

    def call_within(self, batch: Batch) -> None:
        """One call from inside a system call. Each starts at the top of the stack, so that is put aside."""
        stack = self.memory[-self.module.stack_bytes :]
        s = self.s
        machine = s.host.machine
        if machine.fault:
            return
        if self.depth > _DEEPEST:
            raise BadInput("its console commands and dropped clients call it from inside itself, too deeply")
        kept = stack.copy()
        before = (s.budget, s.starting, machine.stack_floor)
        s.budget = max(machine.steps - STACK_BYTES, 0)
        traps_before = s.traps
        self.depth += 1
        kernels.call_some.call(self.header, batch.header, 1)
        self.depth -= 1
        stack[:] = kept
        (s.budget, s.starting, machine.stack_floor) = before
        s.traps += traps_before

    def end(self, cause: str) -> Ended:
        """Stop the game, and return the error that says so."""
        self.ended = f"{self.module.source}: the game ended at {self.busy.time} ms: {cause}"
        return Ended(self.ended)

    def _end(self) -> BaseException:
        machine = self.s.host.machine
        problem = self.desk.take_problem()
        if machine.fault != Kind.REFUSED:
            cause = cause_of(fault_of(self.module, self.header["host"]["machine"]), self.module.source)
        elif machine.detail != Refusal.PYTHON:
            name = self._cvar_at(self.s.result).name if machine.detail == Refusal.CVAR_COPY else ""
            cause = f"instruction {machine.instruction}: {_REFUSALS[machine.detail].format(cvar=name)}"
        elif isinstance(problem, BadInput):
            cause = str(problem)
        else:
            self.end("it was interrupted in the middle of a call")
            return problem or KeyboardInterrupt()
        return self.end(cause)


def _c_string(text: str) -> Array:
    return np.frombuffer(bytearray(text.encode("latin-1", "replace") + b"\0"), np.uint8)
