"""The server's console, as in `cmd.c`: the command buffer, and how its lines are divided and run.

Lines come from the user, and run at once; or from the module, and wait until just before the next frame. The
commands themselves are in `console_commands.py`.
"""

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from verimove.errors import BadInput
from verimove.game import console_commands
from verimove.game.constants import CVAR_MODIFIED, GAME_CONSOLE_COMMAND, NewRule
from verimove.game.instance import Ended
from verimove.game.server import FALLBACK_FPS, Server
from verimove.game.text import as_received, from_c_string, tokenize

MAX_BUFFER_TEXT = 128 * 1024 - 1
_MAX_LINE = 1023
_EXEC_NOW, _EXEC_INSERT, _EXEC_APPEND = range(3)
_LINE_SYNTAX = re.compile(r'["\r\n;]|/(?=[/*])|\*(?=/)')  # the characters that decide where a line ends
# Scripts can loop, so the console's work between two frames has a budget, counted in the module's steps.
_MOST_STEPS = 2_000_000_000
_STEPS_PER_LINE = 50_000
_STEPS_PER_SCRIPT_BYTE = 10
_STEPS_PER_RESTART = 50_000_000
_Sender = Literal["user", "module", "starting module"]


class CommandBuffer(NamedTuple):
    """The text that waits to be run, and the number of frames for which `wait` still holds it back."""

    text: str = ""
    wait: int = 0


class Console:
    """The console of one server."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.cvars = server.cvars
        self.buffer = CommandBuffer()
        self.has_restarted = False  # since the budget was last renewed
        self._instance = server.instance
        self._sender: _Sender = "module"  # of the lines that are running
        self._module_step_limit = 0  # for the calls that the lines make
        self._steps_left = 0  # for the console's own work
        self._instance.handler.attach(self)

    # The ways in

    def run_typed(self, text: str) -> None:
        """Run the user's lines now. Those after a `wait` join the buffer."""
        text = as_received(text, "the console's text", MAX_BUFFER_TEXT)
        self.renew_budget()
        with self._sent_by("user"), self._separate_buffer():
            self.buffer = CommandBuffer(text + "\n")
            self._execute_buffer()

    def execute_from_module(self, when: int, text: str) -> None:
        """Cbuf_ExecuteText, from inside a call of the module."""
        context = self._instance.context
        context.replan = True
        if when == _EXEC_APPEND:
            self._replace_text(self.buffer.text + text)
        elif when == _EXEC_INSERT:
            self.insert(text)
        elif when == _EXEC_NOW and text:
            context.new_rules |= NewRule.COMMAND_AT_ONCE
            self._execute_line(text)
        else:
            context.new_rules |= NewRule.REFUSAL
            raise BadInput(f"the host cannot serve the console line {text!r} with exec_when {when}")

    @property
    def has_work(self) -> bool:
        """Whether `before_frame` may have anything to do."""
        counting_down = self.server.clock.restart_at is not None
        return bool(self.buffer.text) or counting_down or self.cvars.integer("sv_fps") < 1

    def before_frame(self) -> None:
        """What Com_Frame and SV_Frame do before a game frame: run the buffer, and any restart that is due."""
        if not self.has_work:
            return
        self.renew_budget()
        self._execute_module_lines("module")
        if self.cvars.integer("sv_fps") < 1:
            self.server.set_cvar("sv_fps", str(FALLBACK_FPS))
        clock = self.server.clock
        if clock.restart_at is not None and clock.frame_time >= clock.restart_at:
            self.restart_module()

    def start_module(self) -> None:
        """Start the module for the first time, and run the lines that it sends meanwhile."""
        self.renew_budget()
        self._start(lambda: self.server.start_module(restart=False))

    def restart_module(self, *, load_map: bool = False) -> None:
        """Start the module again. A new game type or number of slots makes that a load of the map."""
        self._charge(_STEPS_PER_RESTART)
        cvars = map(self.cvars.find, ("sv_maxclients", "g_gametype"))
        load_map = load_map or any(cvar and cvar.flags & CVAR_MODIFIED for cvar in cvars)
        self._start(lambda: self.server.restart_module(load_map=load_map))

    def renew_budget(self) -> None:
        """Begin a run of the console, with a full budget. Raises `Ended` if the game has."""
        self._instance.require_running()
        context = self._instance.context
        self.has_restarted = False
        self._steps_left = _MOST_STEPS
        self._module_step_limit = context.steps_spent + max(_MOST_STEPS, 2 * context.step_budget)

    # What the commands use

    @property
    def is_inside_call(self) -> bool:
        """Whether the module sent this line with EXEC_NOW, and so is still running."""
        return self._instance.call_depth > 0

    @property
    def is_module_starting(self) -> bool:
        """Whether this line comes from the module's start, so that it must leave the user's cvars alone."""
        return self._instance.context.starting if self.is_inside_call else self._sender == "starting module"

    def insert(self, text: str) -> None:
        """Cbuf_InsertText: put lines at the front of the buffer."""
        self._replace_text(f"{text}\n{self.buffer.text}")

    def insert_script(self, data: bytes) -> None:
        """Put a file's lines at the front of the buffer."""
        self._charge(_STEPS_PER_SCRIPT_BYTE * len(data))
        self.insert(from_c_string(data[: MAX_BUFFER_TEXT + 1]))

    def print(self, text: str) -> None:
        """Com_Printf of one line, which becomes one of the game's messages."""
        self._instance.log("print", text + "\n")

    def decline(self, reason: str) -> None:
        """Print why a command does nothing. Nobody watches this console, so warn the user who typed it."""
        self.print(reason)
        if self._sender == "user" and not self.is_inside_call:
            warnings.warn(f"the game's console: {reason}", stacklevel=1)

    # Running lines

    def _execute_buffer(self) -> None:
        """Cbuf_Execute."""
        comment = ""
        while self.buffer.text:
            text, wait = self.buffer
            if wait:
                self.buffer = CommandBuffer(text, wait - 1)
                return
            end, comment = _end_of_line(text, comment)
            line = text[: min(end, _MAX_LINE)]  # the tail of a longer line becomes the next
            if self._sender == "user" and end > _MAX_LINE:
                raise BadInput(f"the line {line[:40]!r}... is longer than {_MAX_LINE:,} characters")
            self.buffer = CommandBuffer(text[len(line) + 1 :])
            self._charge(_STEPS_PER_LINE)
            if self._steps_left < 0 or self._instance.context.steps_spent > self._module_step_limit:
                raise BadInput(f"the console's lines go on without end; the last is {line!r}")
            self._execute_line(line)

    def _execute_module_lines(self, sender: _Sender) -> None:
        """The module counts on its lines, so one that cannot be served ends the game."""
        try:
            with self._sent_by(sender):
                self._execute_buffer()
        except Ended:
            raise
        except BadInput as error:
            raise self._instance.end(str(error)) from None

    def _execute_line(self, line: str) -> None:
        """Cmd_ExecuteString: the server's own commands and cvars come first, and then the module's."""
        name, *words = tokenize(line) or [""]
        if name.lower() in console_commands.UNSUPPORTED:
            raise BadInput(f"the host does not serve ioquake3's command {line.strip()!r}")
        if not name or console_commands.execute(self, name, words):
            return
        if not self._instance.context.starting and self.server.call(GAME_CONSOLE_COMMAND, text=line):
            return
        if self._sender == "user" and not self.is_inside_call:
            raise BadInput(f"neither the host nor the module knows the command {line.strip()!r}")
        self.print(f"Unknown command {name}")

    def _replace_text(self, text: str) -> None:
        if len(text) > MAX_BUFFER_TEXT:
            self.decline(f"The console's buffer of {MAX_BUFFER_TEXT:,} characters overflowed.")
        else:
            self.buffer = self.buffer._replace(text=text)

    def _charge(self, steps: int) -> None:
        self._instance.charge(steps)
        self._steps_left -= steps

    @contextlib.contextmanager
    def _separate_buffer(self) -> Iterator[None]:
        """Put the waiting lines aside. What the block leaves goes after them, unless it fails."""
        waiting = self.buffer
        self.buffer = CommandBuffer()
        try:
            yield
            left = self.buffer
        finally:
            self.buffer = waiting
        self.buffer = waiting._replace(wait=max(waiting.wait, left.wait))
        self._replace_text(waiting.text + left.text)

    @contextlib.contextmanager
    def _sent_by(self, sender: _Sender) -> Iterator[None]:
        outer_sender = self._sender
        self._sender = sender
        try:
            yield
        finally:
            self._sender = outer_sender

    def _start(self, start_module: Callable[[], None]) -> None:
        """Start the module, and run the lines that it sent meanwhile, ahead of any that waited."""
        with self._separate_buffer():
            start_module()
            self.has_restarted = True
            self._execute_module_lines("starting module")


def _end_of_line(text: str, comment: str) -> tuple[int, str]:
    """Where Cbuf_Execute ends the first line, and the comment that is then open: "//", "/*" or none.

    A semicolon ends a line outside quotes and comments. A line end does so even inside quotes, but not inside
    a /* comment */, whose own end is one too. A comment that is open at the end of the text goes on into
    whatever its line inserts, so pass it back as `comment`.
    """
    quoted = False
    for match in _LINE_SYNTAX.finditer(text):
        character = match[0]
        if character == '"':
            quoted = not quoted
        elif character in "\r\n":
            if comment != "/*":
                return match.start(), ""
        elif quoted:
            continue
        elif comment == "/*" and character == "*":
            return match.end(), ""
        elif not comment and character == ";":
            return match.start(), ""
        elif not comment and character == "/":
            comment = text[match.start() : match.end() + 1]
    return len(text), comment
