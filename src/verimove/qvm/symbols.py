"""Names for a module's functions, data and system calls."""

import re
import tomllib
from importlib import resources
from typing import NamedTuple

from verimove.errors import BadInput, reading
from verimove.io import StrPath, read_text
from verimove.qvm.module import Module

MAX_BYTES = 16 << 20
_LINE = re.compile(r"([0-3])\s+([0-9a-fA-F]{1,8})\s+(\S+)")
_STACK_MARKS = ("_stackStart", "_stackEnd")  # q3asm may list these among the code


class Symbols(NamedTuple):
    code: dict[int, str]  # by the target of a CALL, which is negative for a system call
    data: dict[int, str]  # by address


def read_symbols(path: StrPath, module: Module) -> Symbols:
    """The .map file of `q3asm -m`. A line has a segment (code, data, literals, bss), an offset, a name."""
    symbols = Symbols({}, {})
    starts = {"1": 0, "2": len(module.data), "3": len(module.data) + len(module.literals)}
    with reading(path):
        for number, line in enumerate(read_text(path, MAX_BYTES, "replace").splitlines(), 1):
            if not line.strip():
                continue
            if not (match := _LINE.fullmatch(line.strip())):
                raise BadInput(
                    f"line {number}: expected a segment from 0 to 3, a hexadecimal value and a name"
                )
            segment = match[1]
            value = int(match[2], 16)
            name = match[3]
            if name in _STACK_MARKS:
                continue
            if segment in starts:
                symbols.data[starts[segment] + value] = name
            elif value >> 31:
                symbols.code[value - (1 << 32)] = name
            elif module.is_function(value):
                symbols.code[value] = name
            else:
                raise BadInput(
                    f"line {number}: {name} is at instruction {value}, where no function of {module.source} "
                    "starts. Are these the symbols of another build?"
                )
        if not any(symbols):
            raise BadInput("there are no symbols in it")
    return symbols


def kind_of(module: Module, calls: set[int]) -> str | None:
    """game, cgame or ui. A file does not say, but its name may, and the game has no system calls 46 to 99."""
    name = re.split(r"[/\\(]", module.source.lower())[-1]
    if match := re.match("(cgame|ui)(?![a-z])", name):
        return match[1]
    return None if any(46 <= ~target < 100 for target in calls) and "qagame" not in name else "game"


def system_call_names(kind: str | None) -> dict[int, str]:
    """By the target of a CALL. Without a kind, those that all kinds share."""
    tables = tomllib.loads(resources.files(__package__).joinpath("system_calls.toml").read_text("utf-8"))
    return {
        ~number: name
        for first, names in (tables["any"] | tables.get(kind or "any", {})).items()
        for number, name in enumerate(names.split(), int(first))
    }
