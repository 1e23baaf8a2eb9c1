"""The adapter for a port that is Python functions."""

import copy
import ctypes
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from verimove.arguments import Array, flag
from verimove.maps import World
from verimove.verify.port.adapters import base
from verimove.verify.port.adapters.base import TIMEOUT, AskedBatch, Breakage, Port, RequestFormat
from verimove.verify.port.adapters.watchdog import Watchdog
from verimove.verify.port.rows import STATE, unpack_frames

_BATCH = 4096
_LONG_TIMEOUTS = 10  # for a batch, and for the first call, which may compile


def functions(
    move: Callable[..., Any] | None = None,
    trace: Callable[..., Any] | None = None,
    contents: Callable[..., Any] | None = None,
    *,
    fields: Sequence[str] = (),
    inputs: Sequence[str] = (),
    settings: Sequence[str] = (),
    details: Sequence[str] = (),
    hit: Sequence[str] = (),
    batches: bool = False,
    timeout: float = TIMEOUT,
) -> Port:
    """Return a port that is Python functions, for `check_port` or `rerun`.

    `move(world, state, command, **settings)` returns the next state, or with `details` a pair of the state
    and the details. `trace(world, start, end, mins, maxs, mask)` returns a hit, and `contents(world, point)`
    an integer. A result is anything that gives fields by name, or None to skip the case. An exception counts
    as a crash.

    `fields`, `inputs`, `settings`, `details` and `hit` name what the port handles, as the protocol's
    declarations do. No `fields` or no `hit` means all. `inputs` are fields of the state that are varied and
    not compared. An integer's name may have a mask of the bits that are meant, as in "eFlags&0x1100" or
    "eFlags&~0x100". With `batches`, each argument but `world` is an array of cases.

    `timeout` is the seconds without an answer that count as a hang. `BadInput` is raised unless it is more
    than 0 and at most a day.
    """
    declared = base.Declarations(
        move=fields if move else None,
        inputs=inputs,
        settings=settings,
        details=details,
        trace=hit if trace else None,
        contents=bool(contents),
        collision="given",
        one_at_a_time=not flag(batches, "batches"),
    )
    by_kind = {"move": move, "trace": trace, "contents": contents}
    return FunctionPort(by_kind, declared, base.checked_timeout(timeout))


class _Hung(BaseException):
    """Raised inside a function that takes too long."""


@dataclass
class FunctionPort(Port):
    """A port that has a Python function for each kind of request."""

    functions: Mapping[str, Any]  # None for a kind that is not declared
    declared: base.Declarations
    timeout: float

    def __deepcopy__(self, _: object) -> "FunctionPort":
        """The functions are the user's, and stay shared."""
        return FunctionPort(dict(self.functions), copy.deepcopy(self.declared), self.timeout)

    def _ask_span(self, batch: AskedBatch, span: range, singly: bool) -> tuple[int, Breakage | None]:
        at = span.start
        step = 1 if singly else _BATCH
        seconds = self.timeout if singly and at > 0 else self.timeout * _LONG_TIMEOUTS
        thread = ctypes.c_ulong(threading.get_ident())

        def interrupt() -> None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Hung))

        try:
            with Watchdog(seconds, interrupt) as watchdog:
                for at in span[::step]:
                    some = slice(at, min(at + step, span.stop))
                    result = self._call(batch.world, batch.request, batch.cases[some].copy())
                    if result is not None and (rubbish := _store(batch.request, result, batch.words[some])):
                        return at, rubbish
                    batch.statuses[some] = base.SKIPPED if result is None else base.ANSWERED
                    watchdog.reset()
        except _Hung:
            return at, Breakage("hang", f"the port gave no answer in {seconds:g} s")
        except (Exception, SystemExit) as error:
            where = traceback.format_tb(error.__traceback__)[-1].strip()
            return at, Breakage("crash", f"the port raised {error!r:.200}\n{where}")
        return span.stop, None

    def _call(self, world: World, request: RequestFormat, cases: Array) -> Any:
        function = self.functions[request.kind]
        layout = request.case
        which = 0 if self.declared.one_at_a_time else slice(None)
        if request.kind != "move":
            queries = layout.view(cases)
            return function(world, *(queries[name][which] for name in queries.dtype.names or ()))
        states, commands, settings = unpack_frames(layout, cases)
        names = [layout.names[at] for at in layout.find(self.declared.settings)]
        keywords = {name: settings[name][which] for name in names}
        return function(world, states[which], commands[which], **keywords)


def _store(request: RequestFormat, result: Any, words: Array) -> Breakage | None:
    """Copy a function's result into `words`, or say why it is rubbish."""
    parts: Sequence[Any] = result if type(result) is tuple else [result]
    if request.kind == "contents":
        parts = [{"point_contents": result}]
    rows = np.zeros((len(words), len(request.result)), np.int32)
    fields = request.result.view(rows)
    for name in dict.fromkeys(request.result.owners[at] for at in request.read):
        is_detail = request.kind == "move" and name not in STATE.owners
        try:
            part = parts[-1] if is_detail else parts[0]
            fields[name] = np.reshape(part[name], fields[name].shape)
        except (TypeError, ValueError, LookupError, OverflowError):
            return Breakage("rubbish", f"the port returned {result!r:.120}, which has no proper {name}")
    words[:] = rows[:, request.read]
    return None
