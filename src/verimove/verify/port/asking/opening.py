"""Ports from commands and from functions."""

from collections.abc import Callable, Sequence
from typing import Any

from verimove.arguments import flag, real
from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.verify.port.asking.callables import Functions
from verimove.verify.port.asking.ports import Offer, Port
from verimove.verify.port.asking.programs import Program

TIMEOUT = 3.0
MOST_TIMEOUT = 86400
AnyPort = Port | Callable[..., Any] | Sequence[StrPath]


def program(command: Sequence[StrPath], timeout: float = TIMEOUT) -> Port:
    """A port that speaks the line protocol."""
    return Program([str(each) for each in command], _seconds(timeout))


def functions(
    move: Callable[..., Any] | None = None,
    trace: Callable[..., Any] | None = None,
    contents: Callable[..., Any] | None = None,
    *,
    fields: Sequence[str] = (),
    settings: Sequence[str] = (),
    details: Sequence[str] = (),
    hit: Sequence[str] = (),
    batches: bool = False,
    timeout: float = TIMEOUT,
) -> Port:
    """A port that is Python functions. docs/ports.md describes them."""
    given = {"move": move, "trace": trace, "contents": contents}
    offer = Offer(
        fields if move else None,
        settings,
        details,
        hit if trace else None,
        bool(contents),
        "given",
        not flag(batches, "batches"),
    )
    return Functions({name: each for name, each in given.items() if each}, offer, _seconds(timeout))


def _seconds(timeout: float) -> float:
    if not (seconds := real(timeout, "timeout", 0, MOST_TIMEOUT)):
        raise BadInput("timeout must be more than 0")
    return seconds


def open_port(port: AnyPort) -> Port:
    if isinstance(port, str):
        raise TypeError("a command is a list of its words")
    return port if isinstance(port, Port) else functions(port) if callable(port) else program(port)
