"""Options that several commands share."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from verimove import maps
from verimove.errors import BadInput
from verimove.movement import Quake3

Json = Annotated[bool, Parameter(negative="", help="Print only JSON on standard output.")]
MapPath = Annotated[
    Path | None, Parameter(help="A .bsp, a .pk3 or a folder of them. The default is the built-in arena.")
]
MapName = Annotated[str | None, Parameter(help="Which map, where there are several.")]
Changes = Annotated[
    list[str] | None,
    Parameter(
        negative="",
        help="NAME=VALUE: change the arithmetic or a constant, as in snap=rint or jump_speed=300.",
    ),
]
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Index = Annotated[int, Parameter(validator=validators.Number(gte=0))]


def open_world(path: Path | None, name: str | None) -> maps.World:
    if path is None and name is not None:
        raise BadInput(f"--name {name} needs --map, the file or folder that has it")
    return maps.load(path, name) if path else maps.arena()


def changed_model(model: Quake3, changes: list[str] | None) -> Quake3:
    known = dataclasses.asdict(model)
    for change in changes or ():
        name, _, text = (part.strip().lower() for part in change.partition("="))
        if name not in known:
            raise BadInput(f"--set {change}: the names are {', '.join(known)}")
        try:
            value: Any = text if isinstance(known[name], str) else float(text)
            model = dataclasses.replace(model, **{name: value})
        except ValueError as error:
            raise BadInput(f"--set {change}: {error}") from None
    return model
