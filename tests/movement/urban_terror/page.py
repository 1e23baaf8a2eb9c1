"""The text of docs/urban-terror.md, and its tables of weapons and directions as data."""

import itertools
import re
from typing import NamedTuple

from tests.support import ROOT

PAGE = ROOT / "docs/urban-terror.md"
TEXT = PAGE.read_text("utf-8")


class Mode(NamedTuple):
    letters: str
    shot_time: int
    select_time: int = 0
    recoil_time: int = 0
    recovery: int = 0
    burst: int = 0
    burst_time: int = 0


class Weapon(NamedTuple):
    grip: str
    magazine: int
    reload: int
    singly: bool
    opening: int
    modes: list[Mode]


def _table(heading):
    """The rows of the table whose first line starts so, each as a dict by column."""
    lines = itertools.takewhile(bool, TEXT[TEXT.index(heading) :].splitlines())
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _numbers(cell):
    return [int(each) for each in re.findall(r"\d+", cell)]


def _weapon(row):
    cells = [row[f"mode {number}"] for number in range(3)]
    modes = [Mode(re.match("[A-Z]*", cell)[0], *_numbers(cell)) for cell in cells if cell]
    reload, opening, *_ = *_numbers(row["reload"]), 0
    return Weapon(row["grip"], int(row["magazine"]), reload, "singly" in row["reload"], opening, modes)


WEAPONS = {int(row["number"]): _weapon(row) for row in _table("| number | weapon |")}
GRIPS = {row.pop("grip"): {name: int(row[name]) for name in row} for row in _table("| grip | raised |")}
GRIP_OF = {number: GRIPS[weapon.grip] for number, weapon in WEAPONS.items()}
DIRECTIONS = {
    int(byte): (sign_x * float(x), sign_y * float(y))
    for x, y, *bytes_ in (row.values() for row in _table("| x | y | byte"))
    for byte, (sign_x, sign_y) in zip(bytes_, [(1, 1), (-1, 1), (1, -1), (-1, -1)], strict=True)
    if byte
}
