"""Finding the movement in a module that no profile describes."""

from verimove.movement.modules.finding import shape
from verimove.movement.modules.finding.code import Code
from verimove.qvm.module import Module


def pmove_of(module: Module) -> int:
    """The instruction of `Pmove`, from the code's shape alone. Raises BadInput, saying what is missing."""
    return shape.pmove(Code(module))
