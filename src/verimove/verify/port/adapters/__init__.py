"""Adapters, which put cases to a port behind one interface, `Port`.

base.py              `Port`, what a port declares, and carrying on after a case that breaks it
declared_fields.py   the names and masks in its declarations
python_functions.py  a port that is Python functions
line_protocol.py     a port that is a program, which speaks the protocol of docs/ports.md
line_codec.py        rows of words to lines of that protocol, and back
process.py           starting, reading and ending that program
watchdog.py          timeouts
"""

from collections.abc import Callable, Sequence
from typing import Any

from verimove.io import StrPath
from verimove.verify.port.adapters.base import Port
from verimove.verify.port.adapters.line_protocol import program
from verimove.verify.port.adapters.python_functions import functions

AnyPort = Port | Callable[..., Any] | Sequence[StrPath]


def open_port(port: AnyPort) -> Port:
    """Choose the adapter for whatever a user gave as a port."""
    if isinstance(port, Port):
        return port
    if isinstance(port, str):
        raise TypeError("a command is a list of its words")
    return functions(port) if callable(port) else program(port)
