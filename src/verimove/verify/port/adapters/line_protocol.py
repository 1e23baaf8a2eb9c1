"""The adapter for a port that is a program, which speaks the line protocol of docs/ports.md."""

import shlex
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.io import StrPath, cache
from verimove.maps import World, map_export
from verimove.recordings.tables import number_of
from verimove.verify.port.adapters import base
from verimove.verify.port.adapters.base import TIMEOUT, AskedBatch, Breakage, Port, Query, RequestFormat
from verimove.verify.port.adapters.line_codec import from_lines, to_lines
from verimove.verify.port.adapters.process import OutputEnded, PortProcess, ProtocolError
from verimove.verify.port.adapters.watchdog import Watchdog
from verimove.verify.port.rows import POINT_QUERY, TRACE_QUERY

_GREETING = "verimove 1"  # with the protocol's version
_COLLISIONS = ("ask", "json", "bsp", "own")
_DECLARATIONS = ("collision", "move", "inputs", "settings", "details", "trace", "contents", "ready")
_LISTS = {"move", "inputs", "settings", "details", "trace"}
_START_TIMEOUTS = 10  # to start, and to load a map
_MOST_LOGGED_QUERIES = 100_000
_MOST_REMEMBERED_QUERIES = 1000
_HIT = b"hit %d %d %r %r %r %r %r %r %r %r %d %d %d\n"
_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity as a binary32


def program(command: Sequence[StrPath], timeout: float = TIMEOUT) -> Port:
    """Start a program that speaks the line protocol, and return it as a port for `check_port` or `rerun`.

    `command` is a list of its words. `timeout` is the seconds without an answer that count as a hang;
    starting, and loading a map, may take ten times as long. `BadInput` is raised if the program does not
    start and declare itself, or unless `timeout` is more than 0 and at most a day.
    """
    return ProgramPort([str(each) for each in command], base.checked_timeout(timeout))


class ProgramPort(Port):
    """A port that runs in a child process. A copy or a pickle of it starts a process of its own."""

    def __init__(self, command: list[str], timeout: float) -> None:
        self.command = command
        self.timeout = timeout
        self._folder = str(Path.cwd())
        self._process: PortProcess | None = None
        self._loaded_world: World | None = None
        self._start()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_process": None, "_loaded_world": None}

    def stop(self) -> None:
        """Close the program's input, and kill it if it does not end."""
        self._end(gently=True)

    def _end(self, gently: bool) -> str:
        process = self._process
        self._process = None
        self._loaded_world = None
        return process.end(gently) if process else ""

    def _start(self, world: World | None = None) -> PortProcess:
        """See that the program runs and has the map. One that fails before its first case is bad input."""
        map_file = None
        if world and world is not self._loaded_world and self.declared.collision in ("json", "bsp"):
            map_file = _export_map(world, self.declared.collision)
        if self._process and not map_file:
            return self._process
        is_new = self._process is None
        process = self._process or PortProcess(self.command, self._folder)
        self._process = process
        stage = "it said `ready`"
        try:
            with Watchdog(self.timeout * _START_TIMEOUTS, process.kill) as watchdog:
                if is_new:
                    self.declared = _read_declarations(process)
                if map_file:
                    stage = "it had loaded the map"
                    self._loaded_world = world
                    process.send(f"map {map_file}\n".encode())
                    _expect(process, "ok")
        except (OutputEnded, ProtocolError) as error:
            what = " ".join(self._end_after(error, watchdog).text.split())
            raise BadInput(f"{shlex.join(self.command)}: before {stage}, {what}") from None
        except BaseException:
            self._end(gently=False)
            raise
        return process

    def _end_after(self, error: Exception, watchdog: Watchdog) -> Breakage:
        """End the process after an error, and say what went wrong."""
        ending = self._end(gently=isinstance(error, OutputEnded) and not watchdog.expired)
        if watchdog.expired:
            text = f"the port gave no answer in {watchdog.seconds:g} s (does it flush its output?)"
            return Breakage("hang", text)
        if isinstance(error, ProtocolError):
            return Breakage("rubbish", f"the port printed {error}")
        return Breakage("crash", f"the port ended: {ending or 'it closed its output'}")

    def _ask_span(self, batch: AskedBatch, span: range, singly: bool) -> tuple[int, Breakage | None]:
        process = self._start(batch.world)
        at = span.start
        request = batch.request
        cases = batch.cases[at : span.stop, request.sent]
        text, starts = to_lines(request.kind, cases, request.case.floats[request.sent])
        server = _QueryServer(batch) if self.declared.collision == "ask" else None
        try:
            with Watchdog(self.timeout, process.kill) as watchdog:
                if not singly:  # from a thread, since the port's answers fill the other pipe meanwhile
                    threading.Thread(target=process.send, args=[text], daemon=True).start()
                while at < span.stop:
                    if singly:
                        process.send(text[starts[at - span.start] : starts[at - span.start + 1]])
                    end = at + 1 if singly else span.stop
                    count, status = _read_answers(process, request, batch.words[at:end], server)
                    batch.statuses[at : at + count] = status
                    at += count
                    watchdog.reset()
        except (OutputEnded, ProtocolError) as error:
            return at, self._end_after(error, watchdog)
        except BaseException:
            self._end(gently=False)
            raise
        if watchdog.expired:  # just as the last answer came
            self._end(gently=False)
        return at, None


class _QueryServer:
    """Answers the `trace` and `contents` requests that a port makes while it works on a batch."""

    def __init__(self, batch: AskedBatch) -> None:
        self.world = batch.world
        self.log = batch.queries
        self.trace = np.zeros((1, len(TRACE_QUERY)), np.int32)
        self.point = np.zeros((1, len(POINT_QUERY)), np.int32)
        self._trace_arguments = (
            *self.trace[0, :-1].view(np.float32).reshape(4, 3),
            self.trace[0, -1:].reshape(()),
        )
        self._rows = {"trace": (self.trace, TRACE_QUERY), "contents": (self.point, POINT_QUERY)}
        self._answers: dict[bytes, bytes] = {}  # by the request's line, since a frame repeats many

    def answer_line(self, line: bytes) -> bytes:
        """The fast path, for a line that starts with `trace ` or `contents `."""
        if self.log is None and (known := self._answers.get(line)):
            return known
        if len(self._answers) == _MOST_REMEMBERED_QUERIES:
            self._answers.clear()
        kind = "trace" if line.startswith(b"trace") else "contents"
        row, layout = self._rows[kind]
        is_plain = from_lines(kind, line, 0, row, layout.floats)[0]
        answer = self._answer(kind) if is_plain else self.answer_words(line.decode(errors="replace").split())
        self._answers[line] = answer
        return answer

    def answer_words(self, words: list[str]) -> bytes:
        """Answer any request."""
        row, layout = self._rows[words[0]]
        row[0] = _parse_numbers(words, layout.floats)
        return self._answer(words[0])

    def _answer(self, kind: str) -> bytes:
        log = self.log if self.log is not None and len(self.log) < _MOST_LOGGED_QUERIES else None
        if kind == "contents":
            point = self.point[0].view(np.float32)
            contents = int(self.world.contents(point))
            if log is not None:
                log.append(Query(tuple(point.tolist()), (contents,)))
            return b"holds %d\n" % contents
        allsolid, startsolid, fraction, endpos, normal, *rest = self.world.trace(
            *self._trace_arguments
        ).item()
        if log is not None:
            arguments = *self.trace[0, :-1].view(np.float32).tolist(), int(self.trace[0, -1])
            log.append(Query(arguments, (fraction, normal, allsolid)))
        line = _HIT % (allsolid, startsolid, fraction, *endpos.tolist(), *normal.tolist(), *rest)
        return line.replace(b"nan", b"NaN").replace(b"inf", b"Infinity")


def _read_answers(
    process: PortProcess, request: RequestFormat, rows: Array, server: _QueryServer | None
) -> tuple[int, int]:
    """Read at least one answer into `rows`, and serve the port's queries. Return the count and status."""
    reply = request.reply
    floats = request.result.floats[request.read]
    while True:
        process.wait_for_line()
        if server and process.text.startswith((b"trace ", b"contents "), process.at):
            start, process.at = process.at, process.text.index(b"\n", process.at) + 1
            process.send(server.answer_line(process.text[start : process.at]))
            continue
        if process.text.startswith(reply.encode(), process.at):  # the fast path, for many plain lines
            count, process.at = from_lines(reply, process.text, process.at, rows, floats)
            if count:
                return count, base.ANSWERED
        words = process.read_words()
        if not words:
            continue
        if words[0] == "skip":
            return 1, base.SKIPPED
        if words[0] == reply:
            rows[0] = _parse_numbers(words, floats)
            return 1, base.ANSWERED
        if words[0] not in ("trace", "contents") or not server:
            line = " ".join(words)
            raise ProtocolError(f"{line!r:.120}, where a line that starts with `{reply}` was due")
        process.send(server.answer_words(words))


def _parse_numbers(words: list[str], floats: Array) -> Array:
    """Make a row of all the words of a line but its first. `floats` says which are floats."""
    if len(words) - 1 != len(floats):
        raise ProtocolError(f"`{words[0]}` with {len(words) - 1} numbers, where {len(floats)} were due")
    row = np.zeros(len(floats), np.int32)
    for at, word in enumerate(words[1:]):
        try:
            value = number_of(word.lower())
            if floats[at]:
                row.view(np.float32)[at] = value if abs(value) < _OVERFLOW else value * np.inf
            elif value.is_integer() and -(1 << 31) <= value < 1 << 32:
                row.view(np.uint32)[at] = int(value) & 0xFFFFFFFF
            else:
                raise ValueError
        except (ValueError, OverflowError):
            kind = "a number" if floats[at] else "a 32-bit integer"
            message = f"{word!r:.40} as number {at + 1} of `{words[0]}`, where {kind} was due"
            raise ProtocolError(message) from None
    return row


def _next_words(process: PortProcess) -> list[str]:
    """The words of the next line that is neither empty nor a comment."""
    while True:
        if words := process.read_words():
            return words


def _expect(process: PortProcess, expected: str) -> None:
    if (words := _next_words(process)) != expected.split():
        raise ProtocolError(f"{' '.join(words)!r:.120}, where `{expected}` was due")


def _read_declarations(process: PortProcess) -> base.Declarations:
    _expect(process, _GREETING)
    said: dict[str, list[str]] = {}
    while "ready" not in said:
        first, *names = _next_words(process)
        if first not in _DECLARATIONS:
            raise ProtocolError(f"{first!r:.40}, which is no declaration{suggestion(first, _DECLARATIONS)}")
        said.setdefault(first, []).extend(names)
    collision = " ".join(said.get("collision", ["own"]))
    if collision not in _COLLISIONS:
        raise ProtocolError(f"`collision {collision:.40}`, where one of {', '.join(_COLLISIONS)} was due")
    lists: dict[str, Any] = {key: said[key] for key in said.keys() & _LISTS}
    asks = collision == "ask"
    return base.Declarations(**lists, contents="contents" in said, collision=collision, one_at_a_time=asks)


def _export_map(world: World, kind: str) -> Path:
    key = world.sha256, world.collision, world.bsp.shaders.tobytes(), kind
    return cache.plain_file("maps", key, f".{kind}", lambda file: map_export.export(world, file))
