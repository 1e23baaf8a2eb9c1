"""Names for a module's functions, data and system calls, and the .map files of `q3asm -m` that hold them."""

import re
import tomllib
from importlib import resources
from typing import NamedTuple

from verimove.errors import BadInput, reading
from verimove.io import StrPath, read_text
from verimove.qvm.module import Module

MAX_BYTES = 16 << 20
_LINE = re.compile(r"([0-3])\s+([0-9a-fA-F]{1,8})\s+(\S+)")
_CODE_SEGMENT = 0
_NOT_IN_THE_GAME = range(46, 100)  # system calls that only cgame and ui have
_STACK_MARKS = ("_stackStart", "_stackEnd")  # q3asm may list these among the code


class Symbols(NamedTuple):
    """The names of a module's code and data."""

    code: dict[int, str]  # by the target of a CALL, which is negative for a system call
    data: dict[int, str]  # by address

    def filled_from(self, other: "Symbols") -> "Symbols":
        """These names, and those of `other` where both the place and the name are still free."""
        return Symbols(*map(_filled, self, other))


def _filled(names: dict[int, str], others: dict[int, str]) -> dict[int, str]:
    taken = set(names.values())
    return {place: name for place, name in others.items() if name not in taken} | names


def _segment_starts(module: Module) -> dict[int, int]:
    """The addresses of the data, the literals and the bss, by their segment numbers in a .map file."""
    return {1: 0, 2: len(module.data), 3: len(module.data) + len(module.literals)}


def read_symbols(path: StrPath, module: Module) -> Symbols:
    """Read a .map file. Each line has a segment's number, a hexadecimal offset, and a name."""
    symbols = Symbols({}, {})
    starts = _segment_starts(module)
    with reading(path):
        for number, line in enumerate(read_text(path, MAX_BYTES, "replace").splitlines(), 1):
            if not line.strip():
                continue
            if not (match := _LINE.fullmatch(line.strip())):
                raise BadInput(
                    f"line {number}: expected a segment from 0 to 3, a hexadecimal value and a name"
                )
            segment = int(match[1])
            value = int(match[2], 16)
            name = match[3]
            if name in _STACK_MARKS:
                continue
            if segment != _CODE_SEGMENT:
                symbols.data[starts[segment] + value] = name
            elif value >> 31:  # negative, and so a system call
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


def symbol_file(symbols: Symbols, module: Module) -> bytes:
    """The .map file that `read_symbols` would read as `symbols`."""
    starts = _segment_starts(module)
    rows = [(_CODE_SEGMENT, target & 0xFFFFFFFF, name) for target, name in sorted(symbols.code.items())]
    for address, name in sorted(symbols.data.items()):
        segment = max(segment for segment, start in starts.items() if start <= address)
        rows.append((segment, address - starts[segment], name))
    return "".join(f"{segment} {value:8x} {name}\n" for segment, value, name in rows).encode()


def kind_of(module: Module, calls: set[int]) -> str | None:
    """Guess "game", "cgame" or "ui" from the module's name and the targets in `calls`; None if unsure."""
    name = re.split(r"[/\\(]", module.source.lower())[-1]
    if match := re.match("(cgame|ui)(?![a-z])", name):
        return match[1]
    if "qagame" not in name and any(~target in _NOT_IN_THE_GAME for target in calls):
        return None
    return "game"


def system_call_names(kind: str | None) -> dict[int, str]:
    """The names of the system calls, by a CALL's target. Without a `kind`, those that all kinds share."""
    tables = tomllib.loads(resources.files(__package__).joinpath("system_calls.toml").read_text("utf-8"))
    return {
        ~number: name
        for first, names in (tables["any"] | tables.get(kind or "any", {})).items()
        for number, name in enumerate(names.split(), int(first))
    }
