"""Names that a package imports on first use, so that a command does not wait for what it does not need."""

import pkgutil
import sys
from collections.abc import Callable, Mapping


def on_first_use(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. A home is `module:name` or `module:`, within the package."""

    def attribute(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{package}.{homes[name]}")

    return attribute, lambda: [*vars(sys.modules[package]).keys() | homes.keys()]
