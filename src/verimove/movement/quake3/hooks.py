"""What the movement kernels declare to the bytecode translator of `verify port`.

The translator (`verify/port/bytecode/`) reads the kernels' source. It knows them only by these decorators
and by the names that `__init__.py` exports, so any private kernel may be renamed, split or moved. Each
decorator sets one attribute, and has no effect on the compiled code.
"""

import enum
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Hook(enum.Enum):
    """The kernels that the translator replaces or wraps."""

    TRACE = enum.auto()  # becomes a system call
    TRACE_BOX = enum.auto()  # the same, with the box and the mask as arguments
    POINT_CONTENTS = enum.auto()  # becomes a system call
    SINE_LOOKUP = enum.auto()  # is computed, since the bytecode has no table of sines
    PMOVE_SINGLE = enum.auto()  # is wrapped, to try mistakes that ports make after a step
    NORMAL_STEP = enum.auto()  # is wrapped, to try mistakes that ports make before the water level is set
    OPTIMISATION = enum.auto()  # only saves time, so a call is left out and its result is False


def reproduces(name: str) -> Callable[[F], F]:
    """Name the game's function that a kernel reproduces, in whole or in part.

    The name is id's. For a function that only a closed mod has, it is ours, and its page of rules lists it.
    `verify port` reports the kernel's conditions, numbers and steps under that name. A helper without this
    decorator is reported under its caller's name.
    """
    return _setting("reproduces", name)


def hook(role: Hook) -> Callable[[F], F]:
    """Mark a kernel as one that the translator replaces or wraps."""
    return _setting("hook", role)


def id_name_of(function: object) -> str:
    """Return the name that `reproduces` gave a function, or an empty string."""
    return getattr(function, "reproduces", "")


def hook_of(function: object) -> Hook | None:
    """Return the role that `hook` gave a function, if any."""
    return getattr(function, "hook", None)


def _setting(attribute: str, value: object) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        setattr(function, attribute, value)
        return function

    return decorate
