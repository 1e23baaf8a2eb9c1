"""The API reference is up to date, and describes every public name and parameter."""

import inspect
import re

from tests.support import api_reference


def gaps(value):
    """The parameters that the docstring leaves out, or None if there is no docstring."""
    text = inspect.getdoc(value)
    if not text:
        return None
    return [each.name for each in api_reference.parameters(value) if not re.search(rf"\b{each.name}\b", text)]


def test_every_public_name_describes_each_of_its_parameters():
    found = {name: gaps(value) for name, value in api_reference.documented()}
    assert len(found) > 200
    assert {name: missing for name, missing in found.items() if missing != []} == {}


def test_a_missing_docstring_or_parameter_is_noticed():
    def half(speed, msec):
        """Moves at `speed`."""

    assert gaps(half) == ["msec"]
    assert gaps(lambda: None) is None


def test_the_pages_are_those_that_the_docstrings_make():
    stored = {page.name: page.read_text("utf-8") for page in api_reference.FOLDER.iterdir()}
    assert stored == api_reference.pages(), "run `make api`"
