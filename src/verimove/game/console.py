"""The server's console: the commands of cmd.c, cvar.c and sv_ccmds.c, typed or sent by the module."""

import contextlib
import re
import warnings
from collections.abc import Iterator

from verimove.errors import BadInput
from verimove.game import records, texts
from verimove.game.admin import Admin
from verimove.game.command_buffer import MAX_LINE, MAX_TEXT, CommandBuffer, end_of_line
from verimove.game.files import normal
from verimove.game.schedule import LAST_TIME, LOWEST_FPS
from verimove.game.server import CvarState, Ended
from verimove.threads import serialised

_EXEC_NOW, _EXEC_INSERT, _EXEC_APPEND = range(3)
_CS_WARMUP = 5
_SINGLE_PLAYER = 2  # g_gametype
_USUAL_DELAY = 5  # of map_restart, in seconds
_FLAG_OF_SET = {
    "set": 0,
    "seta": records.CVAR_ARCHIVE,
    "sets": records.CVAR_SERVERINFO,
    "setu": records.CVAR_USERINFO,
}
# Scripts can loop, so the work between two frames is counted, in the module's steps.
_MOST_STEPS = 2_000_000_000
_STEPS_A_LINE = 50_000
_STEPS_A_BYTE = 10
_STEPS_A_RESTART = 50_000_000
# ioquake3 would not pass these to the module, and the host has nothing for them to act on.
_NOT_SERVED = frozenset(
    """
    banaddr banclient bandel banuser changevectors cmdlist cvar_modified cvar_restart cvarlist dir dumpuser
    exceptaddr exceptdel fdir flushbans game_restart killserver listbans meminfo net_restart path quit
    rehashbans sectorlist serverinfo setenv spdevmap spmap status sv_killserver systeminfo touchfile unset
    vminfo vmprofile which writeconfig
    """.split()  # noqa: SIM905
)
# These cvars of sv_init.c change nothing here, so they are made only when a line names them.
_IDLE_CVARS = frozenset(
    """
    rconpassword sv_allowdownload sv_banfile sv_dlrate sv_dlurl sv_floodprotect sv_keywords sv_lanforcerate
    sv_master1 sv_master2 sv_master3 sv_master4 sv_master5 sv_maxping sv_maxrate sv_minping sv_minrate
    sv_padpackets sv_privateclients sv_privatepassword sv_reconnectlimit sv_showloss sv_strictauth sv_timeout
    sv_voip sv_zombietime
    """.split()  # noqa: SIM905
)


class Console(Admin):
    """Lines wait in `_buffer` until just before the next frame, or until `console` runs its own."""

    _typed = False  # the lines are the user's
    _after_start = False  # they are those that the module sent as it started
    _has_restarted = False  # since the console last began to run
    _step_limit = 0  # of the module, which the lines may call
    _work_left = 0  # of the console itself

    @serialised
    def console(self, text: str) -> None:
        """Run lines at the server's console, now. Those after a `wait` run between later frames."""
        text = texts.checked(text, "the console's text", MAX_TEXT)
        self._begin_running()
        try:
            self._typed = True
            with self._own_buffer():
                self._buffer = CommandBuffer(text + "\n")
                self._run_lines()
        finally:
            self._typed = False

    @serialised
    def restart(self) -> None:
        """As `map_restart 0`, but also in a countdown. The clients stay, and the clock gains 400 ms."""
        self._begin_running()
        self._restart()

    @property
    def _console_waits(self) -> bool:
        """Whether `_serve_console` may have anything to do."""
        return (
            bool(self._buffer.text)
            or self._clock.restart_at is not None
            or self._server.integer("sv_fps") < 1
        )

    def _serve_console(self) -> None:
        """What Com_Frame and SV_Frame do before a game frame."""
        if not self._console_waits:
            return
        self._begin_running()
        self._run_modules_lines()
        if self._server.integer("sv_fps") < 1:
            self._set_cvar("sv_fps", str(LOWEST_FPS))
        if self._clock.restart_at is not None and self._clock.frame_time >= self._clock.restart_at:
            self._restart()

    def _send_console_command(self, when: int, text: str) -> None:
        """Cbuf_ExecuteText, from inside a call of the module."""
        self._server.s.replan = True
        if when == _EXEC_APPEND:
            self._replace_text(self._buffer.text + text)
        elif when == _EXEC_INSERT:
            self._insert(text)
        elif when == _EXEC_NOW and text:
            self._server.s.new_rules |= records.NewRule.COMMAND_AT_ONCE
            self._execute(text)
        else:
            self._server.s.new_rules |= records.NewRule.REFUSAL
            raise BadInput(f"the host cannot serve the console line {text!r} with exec_when {when}")

    def _insert(self, text: str) -> None:
        self._replace_text(f"{text}\n{self._buffer.text}")

    def _replace_text(self, text: str) -> None:
        if len(text) > MAX_TEXT:
            self._decline(f"The console's buffer of {MAX_TEXT:,} characters overflowed.")
        else:
            self._buffer = self._buffer._replace(text=text)

    def _begin_running(self) -> None:
        if self._server.ended:
            raise Ended(self._server.ended)
        self._has_restarted = False
        self._work_left = _MOST_STEPS
        self._step_limit = self._server.s.spent + max(_MOST_STEPS, 2 * self._server.s.budget)

    def _charge(self, steps: int) -> None:
        self._server.charge(steps)
        self._work_left -= steps

    @contextlib.contextmanager
    def _own_buffer(self) -> Iterator[None]:
        """Put the waiting lines aside. What the block leaves goes after them, unless it fails."""
        waiting = self._buffer
        self._buffer = CommandBuffer()
        try:
            yield
            left = self._buffer
        finally:
            self._buffer = waiting
        self._buffer = waiting._replace(wait=max(waiting.wait, left.wait))
        self._replace_text(waiting.text + left.text)

    def _run_lines(self) -> None:
        """Cbuf_Execute."""
        comment = ""
        while self._buffer.text:
            if self._buffer.wait:
                self._buffer = self._buffer._replace(wait=self._buffer.wait - 1)
                return
            end, comment = end_of_line(self._buffer.text, comment)
            line = self._buffer.text[: min(end, MAX_LINE)]  # the tail of a longer one becomes the next
            if self._typed and end > MAX_LINE:
                raise BadInput(f"the line {line[:40]!r}... is longer than {MAX_LINE:,} characters")
            self._buffer = self._buffer.after(len(line))
            self._charge(_STEPS_A_LINE)
            if self._work_left < 0 or self._server.s.spent > self._step_limit:
                raise BadInput(f"the console's lines go on without end; the last is {line!r}")
            self._execute(line)

    def _run_modules_lines(self) -> None:
        """The module counts on them, so one that cannot be served ends the game."""
        typed = self._typed
        self._typed = False
        try:
            self._run_lines()
        except Ended:
            raise
        except BadInput as error:
            raise self._server.end(str(error)) from None
        finally:
            self._typed = typed

    def _execute(self, line: str) -> None:
        """Cmd_ExecuteString: the server's own commands come first, then cvars, and then the module's."""
        name, *words = texts.words(line) or [""]
        if name.lower() in _NOT_SERVED:
            raise BadInput(f"the host does not serve ioquake3's command {line.strip()!r}")
        served = (self._script_command, self._cvar_command, self._server_command)
        if not name or any(serve(name.lower(), words) for serve in served):
            return
        cvar = self._server.cvar(name)
        if cvar or name.lower() in _IDLE_CVARS:
            self._set(name, " ".join(words)) if words else self._print_cvar(name, cvar)
        elif self._server.s.starting or not self._one(records.CONSOLE, text=line):
            if self._typed and not self._server.depth:
                raise BadInput(f"neither the host nor the module knows the command {line.strip()!r}")
            self._print(f"Unknown command {name}")

    def _print(self, text: str) -> None:
        self._server.say("print", text + "\n")

    def _decline(self, reason: str) -> None:
        """A real server prints why it does nothing, and goes on. Nobody watches this console, so warn too."""
        self._print(reason)
        if self._typed and not self._server.depth:
            warnings.warn(f"the game's console: {reason}", stacklevel=1)

    def _script_command(self, name: str, words: list[str]) -> bool:
        match name, words:
            case "wait", _:
                frames = texts.atoi(words[0]) if len(words) == 1 else 1
                self._buffer = self._buffer._replace(wait=frames if frames >= 0 else 1)
            case "exec" | "execq", [file]:
                self._exec(file if re.search(r"\.[^/]*$", file) else f"{file}.cfg", quietly=name == "execq")
            case "vstr", [key]:
                self._insert(f"{self._value_of(key)}\n")
            case "exec" | "execq" | "vstr", _:
                self._decline(f"{name} takes one name.")
            case "echo", _:
                self._print(" ".join(words))
            case _:
                return False
        return True

    def _exec(self, file: str, *, quietly: bool) -> None:
        data = self._server.desk.disk.contents(normal(file) or "")
        if data is None:
            self._decline(f"couldn't exec {file}")
            return
        self._charge(_STEPS_A_BYTE * len(data))
        if not quietly:
            self._print(f"execing {file}")
        self._insert(texts.decoded(data[: MAX_TEXT + 1]))

    def _cvar_command(self, name: str, words: list[str]) -> bool:
        match name, words:
            case "print" | "set" | "seta" | "sets" | "setu", [key]:
                self._print_cvar(key, self._server.cvar(key))
            case "set" | "seta" | "sets" | "setu", [key, *values]:
                self._set(key, " ".join(values), _FLAG_OF_SET[name])
            case "reset", [key]:
                if cvar := self._server.cvar(key):
                    self._set(key, cvar.reset)
            case "toggle", [key]:
                self._set(key, "0" if self._server.number(key.lower()) else "1")
            case "toggle", [key, *values] if len(values) > 1:
                now = self._value_of(key)
                self._set(key, values[values.index(now) + 1] if now in values[:-1] else values[0])
            case "print" | "set" | "seta" | "sets" | "setu" | "reset" | "toggle", _:
                self._decline(f"{name} has the wrong number of arguments.")
            case _:
                return False
        return True

    def _value_of(self, name: str) -> str:
        return cvar.value if (cvar := self._server.cvar(name)) else ""

    def _print_cvar(self, name: str, cvar: CvarState | None) -> None:
        if cvar is None:
            self._print(f"There is no cvar {name}.")
        else:
            latched = "" if cvar.latched is None else f' latched:"{cvar.latched}"'
            self._print(f'"{cvar.name}" is:"{cvar.value}" default:"{cvar.reset}"{latched}')

    def _set(self, name: str, value: str, flags: int = 0) -> None:
        """Cvar_Set2 when it is not forced. The cvar gains the flags even if it keeps its value."""
        cvar = self._server.cvar(name)
        if not texts.is_cvar_name(name):
            self._decline(f"{name!r} cannot be the name of a cvar.")
        elif cvar is None:
            self._set_cvar(name, value, flags | records.CVAR_USER_CREATED)
        elif value == cvar.value:  # which also takes back a latched value
            self._set_cvar(name, value, flags)
        elif value == cvar.latched and not flags & ~cvar.flags:
            return
        elif protection := self._protection_of(cvar):
            if flags & ~cvar.flags:
                waits = cvar.latched is not None
                self._set_cvar(name, cvar.value if cvar.latched is None else cvar.latched, flags, latch=waits)
            self._decline(f"{name} is {protection}.")
        else:
            if latch := bool(cvar.flags & records.CVAR_LATCH):
                self._print(f"{name} will be changed upon restarting.")
            self._set_cvar(name, value, flags, latch=latch)

    def _protection_of(self, cvar: CvarState) -> str | None:
        if cvar.flags & records.CVAR_ROM:
            return "read only"
        if cvar.flags & records.CVAR_INIT:
            return "write protected"
        if cvar.flags & records.CVAR_CHEAT and not self._server.integer("sv_cheats"):
            return "cheat protected"
        starting = self._server.s.starting if self._server.depth else self._after_start
        if cvar.flags & records.CVAR_KEPT and starting:
            return "kept as the user gave it"
        return None

    def _server_command(self, name: str, words: list[str]) -> bool:
        chats = self._server.integer("dedicated")
        match name, words:
            case "map_restart" | "map" | "devmap", _ if self._server.depth:  # it would unload the caller
                self._insert(" ".join([name, *(f'"{word}"' for word in words)]))
            case "map_restart", _:
                self._map_restart(texts.atoi(words[0]) if words else _USUAL_DELAY)
            case "map" | "devmap", [level, *_] if level:
                self._map(name, level)
            case "kick", [player]:
                found = self._client_numbered(player) or self._client_named(player)
                everyone = {"all": self.clients, "allbots": []}.get(player.lower())
                self._kick(found or everyone, player)
            case "kicknum" | "clientkick", [number]:
                self._kick(self._client_numbered(number) or None, number)
            case "kickall", _:
                self._kick(self.clients, "all")
            case "kickbots" | "heartbeat", _:
                pass
            case "say", [_, *_] if chats:
                self._chat([-1], "console", words)
            case "tell", [number, _, *_] if chats:
                self._chat(self._client_numbered(number), "console_tell", words[1:])
            case "sayto", [player, _, *_] if chats:
                self._chat(self._client_named(player), "console_sayto", words[1:])
            case "map" | "devmap" | "kick" | "kicknum" | "clientkick", _:
                self._decline(f"{name} takes one name or number.")
            case "say" | "tell" | "sayto", _ if chats:
                self._decline(f"{name} has nothing to say.")
            case _:
                return False
        return True

    def _client_numbered(self, word: str) -> list[int]:
        """That client, or none."""
        digits = re.fullmatch(r"[0-9]*", word)
        return [client for client in self.clients if digits and client == texts.atoi(word)]

    def _client_named(self, word: str) -> list[int]:
        """The first client with that name, with or without its colours; or none."""
        names = {client: self._name_of(client).lower() for client in self.clients}
        return [client for client, name in names.items() if word.lower() in (name, texts.cleaned(name))][:1]

    def _kick(self, clients: list[int] | None, word: str) -> None:
        if clients is None:
            self._decline(f"Player {word} is not on the server.")
        for client in clients or ():
            if texts.info_value(self._userinfo_text(client), "ip") == "localhost":
                self._decline("Cannot kick host player: its ip is localhost.")
            elif self._server.busy.connected[client]:
                self._drop(client, "was kicked")

    def _chat(self, clients: list[int], speaker: str, words: list[str]) -> None:
        if not clients:
            self._decline("That player is not on the server.")
        for client in clients:
            self._print(text := f"{speaker}: {' '.join(words)}")
            self._server.say("command", f'chat "{text}"', client)

    def _map_restart(self, delay: int) -> None:
        """SV_MapRestart_f, which ignores a second request in one frame or during a countdown."""
        if self._has_restarted or self._clock.restart_at is not None:
            self._decline("The map has just restarted, or is about to.")
        elif delay and not self._server.number("g_dowarmup"):
            time = min(max(self._clock.frame_time + 1000 * delay, 0), LAST_TIME)
            self._clock = self._clock._replace(restart_at=time)
            self._one(records.SET_CONFIG, _CS_WARMUP, text=str(time))
        else:
            self._restart()

    def _needs_map_load(self) -> bool:
        cvars = map(self._server.cvar, ("sv_maxclients", "g_gametype"))
        return any(cvar and cvar.flags & records.CVAR_MODIFIED for cvar in cvars)

    def _map(self, command: str, level: str) -> None:
        """SV_Map_f."""
        if level.lower() not in (self.world.name.lower(), self._value_of("mapname").lower()):
            raise BadInput(
                f"the host cannot serve '{command} {level}', since a game stays on its map, "
                f"{self.world.name}. Start another game"
            )
        gametype = self._server.cvar("g_gametype")
        if gametype and texts.atoi(gametype.latched or gametype.value) == _SINGLE_PLAYER:
            self._set_cvar("g_gametype", "0")
        self._restart(load_map=True)
        self._set_unless_kept("sv_cheats", str(int(command == "devmap")))

    def _restart(self, *, load_map: bool = False) -> None:
        self._charge(_STEPS_A_RESTART)
        with self._starting():
            self._restart_module(load_map=load_map or self._needs_map_load())

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        """Run the lines that the module sends as it starts. Its scripts too must leave the user's cvars."""
        after_start = self._after_start
        with self._own_buffer():
            yield
            try:
                self._has_restarted = self._after_start = True
                self._run_modules_lines()
            finally:
                self._after_start = after_start
