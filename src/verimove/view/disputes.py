"""Two sets of results that should be equal: verimove's, and a port's or a file's."""

from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.recordings import MovementRecording, TraceRecording, differs, flat_names

MOST_TAKES = 1000
_MOST_TOLD = 6
Differences = dict[str, tuple[np.generic, np.generic]]


def filled(held: Mapping[str, Array], ours: dict[str, Array]) -> dict[str, Array]:
    """What a file has, with our values in its gaps."""
    return ours | {
        name: np.where(np.ma.getmaskarray(each), ours[name], np.asarray(each)) for name, each in held.items()
    }


def answered(case: MovementRecording | TraceRecording, right: Mapping[str, Array]) -> dict[str, Array]:
    """The right results of a saved case, with the port's wrong fields put in the last row."""
    results = {name: np.array(each) for name, each in right.items()}
    places = {
        flat: (name, part)
        for name, each in results.items()
        for part, flat in enumerate(flat_names(name, each.shape[1:]))
    }
    for pair in case.port_answer.split():
        flat, _, text = pair.partition("=")
        try:
            value = float(text)
            if flat in places:  # a hit's entity is not recorded
                name, part = places[flat]
                with np.errstate(over="ignore"):
                    results[name].reshape(len(results[name]), -1)[-1, part] = value
        except (ValueError, OverflowError, IndexError):
            raise BadInput(f"{case.path}: its port_answer has {pair!r:.40}, not FIELD=NUMBER") from None
    return results


def first(ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> tuple[int | None, Differences]:
    """The first row in which a bit differs, and all that differs there."""
    wrong = {name: differs(each, theirs[name]) for name, each in ours.items() if each is not theirs[name]}
    rows = [int(each.nonzero()[0][0]) for each in wrong.values() if each.any()]
    if not rows:
        return None, {}
    at = min(rows)
    return at, {
        flat: (np.ravel(ours[name][at])[part], np.ravel(theirs[name][at])[part])
        for name, each in wrong.items()
        for part, flat in enumerate(flat_names(name, each.shape[1:]))
        if np.ravel(each[at])[part]
    }


def told(differences: Differences, other: str) -> list[str]:
    lines = [f"{flat} is {ours!s}; {other} has {theirs!s}" for flat, (ours, theirs) in differences.items()]
    return lines[:_MOST_TOLD] + [f"and {len(lines) - _MOST_TOLD} more"] * (len(lines) > _MOST_TOLD)
