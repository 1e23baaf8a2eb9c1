"""Loading modules from files, pk3s and folders."""

from verimove.io import Finder, StrPath
from verimove.qvm.module import Module

MAX_MODULE_BYTES = 64 << 20
_MODULES = Finder("module", "vm", ".qvm", MAX_MODULE_BYTES, default="qagame")


def load(path: StrPath | bytes, name: str | None = None) -> Module:
    """From a .qvm, a .pk3, a folder of them, or bytes: the module named, or qagame, or the only one."""
    found = _MODULES.one(path, name)
    return Module(found.read(), found.source)


def find(path: StrPath, sha256: str) -> Module | None:
    """The module with this hash, even if another of its name hides it."""
    if not (match := _MODULES.with_hash(path, sha256, "qagame")):
        return None
    found, data = match
    return Module(data, found.source)
