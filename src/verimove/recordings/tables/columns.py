"""The names and types of a table's columns."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from verimove import maps
from verimove.errors import BadInput
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE
from verimove.recordings.compare import flat_names
from verimove.recordings.recorded import QUERY, TRACE_RESULT, USUAL_SETTINGS

# These hold for the whole file. A table has a list as JSON.
TEXTS = ("map", "bsp_sha256", "model", "qvm_sha256", "cvars", "settings", "port_answer")
LISTS = ("slick_shaders", "ladder_shaders", "shader_flags", "solids", "solid_places")
HIT = np.dtype([(name, maps.TRACE[name]) for name in TRACE_RESULT])
POINT = np.dtype([("point", "<f4", 3), ("point_contents", "<i4")])


@functools.lru_cache(maxsize=4096)  # each part of a table asks again
def key(heading: str) -> str:
    """Letter case, spaces and underscores do not matter: `Command Time` is `commandTime`."""
    return re.sub(r"[\W_]", "", heading).lower()


def _kinds(record: np.dtype[Any], prefix: str = "") -> dict[str, str]:
    return {
        prefix + flat: "f" if record[name].base.kind == "f" else "i"
        for name in record.names or ()
        for flat in flat_names(name, record[name].shape)
    }


KINDS = {
    **dict.fromkeys(("set", *TEXTS, *LISTS), "O"),
    **dict.fromkeys(("format_version", "run", "frame", "query", *USUAL_SETTINGS), "i"),
    **_kinds(COMMAND, "cmd_"),
    **_kinds(PLAYER_STATE, "start_"),
    **_kinds(PLAYER_STATE),
    **_kinds(DETAILS),
    **_kinds(QUERY),
    **_kinds(HIT),
    **_kinds(POINT),
}
BY_KEY = {key(name): name for name in KINDS}


def refuse_repeats(headings: Iterable[str]) -> None:
    for heading, count in Counter(headings).items():
        if count > 1 and key(heading) in BY_KEY:
            raise BadInput(f"it has two columns named {heading}")
