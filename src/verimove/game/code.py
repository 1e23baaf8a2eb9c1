"""What all the games of one module share: its compiled code, and its memory as it is loaded."""

import functools
from typing import NamedTuple

import numpy as np

from verimove.game.access import SPARE
from verimove.game.pages import PAGE, Pages
from verimove.game.records import Annex
from verimove.game.shortcuts import shortcuts
from verimove.qvm import Engine, EngineName, Module, jit, open_engine


class _ByHash(NamedTuple):
    module: Module

    def __hash__(self) -> int:
        return hash(self.module.sha256)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByHash) and other.module.sha256 == self.module.sha256


def engine_of(module: Module, name: EngineName) -> Engine:
    return _engine(_ByHash(module), name)


@functools.lru_cache(8)
def _engine(key: _ByHash, name: EngineName) -> Engine:
    if name != "jit":
        return open_engine(key.module, name)
    engine = jit.Engine(key.module, tracks=True, shortcuts=shortcuts(key.module))
    engine.prepare_whole()
    return engine


def first_pages(module: Module) -> Pages:
    return _first_pages(_ByHash(module))


@functools.lru_cache(8)
def _first_pages(key: _ByHash) -> Pages:
    module = key.module
    data = module.data + module.literals
    contents = np.frombuffer(data + bytes(-len(data) % PAGE), np.uint8).reshape(-1, PAGE)
    empty = Pages.empty(module.memory_size + SPARE + Annex.dtype.itemsize)
    return empty.changed(np.arange(len(contents)), contents)
