"""Options that several commands share. Importing them loads no engine."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

import verimove as vm
from verimove.errors import BadInput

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
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Index = Annotated[int, Parameter(validator=validators.Number(gte=0))]


def open_world(path: Path | None, name: str | None) -> "vm.maps.World":
    if path is None and name is not None:
        raise BadInput(f"--name {name} needs --map, the file or folder that has it")
    return vm.maps.load(path, name) if path else vm.maps.arena()
