"""docs/urban-terror.md agrees with the tests that it names, and with the kernels and tables that it links."""

import ast
import re
from pathlib import Path

from tests.movement.urban_terror import page
from verimove.movement.urban_terror.directions import DIRECTIONS
from verimove.movement.urban_terror.weapon_table import WEAPONS

SUBJECTS = "frame ground walking sliding jumping climbing water_and_flight animations weapons page"
LETTERS = {"S": 1, "A": 4, "T": 8, "R": 16}  # the bits of a mode's flags


def functions(path):
    return [
        node.name for node in ast.parse(path.read_text("utf-8")).body if isinstance(node, ast.FunctionDef)
    ]


def test_the_page_and_these_files_name_the_same_tests():
    files = [Path(__file__).with_name(f"test_{subject}.py") for subject in SUBJECTS.split()]
    defined = [name for file in files for name in functions(file) if name.startswith("test_")]
    assert sorted(defined) == sorted(set(re.findall(r"`(test_\w+)`", page.TEXT)))


def test_each_kernel_on_the_page_is_defined_in_the_file_that_it_links():
    links = re.findall(r"\[(`[^]]+`)\]\((\.\./src/[^)]+)\)", page.TEXT)
    assert len(links) >= page.TEXT.count("Kernel") - 1  # the animations link a whole file
    for names, path in links:
        assert set(re.findall(r"`(\w+)`", names)) <= set(functions(page.PAGE.parent / path)), path


def test_the_page_has_the_tables_of_the_model():
    assert list(page.WEAPONS) == list(range(len(WEAPONS)))
    for (number, row), weapon in zip(page.WEAPONS.items(), WEAPONS.values(), strict=True):
        poses = {name.replace(" ", "_"): pose for name, pose in page.GRIP_OF[number].items()}
        assert weapon.torso._asdict() == poses | {"can_zoom": row.grip != "shotgun"}, number
        loading = weapon.magazine, weapon.reload_msec, weapon.loads_singly, weapon.open_msec
        assert loading == (row.magazine, row.reload, row.singly, row.opening), number
        modes = [(sum(LETTERS[letter] for letter in letters), *times) for letters, *times in row.modes]
        assert list(weapon.modes) == modes, number
    assert {(byte, x, y) for byte, (x, y) in page.DIRECTIONS.items()} <= set(DIRECTIONS)
