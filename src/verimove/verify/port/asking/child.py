"""A running program, whose output is read as lines."""

import contextlib
import os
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

MAX_LINE = 1 << 20
_CHUNK = 1 << 20
_KEPT_BYTES = 1500  # of standard error
_EXIT_SECONDS = 1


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
        self.text, self.at, self._said = b"", 0, b""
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
            if not (more := os.read(self._output.fileno(), _CHUNK)):
                raise Ended
            self.text, self.at = self.text[self.at :] + more, 0

    def words(self) -> list[str]:
        """Of the next line. A comment has none."""
        self.wait_for_line()
        start, self.at = self.at, self.text.index(b"\n", self.at) + 1
        words = self.text[start : self.at].decode("utf-8-sig", "replace").split()
        return [] if words and words[0].startswith("#") else words

    def kill(self) -> None:
        """With whatever it started, which may be what holds the pipes."""
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True)
        else:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def end(self, gently: bool) -> str:
        """Say how it ended, and what it last wrote to standard error."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if gently:
                self._input.close()
                self._process.wait(_EXIT_SECONDS)
        status = self._process.poll()
        self.kill()
        self._process.wait()
        self._listener.join(_EXIT_SECONDS)
        for pipe in (self._input, self._output):
            with contextlib.suppress(OSError):
                pipe.close()
        how = "" if status is None else f"exit status {status}" if status >= 0 else f"signal {-status}"
        return "\n".join([how, self._said.decode(errors="replace").strip()]).strip()
