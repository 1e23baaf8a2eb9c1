"""Finding the movement in a module that no profile describes."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use
from verimove.movement.discovery import shape
from verimove.movement.discovery.code import Code
from verimove.qvm import Module

if TYPE_CHECKING:
    from verimove.movement.discovery.code import Statement, Value
    from verimove.movement.discovery.keeping import found_in
    from verimove.movement.discovery.proof import Proof
    from verimove.movement.discovery.search import Search
else:
    __getattr__, __dir__ = on_first_use(__name__)


def pmove_of(module: Module) -> int:
    """The instruction of `Pmove`, from the code's shape alone. Raises BadInput, saying what is missing."""
    return shape.pmove(Code(module))
