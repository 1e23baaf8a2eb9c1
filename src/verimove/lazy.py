"""A package's face imports each name on first use, so that a command does not wait for what it never needs.

A face is an `__init__.py`. It lists its names once, as imports under `if TYPE_CHECKING:`, where editors and
mypy see them. Those in `__all__` are for users, and the rest are for our other packages.
"""

import ast
import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path


@functools.cache
def names_in_face(package: str) -> dict[str, tuple[str, str]]:
    """For each name that the face imports: the module that it comes from, and its name there."""
    source = Path(str(sys.modules[package].__file__)).read_text("utf-8")
    return {
        alias.asname or alias.name: (str(node.module), alias.name)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def on_first_use(package: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a face. `dir` shows only what is for users."""
    face = sys.modules[package]

    def attribute(name: str) -> object:
        if name not in names_in_face(package):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home, original = names_in_face(package)[name]
        if home == package:
            return importlib.import_module(f"{package}.{original}")
        found = getattr(__import__(home, fromlist=[original]), original)  # as `from home import original`
        setattr(face, name, found)
        return found

    return attribute, lambda: list(vars(face).get("__all__", ()))
