"""A port that is Python functions."""

import copy
import ctypes
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.maps import World
from verimove.verify.port import words
from verimove.verify.port.asking.ports import ANSWERED, SKIPPED, Answers, Form, Offer, Port, Trouble
from verimove.verify.port.asking.watchdog import Watchdog

_BATCH = 4096
_BATCH_TIMEOUTS = 10  # the first call may compile


class _Hung(BaseException):
    """Raised inside a function that takes too long."""


@dataclass
class Functions(Port):
    """docs/ports.md has their signatures. Unless the offer is slow, they take arrays of cases."""

    functions: Mapping[str, Callable[..., Any]]
    offer: Offer
    timeout: float

    def __deepcopy__(self, _: object) -> "Functions":
        """The functions are the user's, and stay shared."""
        return Functions(dict(self.functions), copy.deepcopy(self.offer), self.timeout)

    def stop(self) -> None:
        pass

    def _run(
        self, world: World, form: Form, cases: Array, answers: Answers, span: range, singly: bool
    ) -> tuple[int, Trouble | None]:
        at = span.start
        step = 1 if singly else _BATCH
        thread = ctypes.c_ulong(threading.get_ident())

        def interrupt() -> None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Hung))

        try:
            with Watchdog(self.timeout * (1 if singly and at else _BATCH_TIMEOUTS), interrupt) as dog:
                for at in span[::step]:
                    some = slice(at, min(at + step, span.stop))
                    result = self._call(world, form, cases[some].copy())
                    if trouble := result is not None and _store(form, result, answers.words[some]):
                        return at, trouble
                    answers.statuses[some] = SKIPPED if result is None else ANSWERED
                    dog.feed()
        except _Hung:
            return at, Trouble("hang", f"the port gave no answer in {dog.seconds:g} s")
        except (Exception, SystemExit) as error:
            where = traceback.format_tb(error.__traceback__)[-1].strip()
            return at, Trouble("crash", f"the port raised {error!r:.200}\n{where}")
        return span.stop, None

    def _call(self, world: World, form: Form, cases: Array) -> Any:
        one = 0 if self.offer.slow else slice(None)
        if form.kind != "move":
            queries = form.case.view(cases)
            return self.functions[form.kind](
                world, *(queries[name][one] for name in queries.dtype.names or ())
            )
        states, commands, settings = words.frame_arguments(form.case, cases)
        own = {
            form.case.names[at]: settings[form.case.names[at]][one]
            for at in form.case.find(self.offer.settings)
        }
        return self.functions["move"](world, states[one], commands[one], **own)


def _store(form: Form, result: Any, room: Array) -> Trouble | None:
    """A result gives fields by name, or is a pair of such: the state and the details."""
    parts = (
        [{"point_contents": result}]
        if form.kind == "contents"
        else result
        if type(result) is tuple
        else [result] * 2
    )
    rows = np.zeros((len(room), len(form.result)), np.int32)
    fields = form.result.view(rows)
    for name in dict.fromkeys(form.result.owners[at] for at in form.read):
        try:
            part = parts[-1] if form.kind == "move" and name not in words.STATE.owners else parts[0]
            fields[name] = np.reshape(part[name], fields[name].shape)
        except (TypeError, ValueError, LookupError, OverflowError):
            return Trouble("rubbish", f"the port returned {result!r:.120}, which has no proper {name}")
    room[:] = rows[:, form.read]
    return None
