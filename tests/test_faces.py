"""Packages import each other through their faces, which are their `__init__.py` files."""

import ast

import pytest

from tests.support import ROOT

SOURCE = ROOT / "src" / "verimove"
NO_FACE = {"lowlevel"}  # the language of kernels is imported module by module


def imports_past_a_face(package, text):
    """The modules of other packages that a file of this package imports from."""
    names = [node.module for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    paths = [name.split(".")[1:] for name in names if name.startswith("verimove.")]
    return [
        ".".join(path)
        for path in paths
        if len(path) > 1 and path[0] not in {package, *NO_FACE} and not SOURCE.joinpath(*path).is_dir()
    ]


@pytest.mark.parametrize("part", sorted(each.name for each in SOURCE.iterdir() if each.name != "__pycache__"))
def test_no_file_imports_a_module_of_another_package(part):
    for file in [*SOURCE.glob(f"{part}/**/*.py"), *SOURCE.glob(f"{part.removesuffix('.py')}.py")]:
        assert not imports_past_a_face(part, file.read_text("utf-8")), file


def test_an_import_past_a_face_is_noticed():
    text = "from verimove.maps import World\nfrom verimove.maps.world import World"
    assert imports_past_a_face("game", text) == ["maps.world"]
    assert imports_past_a_face("maps", text) == []
