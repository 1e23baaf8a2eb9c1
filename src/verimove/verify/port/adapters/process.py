"""A port's process: starting it, reading its output as lines, and ending it whatever state it is in."""

import contextlib
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, cast

from verimove.errors import BadInput
from verimove.verify.port.adapters.watchdog import within

_MAX_LINE = 1 << 20
_CHUNK = 1 << 20
_KEPT_BYTES = 1500  # of standard error
_EXIT_SECONDS = 1
_KILL_SECONDS = 60  # for taskkill


class OutputEnded(Exception):
    """The program's output ended."""


class ProtocolError(Exception):
    """The program printed what the protocol has no place for."""


def _advice(program: str) -> str:
    """The likely cure for a program that cannot be started, if there is one."""
    if Path(program).is_file():
        return "; put what runs it before it, or start its name with ./"
    return "; give its words without quotes around them" if " " in program else ""


class PortProcess:
    """A running program. `text` is output that has been read, of which the part from `at` on is unused."""

    def __init__(self, command: Sequence[str], folder: str) -> None:
        program = shutil.which(command[0]) or command[0]  # Windows would not find a .cmd
        try:
            self._process = subprocess.Popen(
                [program, *command[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder if Path(folder).is_dir() else None,  # another machine may lack it
                start_new_session=True,
            )
        except OSError as error:
            reason = f"{error.strerror}{_advice(command[0])}"
            raise BadInput(f"{shlex.join(command)}: it cannot be started: {reason}") from None
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._input, self._output, self._errors = cast(tuple[IO[bytes], ...], pipes)
        self.text = b""
        self.at = 0
        self._error_tail = b""
        self._killed = False
        self._readable = None
        if sys.platform != "win32":  # which cannot watch a pipe
            self._readable = selectors.DefaultSelector()
            self._readable.register(self._output, selectors.EVENT_READ)
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()

    def _read_errors(self) -> None:
        with self._errors:
            while more := os.read(self._errors.fileno(), _CHUNK):
                self._error_tail = (self._error_tail + more)[-_KEPT_BYTES:]

    def send(self, text: bytes | memoryview) -> None:
        """Write to the program's input."""
        try:
            self._input.write(text)
            self._input.flush()
        except (OSError, ValueError):
            pass  # that the program has gone shows in its output

    def wait_for_line(self) -> None:
        """Read until the unused text has a whole line."""
        while self.text.find(b"\n", self.at) < 0:
            if len(self.text) - self.at > _MAX_LINE:
                raise ProtocolError(f"a line of more than {_MAX_LINE:,} bytes")
            while self._readable and not self._readable.select(_EXIT_SECONDS):
                if self._killed:  # but a process that it started has escaped, and holds the pipe open
                    raise OutputEnded
            more = os.read(self._output.fileno(), _CHUNK)
            if not more:
                raise OutputEnded
            self.text = self.text[self.at :] + more
            self.at = 0

    def read_words(self) -> list[str]:
        """Return the words of the next line. A comment has none."""
        self.wait_for_line()
        start = self.at
        self.at = self.text.index(b"\n", self.at) + 1
        words = self.text[start : self.at].decode("utf-8-sig", "replace").split()
        return [] if words and words[0].startswith("#") else words

    def kill(self) -> None:
        """Kill the program and whatever it started, which may be what holds the pipes."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(command, capture_output=True, timeout=_KILL_SECONDS)
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._process.kill()
        self._killed = True

    def _has_ended(self, most: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(most)
        return self._process.returncode is not None

    def _has_read_errors(self, most: float) -> bool:
        self._error_reader.join(most)
        return not self._error_reader.is_alive()

    def _close_input(self) -> None:
        """This waits for any `send` that is stuck, so it has a thread of its own."""
        with contextlib.suppress(OSError):
            self._input.close()

    def end(self, gently: bool) -> str:
        """End the program, and return how it ended and what it last wrote to standard error.

        If `gently`, it first gets a moment to exit by itself. No step waits for ever.
        """
        threading.Thread(target=self._close_input, daemon=True).start()
        if gently:
            within(_EXIT_SECONDS, self._has_ended)
        status = self._process.poll()
        self.kill()
        within(_EXIT_SECONDS, self._has_ended)
        within(_EXIT_SECONDS, self._has_read_errors)
        if self._readable:
            self._readable.close()
        self._output.close()
        how = ""
        if status is not None:
            how = f"exit status {status}" if status >= 0 else f"signal {-status}"
        return "\n".join([how, self._error_tail.decode(errors="replace").strip()]).strip()
