"""What a match found. Functions go by their first instruction."""

from typing import Literal

from msgspec import Struct

from verimove.qvm.matching.pairing import Method
from verimove.qvm.symbols import Symbols

Kind = Literal["float", "integer", "string", "cvar", "variable"]


class Constant(Struct, frozen=True):
    """A value in the code, or, with an `address`, the initial value of a global that the code reads.

    A cvar's value is its default. A variable starts as zeroed memory, and has none. `written` says that some
    instruction stores to the global, so that it may hold something else by the time it is read.
    """

    kind: Kind
    value: float | int | str | None
    instruction: int
    address: int | None = None
    name: str | None = None
    written: bool = False


class Change(Struct, frozen=True):
    """`a` and `b` are the first of `count` places in the function with this change."""

    a: Constant
    b: Constant
    count: int


class Pair(Struct, frozen=True):
    """`removed` and `added` have values that only one of the two uses. `shifted` counts changed offsets."""

    a: int
    b: int
    name: str
    similarity: float
    method: Method
    changes: list[Change]
    removed: list[Constant]
    added: list[Constant]
    shifted: int


class Unpaired(Struct, frozen=True):
    entry: int
    name: str
    instructions: int


class Match(Struct, frozen=True):
    """`symbols` has the names carried to B, from the whole module even if the lists cover only a part."""

    pairs: list[Pair]
    only_a: list[Unpaired]
    only_b: list[Unpaired]
    symbols: Symbols
