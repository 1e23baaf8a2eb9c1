"""Naming the functions and globals whose traits fit a signature in `signatures.toml`."""

import functools
import tomllib
from importlib import resources
from typing import Any

from verimove.qvm.naming.traits import MovementTraits
from verimove.qvm.symbols import Symbols


@functools.cache
def table(name: str) -> dict[str, Any]:
    """The contents of one of this folder's TOML files."""
    return tomllib.loads(resources.files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


def movement_symbols(traits: MovementTraits) -> Symbols:
    """The names that the signatures give. One that fits several functions or places goes to none."""
    entries = _functions(traits)
    data: dict[int, str] = {}
    for run in table("signatures")["globals"]:
        if all(name in entries for readers in run.values() for name in readers):
            readers = [{entries[name] for name in names} for names in run.values()]
            if len(starts := _runs_read_by(traits, readers)) == 1:
                data |= {starts[0] + 4 * index: name for index, name in enumerate(run)}
    if traits.pm is not None and "Pmove" in entries:
        data[traits.pm] = "pm"
    if "PmoveSingle" in entries and len(cleared := traits.cleared_globals(entries["PmoveSingle"])) == 1:
        data[cleared.pop()] = "pml"
    in_memory = {at: name for at, name in data.items() if 0 <= at < traits.code.module.memory_size}
    return Symbols({entry: name for name, entry in entries.items()}, in_memory)


def _functions(traits: MovementTraits) -> dict[str, int]:
    """The first instruction of each function that can be named."""
    unnamed = {function: set(each) for function, each in traits.of.items()}
    entries = {}
    for name, signature in table("signatures")["functions"].items():
        fitting = [function for function, each in unnamed.items() if _fits(each, signature)]
        if len(fitting) == 1:
            entries[name] = entry = fitting[0]
            del unnamed[entry]
            for verb, relatives in (("calls", traits.code.callers), ("called by", traits.code.callees)):
                for relative in unnamed.keys() & relatives.get(entry, ()):
                    unnamed[relative].add(f"{verb} {name}")
    return entries


def _fits(traits: set[str], signature: list[str]) -> bool:
    return all(
        traits.isdisjoint(wanted.removeprefix("not ").split(" | ")) == wanted.startswith("not ")
        for wanted in signature
    )


def _runs_read_by(traits: MovementTraits, readers: list[set[int]]) -> list[int]:
    """The addresses from which consecutive words have at least these readers, and the next has others."""

    def is_read(start: int, index: int, functions: set[int]) -> bool:
        return functions <= traits.readers.get(start + 4 * index, set())

    return [
        start
        for start in traits.readers
        if all(is_read(start, *each) for each in enumerate(readers))
        and not is_read(start, len(readers), readers[-1])
    ]
