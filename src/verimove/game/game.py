"""A game as its users see it: the clock, the clients and the console, over a `Server`."""

import copy
import operator
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.game import batch, code, records, texts
from verimove.game.batch import CALL, Batch, one_call
from verimove.game.calls import plan
from verimove.game.disk import Disk, blank_model
from verimove.game.files import Shelf
from verimove.game.level import level_of
from verimove.game.readings import Readings
from verimove.game.server import Ended, Server
from verimove.game.snapshot import Clock, Origin, Snapshot
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.structs import Array
from verimove.maps import World
from verimove.qvm import sources
from verimove.qvm.instance import Engine, EngineName
from verimove.qvm.module import Module

STEPS = 1_000_000_000
# Values and flags, as a dedicated server has them before it starts a module.
CVARS = {
    "sv_cheats": ("1", 72),
    "dedicated": ("1", 16),
    "sv_maxclients": ("8", 36),
    "mapname": ("", 68),
    "sv_fps": ("20", 256),
    "bot_enable": ("0", 0),
    "dmflags": ("0", 4),
    "fraglimit": ("20", 4),
    "timelimit": ("0", 4),
    "g_gametype": ("0", 36),
}
USERINFO = {
    "ip": "localhost",
    "rate": 25000,
    "snaps": 20,
    "handicap": 100,
    "model": "sarge",
    "headmodel": "sarge",
}
_SETTLING_MSEC = 100
_LONGEST_LEAP = 60_000  # of the clock in one step, in ms
_STEPS_AT_ONCE = 4096
_IDLE_MSEC = 8


class Game(Readings):
    """docs/game.md has the keywords. One thread may use a game at a time."""

    def __init__(
        self,
        module: StrPath | bytes | Module,
        world: World,
        *,
        cvars: Mapping[str, object] | None = None,
        seed: int = 0,
        files: StrPath | Sequence[StrPath] | None = None,
        stand_in: bool | bytes = False,
        record: bool = False,
        engine: EngineName | Engine = "jit",
        steps: int = STEPS,
        start: bool = True,
        cvar_flags: Mapping[str, int] | None = None,
    ) -> None:
        if not isinstance(world, World) or world.solids:
            raise BadInput("a game needs a world from vm.maps, with no solids added: it places its own")
        if not -(1 << 31) <= operator.index(seed) < 1 << 31 or not 0 < operator.index(steps) < 1 << 62:
            raise BadInput(f"the seed must fit in 32 bits, and steps be positive; not {seed} and {steps}")
        self.module = module if isinstance(module, Module) else sources.load(module)
        self.world, self.seed, self.engine = world, seed, engine
        self.files = None if files is None else [files] if isinstance(files, str | Path) else list(files)
        self.stand_in = stand_in if isinstance(stand_in, bytes) else blank_model() * bool(stand_in)
        self.first_cvars = _first_cvars(world, cvars or {}, cvar_flags or {}, start)
        self._origin = Origin(
            self.module.source, self.module.sha256, world.name, world.sha256, self.module.memory_size
        )
        disk = Disk(None if self.files is None else Shelf(self.files), self.stand_in)
        ready = code.engine_of(self.module, engine) if isinstance(engine, str) else engine
        self._server, self._clock = Server(self.module, world, ready, disk, steps), Clock(0, 0)
        self._history: Any = None

        calls = np.zeros(len(self.first_cvars), CALL)
        calls["number"], calls["arguments"][:, 0] = (
            records.SET_CVAR,
            [flags for _, flags in self.first_cvars.values()],
        )
        self._call(
            Batch(
                calls,
                {row: f"{name} {value}" for row, (name, (value, _)) in enumerate(self.first_cvars.items())},
            )
        )
        self._history = () if record else None
        if start:
            self._one(records.INIT, 0, seed, 0)
            self._settle(4)
            self._resume()

    def __repr__(self) -> str:
        return f"<Game of {self.module.source} on {self.world.name} at {self.time} ms>"

    @property
    def time(self) -> int:
        return self._clock.time

    def _call(self, calls: Batch, heeds_console: bool = False) -> None:
        try:
            self._server.call_all(calls, heeds_console)
        finally:
            if self._history is not None:  # a chain, so that snapshots share it
                self._history = self._history, calls.calls[: calls.b.done].copy(), calls.lines

    def _one(
        self, number: int, *arguments: int, text: str | None = None, command: Array | None = None
    ) -> int:
        call = one_call(number, *arguments)
        if command is not None:
            call["command"] = command
        self._call(Batch(call, None if text is None else {0: text}))
        return int(self._server.s.result)

    @overload
    def call_all(self, calls: Array, texts: Mapping[int, str] | None = None) -> Array: ...
    @overload
    def call_all(
        self, calls: Array, texts: Mapping[int, str] | None = None, *, after: ArrayLike, clients: int
    ) -> tuple[Array, Array]: ...
    def call_all(
        self,
        calls: Array,
        texts: Mapping[int, str] | None = None,
        *,
        after: ArrayLike | None = None,
        clients: int = 0,
    ) -> Array | tuple[Array, Array]:
        """Make these calls and no others. Returns each one's count of system calls, and any states asked for."""
        if not 0 <= clients <= records.MAX_CLIENTS:
            raise BadInput(f"there are up to {records.MAX_CLIENTS} clients, not {clients}")
        made = Batch(batch.check(calls), texts)
        states = None if after is None else made.keep(np.ravel(after), range(clients))
        try:
            self._call(made)
        finally:
            self._catch_up(made)
        return made.traps if states is None else (made.traps, states)

    @property
    def history(self) -> tuple[Array, dict[int, str]]:
        """Every call so far, as `call_all` takes them."""
        if self._history is None:
            raise BadInput(
                "the game has no history: it needs record=True, and no snapshot from a game without"
            )
        pieces, link = [], self._history
        while link:
            link, *piece = link
            pieces.append(piece)
        lines, count = {}, 0
        for calls, own in reversed(pieces):
            lines |= {count + row: text for row, text in own.items() if row < len(calls)}
            count += len(calls)
        return np.concatenate([np.zeros(0, CALL), *(calls for calls, _ in reversed(pieces))]), lines

    # The clock

    @property
    def _frame_msec(self) -> int:
        return max(1000 // max(self._integer("sv_fps"), 1), 1)

    def _settle(self, frames: int) -> None:
        for _ in range(frames):
            self._one(records.FRAME, self.time)
            self._clock = Clock(self.time + _SETTLING_MSEC, 0)

    def _resume(self) -> None:
        self._clock = Clock(self.time, self.time + self._frame_msec)

    def _catch_up(self, made: Batch) -> None:
        clock, frame = self._clock, self._server.busy.time
        if frame >= clock.next_frame:
            clock = clock._replace(next_frame=frame + self._frame_msec)
        self._clock = clock._replace(time=max(clock.time, made.b.latest, frame))

    def play(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """Commands (C, F) in, and the states (C, F) after each step out."""
        numbers = self._playing(commands, clients)
        states = np.zeros(commands.shape[::-1], PlayerState.dtype)
        self._play(commands, numbers, states)
        return states.T

    def run(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """As `play`, but only the last states (C,) come out."""
        numbers = self._playing(commands, clients)
        self._play(commands, numbers, None)
        return self._states(numbers.astype(int))

    def _playing(self, commands: Array, clients: Sequence[int] | None) -> Array:
        if not isinstance(commands, np.ndarray) or commands.dtype != Command.dtype or commands.ndim != 2:
            raise TypeError("commands must be an array (clients, steps) of dtype vm.movement.COMMAND")
        numbers = self.clients if clients is None else [self._connected(client) for client in clients]
        if len(numbers) != len(commands):
            raise BadInput(f"there are commands for {len(commands)} clients, and the clients are {numbers}")
        return np.array(numbers, np.int32)

    def _play(self, commands: Array, clients: Array, states: Array | None) -> None:
        step, count = 0, len(clients)
        while count and step < commands.shape[1]:
            part, msec = commands[:, step : step + _STEPS_AT_ONCE], self._frame_msec
            times, restart = part["server_time"], self._clock.restart_at
            if (first := int(times[:, 0].max())) > self.time + _LONGEST_LEAP:
                raise BadInput(f"step {step} is at {first} ms, over a minute after the clock at {self.time}")
            if restart is not None:  # as far as the step at which it falls due
                part = part[:, : 1 + np.append(times.max(0) >= restart, True).argmax()]
            frames = min(max(int(times.max()) - self.time, 0), _LONGEST_LEAP) // msec + 2
            calls, ends = np.zeros(part.size + frames, CALL), np.empty(part.shape[1], np.int64)
            steps = plan.call(
                calls,
                len(calls),
                ends,
                part,
                *part.strides,
                len(ends),
                clients,
                count,
                self._clock.next_frame,
                msec,
            )
            made = Batch(calls[: ends[steps - 1]])
            if states is not None:
                made.keep(ends[:steps], clients, states[step:])
            try:
                self._call(made, heeds_console=True)
            finally:
                self._catch_up(made)
            step += min(int(ends[:steps].searchsorted(made.b.done)) + 1, steps)
            if self._serve_console() and states is not None:
                states[step - 1] = self._states(clients.astype(int))

    def wait(self, msec: int) -> None:
        """Let time pass, while each client holds its view and presses nothing."""
        if not 0 <= msec < (1 << 31) - self.time:
            raise BadInput(f"cannot wait for {msec} ms")
        end = self.time + msec
        while self.time < end:
            clients = self.clients
            if not clients:
                self._clock = self._clock._replace(time=min(self._clock.next_frame, end))
                if self.time == self._clock.next_frame:
                    self._one(records.FRAME, self.time)
                    self._clock = self._clock._replace(next_frame=self.time + self._frame_msec)
                    self._serve_console()
                continue
            times = np.arange(self.time, min(end, self.time + 1000), _IDLE_MSEC) + _IDLE_MSEC
            commands, last = np.zeros((len(clients), len(times)), Command.dtype), self._last_commands[clients]
            commands["server_time"] = np.minimum(times, end)
            commands["angles"], commands["weapon"] = last["angles"][:, None], last["weapon"][:, None]
            self.run(commands)

    @property
    def _last_commands(self) -> Array:
        return np.asarray(self._server.annex["busy"]["commands"])

    # Clients

    def _connected(self, client: int) -> int:
        if not (0 <= operator.index(client) < records.MAX_CLIENTS and self._server.busy.connected[client]):
            raise BadInput(f"client {client} is not connected; those that are: {self.clients}")
        return int(client)

    def connect(self, name: str = "Player", userinfo: Mapping[str, object] | None = None) -> int:
        client = next(
            (client for client in range(self._slots) if not self._server.busy.connected[client]), None
        )
        if client is None:
            raise BadInput(f"the game is full: sv_maxclients is {self._slots}")
        command = np.zeros((), Command.dtype)
        command["server_time"] = self.time
        if refusal := self._admit(
            client, texts.to_info({"name": name, **USERINFO, **(userinfo or {})}), command, True
        ):
            raise BadInput(f"{self.module.source}: it refuses the client: {refusal}")
        return client

    def _admit(self, client: int, userinfo: str, command: Array, first_time: bool) -> str | None:
        """Returns the module's reason if it refuses."""
        if reason := self._one(records.CONNECT, client, first_time, text=userinfo):
            return self._server.desk.text(reason) or "it gives no reason"
        self._one(records.BEGIN, client, command=command)
        return None

    def set_userinfo(self, client: int, values: Mapping[str, object]) -> None:
        text = texts.to_info({**self.userinfo(self._connected(client)), **values})
        self._one(records.USERINFO, client, text=text)

    def command(self, client: int, text: str) -> None:
        self._one(records.CLIENT_COMMAND, self._connected(client), text=text)

    def disconnect(self, client: int) -> None:
        self._one(records.DISCONNECT, self._connected(client))

    # The console

    def console(self, text: str) -> None:
        for line in texts.commands(text):
            if not self._execute(line):
                raise BadInput(f"neither the host nor the module knows the command {line!r}")

    def _execute(self, line: str) -> bool:
        name, *rest = texts.words(line) or [""]
        match name.lower():
            case "set" | "seta" | "sets" | "setu" if len(rest) > 1:
                self._one(records.SET_CVAR, text=f"{rest[0]} {' '.join(rest[1:])}")
            case "map_restart":
                delay = re.match(r"\d{1,4}", rest[0]) if rest else None
                if delay and int(delay[0]):
                    self._clock = self._clock._replace(restart_at=self.time + 1000 * int(delay[0]))
                else:
                    self.restart()
            case _:
                return bool(self._one(records.CONSOLE, text=line))
        return True

    def _serve_console(self) -> bool:
        """Carry out what the module has asked for. Returns whether there was anything."""
        server, due = self._server, self._clock.restart_at
        lines = server.desk.console + ("map_restart",) * (due is not None and self.time >= due)
        server.desk.console, server.s.wants_console = (), False
        for line in lines:
            self._execute(line)
        return bool(lines)

    def restart(self) -> None:
        """As `map_restart`: the module starts afresh, and the clients stay. It takes 400 ms of the clock."""
        self._one(records.SHUTDOWN, 1)
        self._one(records.INIT, self.time, self.seed, 1)
        self._settle(3)
        for client in self.clients:
            self._admit(client, self._userinfo_text(client), self._last_commands[client].copy(), False)
        self._settle(1)
        self._resume()

    # Snapshots

    def snapshot(self) -> Snapshot:
        server = self._server
        if server.ended:
            raise Ended(server.ended)
        desk, first = server.desk, code.first_pages(self.module)
        return Snapshot(
            self._origin, self._clock, desk.console, desk.disk.copy(), server.save(), first, self._history
        )

    def restore(self, snapshot: Snapshot) -> None:
        theirs, own, server = snapshot.origin, self._origin, self._server
        if (theirs.qvm_sha256, theirs.memory_size) != (own.qvm_sha256, own.memory_size):
            raise BadInput(
                f"the snapshot is of the module {theirs.module} ({theirs.qvm_sha256[:12]}), not of {own.module} ({own.qvm_sha256[:12]})"
            )
        if theirs.bsp_sha256 != own.bsp_sha256:
            raise BadInput(
                f"the snapshot is of the map {theirs.map} ({theirs.bsp_sha256[:12]}), not of {own.map} ({own.bsp_sha256[:12]})"
            )
        server.restore(snapshot.pages_over(code.first_pages(self.module)))
        if not snapshot.first_pages:
            server.busy.next_token = min(
                max(server.busy.next_token, 0), level_of(self.world)["token_bytes"][0]
            )
        disk, desk = snapshot.disk.copy(), server.desk
        disk.shelf, disk.stand_in = desk.disk.shelf, desk.disk.stand_in
        desk.disk, desk.console, server.s.wants_console = disk, snapshot.console, bool(snapshot.console)
        self._clock, self._history = snapshot.clock, snapshot.history

    def fork(self) -> Self:
        snapshot, server, other = self.snapshot(), self._server, copy.copy(self)
        other._server = Server(self.module, self.world, server.engine, server.desk.disk, server.s.budget)
        other.restore(snapshot)
        return other


def _first_cvars(
    world: World, given: Mapping[str, object], flags: Mapping[str, int], usual: bool
) -> dict[str, tuple[str, int]]:
    cvars = CVARS | {"mapname": (world.name, CVARS["mapname"][1])} if usual else {}
    for name, value in given.items():
        if not isinstance(name, str) or not re.fullmatch(r'[^\s\\;"]+', name):
            raise BadInput(f"{name!r} cannot be the name of a cvar")
        known = next((each for each in cvars if each.lower() == name.lower()), name)
        cvars[known] = texts.as_value(value), flags.get(name, cvars.get(known, ("", 0))[1])
    return cvars
