"""verimove computes game motion exactly, fast, and shows that it is right.

`import verimove as vm` gives every package below, each loaded on first use.

One rule covers the errors of every call. A file, a text or an argument's value that cannot be used raises
`BadInput`, which is a `ValueError`. An argument of the wrong type, or a missing or unknown keyword, raises
`TypeError`. A fraction for a count, and the like, raises an error that is both. Text where numbers belong may
raise either. A `save` to a path that cannot be written raises `OSError`.
"""

from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove import demos, game, maps, movement, qvm, scene, space, tasks, verify, view
else:
    __getattr__, __dir__ = on_first_use(__name__)

__all__ = [
    "BadInput",
    "demos",
    "game",
    "maps",
    "movement",
    "qvm",
    "scene",
    "space",
    "tasks",
    "verify",
    "view",
]
