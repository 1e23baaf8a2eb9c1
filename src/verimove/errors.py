"""The error for input that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    """A file or text cannot be used. The message names it and the cause; commands exit with 2."""


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Put the name of what is being read in front of any complaint about it."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None
    except OSError as error:
        raise BadInput(f"{source}: {error.strerror or error}") from None
