"""Comparing results bit for bit, and naming the first that differs. All NaNs count as equal.

A field with several numbers has a flat name for each, such as `origin_x` or `stats_6`.
"""

import copy
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from verimove.arguments import Array

Fields = Mapping[str, Array]  # an array for each field, by its name


class Mismatch(msgspec.Struct, kw_only=True):
    """One number that differs from its recorded value.

    `set` names the set of the recording. A frame of movement has a `run` and a `frame`, and a trace or a
    point has a `query`; the others are None. `field` is the number's name, such as `origin_x`. `expected` is
    the recorded value and `got` the replayed one, and `expected_bits` and `got_bits` are their 32 bits in
    hexadecimal.
    """

    set: str
    run: int | None = None
    frame: int | None = None
    query: int | None = None
    field: str
    expected: float
    got: float
    expected_bits: str
    got_bits: str

    def place(self) -> str:
        """Where it is in its set, in words: "run 3, frame 20" or "query 7"."""
        return f"query {self.query}" if self.run is None else f"run {self.run}, frame {self.frame}"

    def __str__(self) -> str:
        values = f"expected {self.expected!r} ({self.expected_bits}), got {self.got!r} ({self.got_bits})"
        return f"set {self.set}, {self.place()}, field {self.field}: {values}"


class Report(msgspec.Struct):
    """The result of `check`.

    `checked` counts the frames or queries that were compared, and `mismatches` those in which any bit
    differs. `first_mismatch` is the first of those, or None.
    """

    checked: int = 0
    mismatches: int = 0
    first_mismatch: Mismatch | None = None

    __copy__ = copy.deepcopy

    def add(self, label: str, expected: Fields, got: Fields, shape: tuple[int, ...], first: int = 0) -> None:
        """Compare each field of `expected`, where it is not masked, with that of `got`, and count the result.

        `label` names the set. `shape` is the arrays' leading axes, (queries,) or (runs, frames), and `first`
        is the number of the first query or run.
        """
        if 0 in shape:
            return
        wrong_numbers = {}
        wrong = np.zeros(shape, bool)
        compared = np.full(shape, not all(map(np.ma.isMaskedArray, expected.values())))
        for name, values in expected.items():
            differences = differs(values, got[name]).reshape(*shape, -1)
            if np.ma.isMaskedArray(values):
                known = ~np.ma.getmaskarray(values).reshape(differences.shape)
                differences &= known
                compared |= known.any(-1)
            if differences.any():
                wrong_numbers[name] = differences
                wrong |= differences.any(-1)
        self.checked += int(compared.sum())
        self.mismatches += int(wrong.sum())
        if self.first_mismatch is None and wrong.any():
            at = tuple(int(index) for index in np.unravel_index(wrong.argmax(), shape))
            name = next(name for name, each in wrong_numbers.items() if each[at].any())
            part = int(wrong_numbers[name][at].argmax())
            wanted, found = (np.ravel(np.asarray(side[name])[at]) for side in (expected, got))
            self.first_mismatch = Mismatch(
                set=label,
                **({"query": first + at[0]} if len(at) == 1 else {"run": first + at[0], "frame": at[1]}),
                field=flat_names(name, wanted.shape)[part],
                expected=_python_number(wanted[part]),
                got=_python_number(found[part]),
                expected_bits=_hex_bits(wanted[part]),
                got_bits=_hex_bits(found[part]),
            )


def differs(expected: Array, got: Array) -> Array:
    """For each number, whether its bits differ, unless both are NaN."""
    expected = np.asarray(expected)
    if expected.dtype.kind != "f":
        return np.asarray(expected != got)
    wrong = np.asarray(expected.view(np.int32) != got.view(np.int32))
    return np.asarray(wrong & ~(np.isnan(expected) & np.isnan(got))) if wrong.any() else wrong


def masked(values: Array, known: Array) -> Array:
    """The values, masked where they are not known. If all are known it stays a plain array."""
    return values if known.all() else np.ma.MaskedArray(values, ~known)


def fields(records: Array) -> dict[str, Array]:
    """A view of each field of a structured array, by its name."""
    return {name: records[name] for name in records.dtype.names or ()}


def flat_fields(records: Array) -> dict[str, Array]:
    """A view of each number of each field of a structured array, by its flat name."""
    return {flat: records[name][index] for flat, (name, index) in flat_layout(records.dtype).items()}


@functools.cache
def flat_layout(record: np.dtype[Any]) -> dict[str, tuple[str, tuple[Any, ...]]]:
    """For each flat name of a record: its field, and its index in an array of that field."""
    return {
        flat: (name, (..., part) if record[name].shape else (...,))
        for name in record.names or ()
        for part, flat in enumerate(flat_names(name, record[name].shape))
    }


def flat_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """A name for each number of a field of this shape: origin_x, viewangles_yaw, stats_6."""
    if shape == (3,):
        return [f"{name}_{part}" for part in (("pitch", "yaw", "roll") if name.endswith("angles") else "xyz")]
    return [name] if shape in ((), (1,)) else [f"{name}_{part}" for part in range(shape[0])]


def recorded_names(results: Fields, leading_axes: int) -> Iterator[str]:
    """Each field's name or, if some of its numbers are masked in every row, the flat names of the others."""
    for name, values in results.items():
        absent = np.zeros(1, bool)
        if np.ma.isMaskedArray(values):
            absent = np.ravel(np.ma.getmaskarray(values).all(tuple(range(leading_axes))))
        if absent.any():
            names = flat_names(name, values.shape[leading_axes:])
            yield from (names[part] for part in np.flatnonzero(~absent))
        else:
            yield name


def _python_number(value: np.generic) -> float:
    return float(value) if value.dtype.kind == "f" else int(value)


def _hex_bits(value: np.generic) -> str:
    return f"0x{int(value.view(np.int32) if value.dtype.kind == 'f' else value) & 0xFFFFFFFF:08X}"
