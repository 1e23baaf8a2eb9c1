"""The errors for input that cannot be used. The docstring of `verimove` has the rule for raising them."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class BadInput(ValueError):
    """A file, a text or a value cannot be used. The message names it and the cause; commands exit with 2."""

    def __reduce__(self) -> tuple[object, ...]:
        """A copy skips `__init__`, to which a subclass may pass the parts of its message."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class WrongType(BadInput, TypeError):
    """An argument is not the kind of value that it must be, such as a fraction for a count."""


class MissingExtra(BadInput, ModuleNotFoundError):
    """A job needs an optional package. The message gives the command that installs it."""


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Put the name of what is being read in front of any complaint about it."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None
    except OSError as error:
        raise BadInput(f"{source}: {error.strerror or error}") from None
    except MemoryError:
        raise BadInput(f"{source}: there is not enough memory for it") from None


def cause_of(error: BadInput, source: object) -> str:
    """A complaint without the name in front of it, to become part of another."""
    return str(error).removeprefix(f"{source}: ")


def extra(module: str, purpose: str) -> Any:
    """Import what one of the package's extras brings.

    The cure names that package, which is right after a clone, a wheel or a git URL. Our own name would not
    be: verimove is not on PyPI, where anyone could take it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        package = module.partition(".")[0]
        raise MissingExtra(f"{purpose} needs an optional package: pip install {package}") from None


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a complaint about an unknown word: the nearest known one, if any is near."""
    lowered = {each.lower(): each for each in known}
    near = difflib.get_close_matches(str(word).lower(), lowered, 1)
    return f"; did you mean {lowered[near[0]]!r}?" if near else ""
