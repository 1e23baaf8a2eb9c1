"""Aimed queries, on which the fast collision is set against the plain walk."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.trace import twins
else:
    __getattr__, __dir__ = on_first_use(__name__)
