"""A port that is a program, spoken to over the line protocol of docs/ports.md."""

import shlex
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, suggestion
from verimove.io import cache
from verimove.maps import World, exporting
from verimove.recordings.tables import number_of
from verimove.verify.port.asking import lines
from verimove.verify.port.asking.child import Child, Ended, Rubbish
from verimove.verify.port.asking.ports import ANSWERED, SKIPPED, Answers, Form, Offer, Port, Trouble
from verimove.verify.port.asking.watchdog import Watchdog
from verimove.verify.port.wording import trace_text
from verimove.verify.port.words import POINT, TRACE

VERSION = "1"
_COLLISIONS = ("ask", "json", "bsp", "own")
_DECLARATIONS = ("collision", "move", "settings", "details", "trace", "contents", "ready")
_START_TIMEOUTS = 10  # to start, and to load a map
_MOST_QUESTIONS = 200  # that are kept
_OVERFLOW = 2.0**128 - 2.0**103  # the least that rounds to infinity as a binary32


class Program(Port):
    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self.command = [str(each) for each in command]
        self.timeout = timeout
        self._folder = str(Path.cwd())
        self._child: Child | None = None
        self._world: World | None = None
        self._start()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_child": None, "_world": None}

    def stop(self) -> None:
        self._end(gently=True)

    def _end(self, gently: bool) -> str:
        child = self._child
        self._child = None
        self._world = None
        return child.end(gently) if child else ""

    def _start(self, world: World | None = None) -> Child:
        """A port that fails before its first case is bad input."""
        wanted = (
            world if world and world is not self._world and self.offer.collision in ("json", "bsp") else None
        )
        file = wanted and _map_file(wanted, self.offer.collision)
        if self._child and not file:
            return self._child
        new = self._child is None
        stage = "it said `ready`"
        child = self._child = self._child or Child(self.command, self._folder)
        try:
            with Watchdog(self.timeout * _START_TIMEOUTS, child.kill) as dog:
                self.offer = _greeting(child) if new else self.offer
                if file:
                    stage = "it had loaded the map"
                    self._world = wanted
                    child.send(f"map {file}\n".encode())
                    _expect(child, ["ok"])
        except (Ended, Rubbish) as error:
            what = " ".join(self._trouble(error, dog).text.split())
            raise BadInput(f"{shlex.join(self.command)}: before {stage}, {what}") from None
        except BaseException:
            self._end(gently=False)
            raise
        return child

    def _trouble(self, error: Exception, dog: Watchdog) -> Trouble:
        ending = self._end(gently=isinstance(error, Ended) and not dog.barked)
        if dog.barked:
            return Trouble(
                "hang", f"the port gave no answer in {dog.seconds:g} s (does it flush its output?)"
            )
        if isinstance(error, Rubbish):
            return Trouble("rubbish", f"the port printed {error}")
        return Trouble("crash", f"the port ended: {ending or 'it closed its output'}")

    def _run(
        self, world: World, form: Form, cases: Array, answers: Answers, span: range, singly: bool
    ) -> tuple[int, Trouble | None]:
        child = self._start(world)
        at = span.start
        floats = form.result.floats[form.read]
        text, starts = lines.to_lines(
            form.kind, cases[at : span.stop, form.sent], form.case.floats[form.sent]
        )
        try:
            with Watchdog(self.timeout, child.kill) as dog:
                if not singly:  # from a thread, since the port's answers fill the other pipe meanwhile
                    threading.Thread(target=child.send, args=[text], daemon=True).start()
                while at < span.stop:
                    if singly:
                        child.send(text[starts[at - span.start] : starts[at - span.start + 1]])
                    end = at + 1 if singly else span.stop
                    count, status = self._hear(world, child, form, answers.words[at:end], floats)
                    answers.statuses[at : at + count] = status
                    at = at + count
                    dog.feed()
        except (Ended, Rubbish) as error:
            return at, self._trouble(error, dog)
        except BaseException:
            self._end(gently=False)
            raise
        if dog.barked:  # just as the last answer came
            self._end(gently=False)
        return at, None

    def _hear(self, world: World, child: Child, form: Form, rows: Array, floats: Array) -> tuple[int, int]:
        """Read at least one answer. Say how many, and their status."""
        while True:
            child.wait_for_line()
            if child.text.startswith(form.reply.encode(), child.at):
                count, child.at = lines.from_lines(form.reply, child.text, child.at, rows, floats)
                if count:
                    return count, ANSWERED
            words = child.words()
            if words[:1] == ["skip"]:
                return 1, SKIPPED
            if words[:1] == [form.reply]:
                rows[0] = _row(words, floats)
                return 1, ANSWERED
            if words[:1] in (["trace"], ["contents"]) and self.offer.collision == "ask":
                child.send(self._answer(world, words))
            elif words:
                raise Rubbish(
                    f"{' '.join(words)!r:.120}, where a line that starts with `{form.reply}` was due"
                )

    def _answer(self, world: World, words: list[str]) -> bytes:
        row = _row(words, (TRACE if words[0] == "trace" else POINT).floats)
        vectors = row.view(np.float32)
        if words[0] == "contents":
            return b"holds %d\n" % world.contents(vectors)
        hit = world.trace(vectors[:3], vectors[3:6], vectors[6:9], vectors[9:12], row[12:].reshape(()))
        if self.questions is not None and len(self.questions) < _MOST_QUESTIONS:
            self.questions.append(
                trace_text(vectors[:3], vectors[3:6], hit.fraction, hit.normal, hit.allsolid)
            )
        allsolid, startsolid, fraction, endpos, normal, *rest = hit.item()
        numbers = int(allsolid), int(startsolid), fraction, *endpos.tolist(), *normal.tolist(), *rest
        return (
            f"hit {' '.join(map(str, numbers))}\n".replace("nan", "NaN").replace("inf", "Infinity").encode()
        )


def _row(words: list[str], floats: Array) -> Array:
    if len(words) - 1 != len(floats):
        raise Rubbish(f"`{words[0]}` with {len(words) - 1} numbers, where {len(floats)} were due")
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
            raise Rubbish(f"{word!r:.40} as number {at + 1} of `{words[0]}`, where {kind} was due") from None
    return row


def _next_words(child: Child) -> list[str]:
    while not (words := child.words()):
        pass
    return words


def _expect(child: Child, expected: list[str]) -> None:
    if (words := _next_words(child)) != expected:
        raise Rubbish(f"{' '.join(words)!r:.120}, where `{' '.join(expected)}` was due")


def _greeting(child: Child) -> Offer:
    _expect(child, ["verimove", VERSION])
    said: dict[str, list[str]] = {}
    while "ready" not in said:
        first, *names = _next_words(child)
        said[first] = said.get(first, []) + names
        if first not in _DECLARATIONS:
            raise Rubbish(f"{first!r:.40}, which is no declaration{suggestion(first, _DECLARATIONS)}")
    if (collision := " ".join(said.get("collision", ["own"]))) not in _COLLISIONS:
        raise Rubbish(f"`collision {collision:.40}`, where one of {', '.join(_COLLISIONS)} was due")
    fields = said.get("move"), said.get("settings", ()), said.get("details", ()), said.get("trace")
    return Offer(*fields, "contents" in said, collision, collision == "ask")


def _map_file(world: World, kind: str) -> Path:
    key = world.sha256, world.bsp.shaders.tobytes(), kind
    return cache.plain_file("maps", key, f".{kind}", lambda file: exporting.export(world, file))
