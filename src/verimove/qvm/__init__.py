"""Quake 3 game modules: reading, assembling, interpreting and compiling them."""

from verimove.qvm.assembler import assemble
from verimove.qvm.instance import Instance
from verimove.qvm.machine import Fault
from verimove.qvm.matching import match
from verimove.qvm.module import Module
from verimove.qvm.sources import load

__all__ = ["Fault", "Instance", "Module", "assemble", "load", "match"]
