"""A running program, whose output is read as lines."""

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
from verimove.verify.port.asking.watchdog import within

MAX_LINE = 1 << 20
_CHUNK = 1 << 20
_KEPT_BYTES = 1500  # of standard error
_EXIT_SECONDS = 1
_KILL_SECONDS = 60  # for taskkill


class Ended(Exception):
    """The program's output ended."""


class Rubbish(Exception):
    """The program printed what the protocol has no place for."""


def _advice(program: str) -> str:
    if Path(program).is_file():
        return "; put what runs it before it, or start its name with ./"
    return "; give its words without quotes around them" if " " in program else ""


class Child:
    """`text` has what was read, and from `at` on has not been used."""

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
            raise BadInput(
                f"{shlex.join(command)}: it cannot be started: {error.strerror}{_advice(command[0])}"
            ) from None
        pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._input, self._output, self._errors = cast(tuple[IO[bytes], ...], pipes)
        self.text = b""
        self.at = 0
        self._said = b""
        self._killed = False
        self._readable = None
        if sys.platform != "win32":  # which cannot watch a pipe
            self._readable = selectors.DefaultSelector()
            self._readable.register(self._output, selectors.EVENT_READ)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        with self._errors:
            while more := os.read(self._errors.fileno(), _CHUNK):
                self._said = (self._said + more)[-_KEPT_BYTES:]

    def send(self, text: bytes | memoryview) -> None:
        with contextlib.suppress(OSError, ValueError):  # that the program has gone shows in its output
            self._input.write(text)
            self._input.flush()

    def wait_for_line(self) -> None:
        while self.text.find(b"\n", self.at) < 0:
            if len(self.text) - self.at > MAX_LINE:
                raise Rubbish(f"a line of more than {MAX_LINE:,} bytes")
            while self._readable and not self._readable.select(_EXIT_SECONDS):
                if self._killed:  # and something that it started, and that got away, holds the pipe
                    raise Ended
            if not (more := os.read(self._output.fileno(), _CHUNK)):
                raise Ended
            self.text = self.text[self.at :] + more
            self.at = 0

    def words(self) -> list[str]:
        """Of the next line. A comment has none."""
        self.wait_for_line()
        start = self.at
        self.at = self.text.index(b"\n", self.at) + 1
        words = self.text[start : self.at].decode("utf-8-sig", "replace").split()
        return [] if words and words[0].startswith("#") else words

    def kill(self) -> None:
        """With whatever it started, which may be what holds the pipes."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                subprocess.run(
                    command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_KILL_SECONDS
                )
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._process.kill()
        self._killed = True

    def _has_ended(self, most: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(most)
        return self._process.returncode is not None

    def _has_said_all(self, most: float) -> bool:
        self._listener.join(most)
        return not self._listener.is_alive()

    def _close_input(self) -> None:
        """This waits for any `send` that is stuck, so it has a thread of its own."""
        with contextlib.suppress(OSError):
            self._input.close()

    def end(self, gently: bool) -> str:
        """Say how it ended, and what it last wrote to standard error. No step waits for ever."""
        closer = threading.Thread(target=self._close_input, daemon=True)
        if gently:
            closer.start()
            within(_EXIT_SECONDS, self._has_ended)
        status = self._process.poll()
        self.kill()
        if not gently:
            closer.start()
        within(_EXIT_SECONDS, self._has_ended)
        within(_EXIT_SECONDS, self._has_said_all)
        if self._readable:
            self._readable.close()
        self._output.close()
        how = "" if status is None else f"exit status {status}" if status >= 0 else f"signal {-status}"
        return "\n".join([how, self._said.decode(errors="replace").strip()]).strip()
