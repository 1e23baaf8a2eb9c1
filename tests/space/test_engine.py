"""The struct that the kernels are given."""

import ast
import ctypes
from pathlib import Path

import verimove as vm
from tests.space.small_scenes import rally
from verimove.space.engine import Engine


def test_python_and_the_kernels_lay_out_the_header_alike_with_no_packing():
    kind = type(rally()._store.engine)
    assert {name: getattr(kind, name).offset for name in Engine.dtype.names} == {
        name: offset for name, (_, offset) in Engine.dtype.fields.items()
    }
    assert ctypes.sizeof(kind) == Engine.dtype.itemsize and not hasattr(kind, "_pack_")


def test_the_physics_is_never_handed_the_index():
    package = Path(vm.space.__file__).parent
    for path in [package / "motion.py", package / "response.py", *package.glob("narrowphase/*.py")]:
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        assert not any(isinstance(node, ast.alias) and node.name == "Engine" for node in nodes), path
        assert not any(isinstance(node, ast.Attribute) and node.attr == "index" for node in nodes), path
