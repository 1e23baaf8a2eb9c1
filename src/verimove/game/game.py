"""`Game`, the public face of a hosted game, and `run_all` for many of them."""

import contextlib
import copy
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, flag, integer
from verimove.arithmetic import SNAPS, Snap, resolve_arithmetic
from verimove.errors import BadInput, WrongType
from verimove.game import constants
from verimove.game.calls import CallBatch, all_calls, calls_with, check_calls
from verimove.game.console import Console
from verimove.game.constants import CVAR_KEPT, MAX_CLIENTS
from verimove.game.cvars import INT32_RANGE, initial_cvars
from verimove.game.file_system import BLANK_MODEL, FileSystem, SearchPath
from verimove.game.frame_loop import FrameLoop
from verimove.game.instance import Ended, ModuleInstance, engine_of
from verimove.game.level import level_of
from verimove.game.player_states import is_urban_terror, shifted, state_calls
from verimove.game.server import LAST_TIME, Server
from verimove.game.snapshot import GameOrigin, Snapshot, module_file_name
from verimove.game.text import as_received, from_c_string, from_info, to_info
from verimove.io import StrPath
from verimove.layouts import URBAN_TERROR_PITCH_OFFSET, Command, Entity, PlayerState
from verimove.maps import World
from verimove.qvm import EngineName, ExecutionEngine, Module, load
from verimove.threads import serialised, thread_count, together

ENTITY = Entity.dtype
_DEFAULT_STEPS = 1_000_000_000
_MOST_STEPS = (1 << 61) - 1
_PARTS = ("_lock", "_instance", "_server", "_console", "_frame_loop")  # a copy of a game makes its own
_MISSING_MODELS_CURE = (
    "Give the game's pk3s (files=, --files), or ask for a stand-in, which bullets cannot hit "
    "(stand_in=True, --stand-in)"
)


class Message(NamedTuple):
    """The `text` that the server or the module said, at the `time` of the last frame, in ms.

    `kind` is "print", "command" (to `client`, or to all as -1), "console" (a line that the module sent there)
    or "drop" (the reason why `client` was dropped).
    """

    time: int
    kind: str
    client: int
    text: str


class _FullState(NamedTuple):
    """All that a copy of a game takes over: a snapshot, and what snapshots leave out."""

    snapshot: Snapshot
    ended: str | None
    messages: Array
    registrations: Array


class Game:
    """A game module on a map, hosted as by a dedicated server.

    `module` is a `.qvm`, a pk3 or a folder, its bytes, or a `Module`. `world` comes from `vm.maps`, with no
    solids added. The module starts and runs four frames, after which the clock is 400 ms past `time`.

    `cvars` go over the server's own, and the module cannot overwrite them as it starts. `seed` is that of the
    module's random numbers. `files` are the pk3s and folders that it may read. `stand_in` serves an empty
    model for each missing `.md3`. `record` keeps every call as the `history`. `engine` is "jit" or
    "interpreter", and `steps` is each call's budget of instructions. With `start=False` the game has only the
    `cvars` given, with their `cvar_flags`, and waits for `call_all`.

    The game has its world's collision. `snap` is how the server rounds a velocity, and `arithmetic` sets
    both, as for `Quake3`.

    A bad argument raises `BadInput`. If the module fails, here or in any method, that raises `Ended`. Threads
    take turns to use a game. A copy, also through pickle, goes on by itself from the same state.
    """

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
        engine: EngineName | ExecutionEngine = "jit",
        steps: int = _DEFAULT_STEPS,
        start: bool = True,
        cvar_flags: Mapping[str, int] | None = None,
        time: int = 0,
        arithmetic: str | None = None,
        snap: Snap | None = None,
    ) -> None:
        if not isinstance(world, World) or world.solids:
            raise BadInput("a game needs a world from vm.maps, with no solids added: it places its own")
        self.seed = integer(seed, "seed", *INT32_RANGE)
        self._steps = integer(steps, "steps", 1, _MOST_STEPS)
        time = integer(time, "time", 0, LAST_TIME)
        record = flag(record, "record")
        start = flag(start, "start")
        if not isinstance(stand_in, bytes):
            stand_in = BLANK_MODEL if flag(stand_in, "stand_in") else b""
        self.stand_in = stand_in
        module = module if isinstance(module, Module) else load(module)
        self.module = module
        collision, self.snap = resolve_arithmetic(arithmetic, None, snap)
        self.world = world.with_collision(collision or world.collision)
        self.engine = engine
        paths = [files] if isinstance(files, str | os.PathLike) else files
        self.files = None if paths is None else tuple(Path(path).absolute() for path in paths)
        self._first_cvars = initial_cvars(world.name, cvars or {}, cvar_flags or {}, with_defaults=start)
        source = module_file_name(module.source)
        self._origin = GameOrigin(
            source,
            module.sha256,
            world.name,
            world.sha256,
            module.memory_size,
            self.world.collision,
            self.snap,
        )
        self._make_parts(self._new_search_path(), engine)

        calls = calls_with(constants.HOST_SET_CVAR, [flags for _, flags in self._first_cvars.values()])
        texts = [f"{name} {value}" for name, (value, _) in self._first_cvars.items()]
        self._server.run_batch(CallBatch(calls, dict(enumerate(texts))))
        if record:
            self._server.history = ()
        self._server.advance_to(time)
        if start:
            self._start()

    def _new_search_path(self) -> SearchPath | None:
        return None if self.files is None else SearchPath(self.files)

    def _make_parts(self, search_path: SearchPath | None, engine: EngineName | ExecutionEngine) -> None:
        """Give the game blank memory of its own, and the objects that work on it."""
        if isinstance(engine, str):
            engine = engine_of(self.module, engine)
        steps = self._steps
        if search_path and steps == _DEFAULT_STEPS:
            steps += search_path.hashing_steps
        file_system = FileSystem(search_path, self.stand_in)
        self._lock = threading.RLock()
        self._instance = ModuleInstance(self.module, self.world, engine, file_system, steps)
        self._instance.context.host.snap = SNAPS.index(self.snap)
        self._server = Server(self._instance, self.seed)
        self._console = Console(self._server)
        self._frame_loop = FrameLoop(self._console)

    def _start(self) -> None:
        before = self.snapshot()
        try:
            self._console.start_module()
        except Ended as error:
            if self.stand_in or not self._instance.file_system.missing_models:
                raise
            missing = f"These files are missing: {', '.join(self._all_missing_models(before))}"
            raise Ended(f"{str(error).rstrip('.')}. {missing}. {_MISSING_MODELS_CURE}") from None
        for name, (value, flags) in self._first_cvars.items():
            if flags & CVAR_KEPT and (now := self._server.cvars.string(name)) != as_received(value, name):
                warnings.warn(f"{self.module.source}: it changed {name} from {value} to {now}", stacklevel=3)

    def _all_missing_models(self, before_start: Snapshot) -> tuple[str, ...]:
        """A module stops at the first model that it lacks, so start it again with stand-ins to learn all."""
        self.restore(before_start)
        self._instance.file_system.stand_in = BLANK_MODEL
        with contextlib.suppress(Ended):
            self._server.call(constants.GAME_INIT, 0, self.seed, 0)
        return self._instance.file_system.missing_models

    def __repr__(self) -> str:
        return f"<Game of {self.module.source} on {self.world.name} at {self.time} ms>"

    # Clients and the console

    @serialised
    def connect(self, name: str = "Player", userinfo: Mapping[str, object] | None = None) -> int:
        """Connect a client in the first free slot, enter it into the game, and return its number.

        `name` is the player's. `userinfo` goes over a default one, whose `ip` is localhost. Raises `BadInput`
        if the game is full, or if the module refuses the client.
        """
        return self._server.connect_client(name, userinfo or {})

    @serialised
    def set_userinfo(self, client: int, values: Mapping[str, object]) -> None:
        """Put `values` into the userinfo of a connected `client`.

        Keys ignore case, and an empty value removes its key. Raises `BadInput` if the client is not
        connected, or if a text has a backslash, a semicolon or a double quote.
        """
        client = self._server.require_connected(client)
        self._server.change_userinfo(client, to_info(self.userinfo(client), values))

    @serialised
    def command(self, client: int, text: str) -> None:
        """Send `text`, such as "team free", as a console command of a connected `client`."""
        self._server.execute_client_command(self._server.require_connected(client), text)

    @serialised
    def disconnect(self, client: int) -> None:
        """Take a connected `client` out of the game, as when it leaves."""
        self._server.disconnect_client(self._server.require_connected(client))

    @serialised
    def console(self, text: str) -> None:
        """Run the lines of `text` at the server's console, now. Those after a `wait` run before later frames.

        A line that is unknown or cannot be served raises `BadInput`, and one that is declined gives a
        warning.
        """
        self._console.run_typed(text)

    @serialised
    def restart(self) -> None:
        """As `map_restart 0`, but also in a countdown. The clients stay, and the clock gains 400 ms."""
        self._console.renew_budget()
        self._console.restart_module()

    # Playing

    @serialised
    def set_state(self, client: int, state: Array, *, shift: bool = True) -> None:
        """Give a connected `client` a `state` of dtype `vm.movement.PLAYER_STATE`: one, or an array of one.

        Its `clientNum` becomes `client`, and the client's entity takes its origin and health. With `shift`,
        its `commandTime` becomes the game's `time`, and its powerups keep the time that they had left.
        Raises `TypeError` for anything but one state.
        """
        client = self._server.require_connected(client)
        if getattr(state, "dtype", None) != PlayerState.dtype or state.size != 1:
            raise WrongType("state must be one state of dtype vm.movement.PLAYER_STATE")
        urban_terror = is_urban_terror(self._server.cvars.string("gamename"))
        states = (
            shifted(np.ravel(state), self.time, urban_terror) if flag(shift, "shift") else np.ravel(state)
        )
        calls, texts = state_calls(client, states, URBAN_TERROR_PITCH_OFFSET if urban_terror else 0)
        self._server.run_batch(CallBatch(calls, dict(enumerate(texts))))

    @serialised
    def play(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """Play `commands` (C, F) of dtype `vm.movement.COMMAND`. Returns the states (C, F) after each step.

        There is a row for each of `clients`, by default all that are connected. At each step they think in
        turn, the clock moves to the latest `server_time`, and the frames that are then due run. A step that
        is over a minute ahead of the clock raises `BadInput`.
        """
        numbers = self._clients_for(commands, clients)
        states = np.zeros(commands.shape[::-1], PlayerState.dtype)
        self._frame_loop.play(commands, numbers, states)
        return states.T

    @serialised
    def run(self, commands: Array, clients: Sequence[int] | None = None) -> Array:
        """Play `commands` (C, F) for `clients` as `play` does, but return only the last states (C,)."""
        numbers = self._clients_for(commands, clients)
        self._frame_loop.play(commands, numbers, None)
        return self._instance.player_states(numbers)

    def _clients_for(self, commands: Array, clients: Sequence[int] | None) -> list[int]:
        """Check the commands, and return the client of each row."""
        if not isinstance(commands, np.ndarray) or commands.dtype != Command.dtype or commands.ndim != 2:
            raise TypeError("commands must be an array (clients, steps) of dtype vm.movement.COMMAND")
        server = self._server
        numbers = server.clients if clients is None else [server.require_connected(each) for each in clients]
        if len(numbers) != len(commands):
            raise BadInput(f"there are commands for {len(commands)} clients, and the clients are {numbers}")
        if len(numbers) > MAX_CLIENTS:
            raise BadInput(f"a step has up to {MAX_CLIENTS} commands, not {len(numbers)}")
        return numbers

    @serialised
    def wait(self, msec: int) -> None:
        """Let `msec` milliseconds pass, while each client holds its view and presses nothing."""
        self._frame_loop.wait(integer(msec, "msec, the time to wait,"))

    @overload
    def call_all(self, calls: Array, texts: Mapping[int, str] | None = None) -> Array: ...
    @overload
    def call_all(
        self, calls: Array, texts: Mapping[int, str] | None = None, *, after: ArrayLike, clients: int
    ) -> tuple[Array, Array]: ...
    @serialised
    def call_all(
        self,
        calls: Array,
        texts: Mapping[int, str] | None = None,
        *,
        after: ArrayLike | None = None,
        clients: int = 0,
    ) -> Array | tuple[Array, Array]:
        """Make exactly these `calls`, of dtype `CALL`, and return how many system calls each one made.

        `texts` has the userinfo, command line or state of a call, by row. With `after`, a rising array
        of counts of calls, it also returns the states of the first `clients` slots after each count. Lines
        that the module sends to the console meanwhile are not run, since a history holds their calls.
        """
        clients = integer(clients, "clients", 0, MAX_CLIENTS)
        batch = CallBatch(check_calls(calls), texts)
        states = None if after is None else batch.sample_states(_counts(after, len(calls)), range(clients))
        waiting = self._console.buffer
        try:
            self._server.run_timed_batch(batch)
        finally:
            self._console.buffer = waiting
        return batch.trap_counts if states is None else (batch.trap_counts, states)

    # Reading. Everything is a copy, apart from `memory`.

    @property
    def time(self) -> int:
        """The clock, in ms: the time of the latest command or frame."""
        return self._server.clock.time

    @property
    @serialised
    def clients(self) -> list[int]:
        """The numbers of the connected clients."""
        return self._server.clients

    @property
    @serialised
    def players(self) -> Array:
        """The states of the connected clients, of dtype `vm.movement.PLAYER_STATE`."""
        return self._instance.player_states(self._server.clients)

    @property
    @serialised
    def states(self) -> Array:
        """The states of all the client slots, connected or not."""
        return self._instance.player_states(range(self._server.slots))

    @property
    @serialised
    def entities(self) -> Array:
        """What the server sees of each entity, of dtype `ENTITY`."""
        return self._instance.entities()

    @property
    @serialised
    def config_strings(self) -> dict[int, str]:
        """The config strings that are not empty, by index."""
        rows = self._instance.state["config_strings"].reshape(-1, constants.CONFIG_BYTES)
        return {int(index): from_c_string(rows[index].tobytes()) for index in np.flatnonzero(rows[:, 0])}

    @property
    @serialised
    def cvars(self) -> dict[str, str]:
        """The value of each cvar, by name."""
        return self._server.cvars.values()

    @serialised
    def userinfo(self, client: int) -> dict[str, str]:
        """The userinfo of the slot `client`, which is empty if nobody is connected there."""
        return from_info(self._server.userinfo(integer(client, "client", 0, MAX_CLIENTS - 1)))

    @property
    @serialised
    def messages(self) -> list[Message]:
        """The last 4,000 messages, the oldest first. They are no part of a snapshot."""
        return [
            Message(time, constants.MESSAGE_KINDS[kind], client, from_c_string(text.tobytes()))
            for time, kind, client, text in self._instance.messages().tolist()
        ]

    @serialised
    def clear_messages(self) -> None:
        """Empty `messages`."""
        self._instance.context.message_count = 0

    @property
    @serialised
    def written(self) -> dict[str, bytes]:
        """The files that the module has written, by name. They exist only in memory."""
        return self._instance.file_system.written_files()

    @property
    def memory(self) -> Array:
        """A read-only view of the module's memory, as bytes."""
        memory = self._instance.memory.view()
        memory.flags.writeable = False
        return memory

    @property
    @serialised
    def history(self) -> tuple[Array, dict[int, str]]:
        """Every call so far and their texts, as `call_all` takes them. `BadInput` unless the game records."""
        if self._server.history is None:
            raise BadInput(
                "the game has no history: it needs record=True, "
                "and no restore of a snapshot from a file or from a game without"
            )
        return all_calls(self._server.history)

    @property
    @serialised
    def _cvar_addresses(self) -> dict[str, list[int]]:
        """Where the module keeps the cvars that it has registered in this game's own calls."""
        names = list(self.cvars)
        addresses: dict[str, list[int]] = {}
        for handle, address in dict.fromkeys(map(tuple, self._instance.registrations().tolist())):
            if handle < len(names):
                addresses.setdefault(names[handle], []).append(address)
        return addresses

    @serialised
    def _overwrite(self, address: int, data: bytes) -> None:
        """Change the module's memory, unknown to the history. Raises `ValueError` for bytes outside it."""
        self._instance.write(address, data)

    @property
    def _new_rules(self) -> constants.NewRule:
        """Which rules of host version 2 this game's own calls have met."""
        return constants.NewRule(self._instance.context.new_rules)

    # Snapshots and copies

    @serialised
    def snapshot(self) -> Snapshot:
        """The game as it is now. It shares every page that has not changed with the snapshot before."""
        self._instance.require_running()
        return self._snapshot()

    def _snapshot(self) -> Snapshot:
        instance = self._instance
        return Snapshot(
            self._origin,
            self._server.clock,
            self._console.buffer,
            instance.file_system.copy(),
            instance.save(),
            instance.initial_pages,
            self._server.history,
        )

    @serialised
    def restore(self, snapshot: Snapshot) -> None:
        """Go to a `snapshot` of any game. It also revives a game that has ended.

        Raises `BadInput` if the snapshot is of another module, map or arithmetic.
        """
        instance = self._instance
        self._origin.require_same(snapshot.origin)
        instance.restore(snapshot._pages_over(instance.initial_pages))
        if not snapshot.initial_pages:  # it is from a file, whose reader had no map to check this against
            token_bytes = level_of(self.world)["token_bytes"][0]
            instance.hot.next_token = min(max(instance.hot.next_token, 0), token_bytes)
        instance.file_system.restore(snapshot.file_system)
        self._console.buffer = snapshot.console
        self._server.clock = snapshot.clock
        self._server.history = snapshot.history

    @serialised
    def fork(self) -> Self:
        """A new game in the same state, with no messages."""
        snapshot = self.snapshot()
        other = self._blank_copy()
        other.restore(snapshot)
        return other

    def _blank_copy(self) -> Self:
        """A game with the same module, map and files, and blank memory."""
        other = object.__new__(type(self))
        vars(other).update(self._settings())
        other._make_parts(self._instance.file_system.search_path, self._instance.engine)
        return other

    def _settings(self) -> dict[str, Any]:
        """The attributes that play does not change, with any that the user has added.

        A fork shares their values, and `restore` leaves them alone, so none may hold a game's state.
        """
        settings = {name: value for name, value in vars(self).items() if name not in _PARTS}
        return settings | {"_first_cvars": dict(self._first_cvars)}

    def _full_state(self) -> _FullState:
        instance = self._instance
        return _FullState(self._snapshot(), instance.ended, instance.messages(), instance.registrations())

    def _take_full_state(self, state: _FullState) -> None:
        self.restore(state.snapshot)
        self._instance.ended = state.ended
        self._instance.replace_logs(state.messages, state.registrations)

    @serialised
    def __copy__(self) -> Self:
        other = self._blank_copy()
        other._take_full_state(self._full_state())
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The module, the map and the engine never change, so they are shared."""
        other = self.__copy__()
        memo[id(self)] = other
        memo |= {id(each): each for each in (self.module, self.world, self.engine)}
        vars(other).update(copy.deepcopy(other._settings(), memo))
        return other

    @serialised
    def __getstate__(self) -> tuple[dict[str, Any], _FullState]:
        return self._settings(), self._full_state()

    def __setstate__(self, stored: tuple[dict[str, Any], _FullState]) -> None:
        settings, state = stored
        vars(self).update(settings)
        self._make_parts(self._new_search_path(), self.engine)
        self._take_full_state(state)


def _counts(after: ArrayLike, call_count: int) -> Array:
    counts = np.ravel(after)
    if counts.size and (counts.dtype.kind not in "iuf" or (counts != np.floor(counts)).any()):
        raise WrongType("after must hold whole numbers, each a count of calls")
    if (np.diff(counts.astype(float), prepend=0, append=call_count) < 0).any():
        raise BadInput(f"after must rise, from 0 to the {call_count:,} calls")
    return counts


def run_all(
    games: Sequence[Game], commands: Sequence[Array] | Array, threads: int | None = None
) -> list[Array | Ended]:
    """`Game.run` for each of `games`, with its own entry of `commands`, on up to `threads` threads.

    Returns each game's last states. A game that ends gives its error in their place, and the others go on.
    Raises `BadInput` if a game is listed twice, or if the two lengths differ.
    """
    if len(commands) != len(games) or len(set(map(id, games))) != len(games):
        needed = f"{len(games)} games, none of them twice, need as many sets of commands"
        raise BadInput(f"{needed}, not {len(commands)}")
    results: dict[int, Array | Ended] = {}
    waiting = list(reversed(range(len(games))))

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                try:
                    results[index] = games[index].run(commands[index])
                except Ended as error:
                    results[index] = error
        finally:
            waiting.clear()  # so that after Ctrl-C the other threads take no more

    together(work, [()] * thread_count(threads, len(games)))
    return [results[index] for index in range(len(games))]
