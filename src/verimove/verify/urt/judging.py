"""Holding an oracle to a caught call. Probes and real runs are judged alike.

The oracle starts from the same memory and arguments. It must make the same calls in the same order, with the
same arguments and the same memory at each, and is given what each callee did. It must end with the same
memory and result.
"""

from typing import Any

import numpy as np

from verimove.oracles.urt import TRACE, Function, Game, Kind, Oracle
from verimove.verify.urt.catching import FORMATS, Caught
from verimove.verify.urt.scene import INDEX, PLACES, Snapshot, name_of, words


class _Disagreement(Exception):
    pass


def judge(oracle: Oracle, caught: Caught) -> str | None:
    """The first thing in which they differ, if any."""
    function = caught.function
    replay = _Replay(caught)
    arguments = [
        FORMATS[kind].decode(data) for kind, data in zip(function.parameters, caught.arguments, strict=True)
    ]
    try:
        with np.errstate(all="ignore"):
            result = oracle(Game(replay), *arguments)
        if extra := next(replay.calls, None):
            raise _Disagreement(f"the module calls {extra.function.name}, and the oracle makes no more calls")
        replay.compare(caught.after, "at the end")
        if function.result:
            _compare("the result", caught.result, FORMATS[function.result].encode(result))
    except _Disagreement as disagreement:
        return str(disagreement)
    except IndexError:  # only a changed module puts a weapon or a touch outside its table
        return "the oracle is led outside a table"
    return None


def _compare(what: str, got: bytes, expected: bytes) -> None:
    if got != expected:
        raise _Disagreement(f"{what} is {words(got)}, and the oracle has {words(expected)}")


class _Replay:
    def __init__(self, caught: Caught) -> None:
        self.calls = iter(caught.calls)
        self._adopt(caught.before)

    def read(self, address: int, size: int) -> bytes:
        span = self._span(address, size)
        if 0 in self.known[span]:
            raise _Disagreement(f"the oracle reads {name_of(address)}, which nobody supplied")
        return bytes(self.data[span])

    def write(self, address: int, data: bytes) -> None:
        span = self._span(address, len(data))
        self.data[span] = data
        self.known[span] = b"\1" * len(data)

    def call(self, function: Function, arguments: tuple[Any, ...]) -> Any:
        made = next(self.calls, None)
        if made is None or made.function is not function:
            instead = f"calls {made.function.name}" if made else "makes no more calls"
            raise _Disagreement(f"the module {instead}, and the oracle calls {function.name}")
        for number, (kind, value) in enumerate(zip(function.parameters, arguments, strict=True)):
            if kind is not Kind.TRACE or value is not None:
                _compare(
                    f"argument {number} of {function.name}",
                    made.arguments[number],
                    FORMATS[kind].encode(value),
                )
            elif not made.answers_in_a_local:
                raise _Disagreement(f"{function.name} is told to answer outside the stack")
        self.compare(made.before, f"at the call of {function.name}")
        self._adopt(made.after)
        if function.result and not made.result:
            raise _Disagreement(f"the oracle needs the result of {function.name}, which nobody supplied")
        result = FORMATS[function.result].decode(made.result) if function.result else None
        return (result, TRACE.decode(made.trace)) if made.trace else result

    def compare(self, real: Snapshot, when: str) -> None:
        own = Snapshot(bytes(self.data), bytes(self.known))
        if own != real:
            at = own.differences(real)[0]
            raise _Disagreement(
                f"{when}, {name_of(PLACES[at])} is {real.word(at)}, and the oracle has {own.word(at)}"
            )

    def _adopt(self, snapshot: Snapshot) -> None:
        self.data = bytearray(snapshot.data)
        self.known = bytearray(snapshot.known)

    def _span(self, address: int, size: int) -> slice:
        start = INDEX.get(address)
        if start is None or INDEX.get(address + size - 1) != start + size - 1:
            raise _Disagreement(f"the oracle is led to byte {address}, which is no part of the player")
        return slice(start, start + size)
