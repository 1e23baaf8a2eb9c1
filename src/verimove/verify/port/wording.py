"""Numbers, steps and cases as a person reads them."""

from collections.abc import Iterable, Iterator

import numpy as np

from verimove.arguments import Array
from verimove.game import TRACE
from verimove.verify.port.bytecode.watcher import MOVED
from verimove.verify.port.bytecode.watching import Watched

_MOST_STEPS = 4000


def number_text(value: float) -> str:
    """The fewest digits that give the binary32 back."""
    return str(value if isinstance(value, int) else np.float32(value)).removesuffix(".0")


def vector_text(values: Iterable[float]) -> str:
    return f"({', '.join(map(number_text, values))})"


def trace_text(start: Array, end: Array, fraction: float, normal: Array, allsolid: bool) -> str:
    met = f"fraction {number_text(fraction)}, normal {vector_text(normal)}" if fraction != 1 else "clear"
    return f"trace {vector_text(start)} to {vector_text(end)}: {'all solid' if allsolid else met}"


def steps_of(watched: Watched, case: Array) -> list[str]:
    """What the reference does in a frame: its questions, and each function that changes the motion."""
    steps = watched.play(case[None], steps=_MOST_STEPS).steps
    notes = watched.listing.notes
    functions = [notes[at].function if at in notes else "?" for at in steps["instruction"].tolist()]
    state = watched.words.view(case)
    return list(
        _described(steps, functions, {name: vector_text(state[name]) for name in ("origin", "velocity")})
    )


def _described(steps: Array, functions: list[str], motion: dict[str, str]) -> Iterator[str]:
    for at, (step, function) in enumerate(zip(steps, functions, strict=True)):
        if step["call"] == TRACE:
            parts = (step[name] for name in ("first", "second", "fraction", "normal", "result"))
            yield f"{function}: {trace_text(*parts)}"
        elif step["call"] != MOVED:
            yield f"{function}: contents at {vector_text(step['first'])}: {step['result']}"
        elif function and not (functions[at + 1 : at + 2] == [function] and steps[at + 1]["call"] == MOVED):
            for name, text in (
                ("origin", vector_text(step["first"])),
                ("velocity", vector_text(step["second"])),
            ):
                if motion[name] != text:
                    motion[name] = text
                    yield f"{function}: {name} becomes {text}"
