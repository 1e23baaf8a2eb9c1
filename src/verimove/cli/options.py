"""Options that several commands share. Importing them loads no engine."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token, convert, validators

import verimove as vm
from verimove.errors import BadInput


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """Cyclopts would round a fraction."""
    number: int = convert(int, tokens)
    text = tokens[0].value.lower()
    if ("." in text or "e-" in text) and Decimal(text) != number:
        raise ValueError("it must be a whole number")
    return number


Whole = Annotated[int, Parameter(converter=_whole)]
Flag = Annotated[bool, Parameter(negative="")]
Json = Annotated[bool, Parameter(negative="", help="Print only JSON on standard output.")]
MapPath = Annotated[
    Path | None, Parameter(help="A .bsp, a .pk3 or a folder of them. The default is the built-in arena.")
]
MapName = Annotated[str | None, Parameter(help="Which map, where there are several.")]
ModulePath = Annotated[Path, Parameter(help="A .qvm, a .pk3 or a folder of them.")]
ModuleName = Annotated[
    str | None, Parameter(help="Which module, where there are several. The default is qagame.")
]
Count = Annotated[Whole, Parameter(validator=validators.Number(gte=1))]
Index = Annotated[Whole, Parameter(validator=validators.Number(gte=0))]


def open_world(path: Path | None, name: str | None) -> "vm.maps.World":
    """The map that `--map` and `--name` choose, or the built-in arena."""
    if path is None and name is not None:
        raise BadInput(f"--name {name} needs --map, the file or folder that has it")
    return vm.maps.load(path, name) if path else vm.maps.arena()
