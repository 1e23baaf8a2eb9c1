"""Every name that the manual shows stays where users import it, with the parameters that it had.

A line of `data/public_names/` is a name within `verimove`, and then any parameters in brackets.
"""

import inspect
import pkgutil
import re

import pytest

from tests.support import SAMPLES

PINNED = [
    line for file in sorted((SAMPLES / "public_names").iterdir()) for line in file.read_text().splitlines()
]


def is_instance_attribute(owner, name):
    """Whether the class declares the attribute, or sets it on its instances."""
    ours = [base for base in getattr(owner, "__mro__", ()) if base.__module__.startswith("verimove")]
    return any(
        name in inspect.get_annotations(base)
        or re.search(rf"self\.{name}\b[^=\n(]*= ", inspect.getsource(base))
        for base in ours
    )


def check(line):
    dotted, _, listed = f"verimove.{line}".rstrip(")").partition("(")
    home, _, name = dotted.rpartition(".")
    owner = pkgutil.resolve_name(home)
    if is_instance_attribute(owner, name):
        return
    found = getattr(owner, name) if hasattr(owner, name) else pkgutil.resolve_name(dotted)
    if listed:
        pinned = listed.split(", ")
        assert [each for each in inspect.signature(found).parameters if each in pinned] == pinned


def test_every_name_that_the_manual_shows_is_there():
    assert len(PINNED) > 500
    for line in PINNED:
        check(line)


@pytest.mark.parametrize(
    "line", ["maps.gone", "maps.World.gone", "maps.load(path, gone)", "maps.load(name, path)"]
)
def test_a_lost_name_or_parameter_is_noticed(line):
    with pytest.raises((AttributeError, AssertionError)):
        check(line)
