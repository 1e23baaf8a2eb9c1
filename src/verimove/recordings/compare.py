"""Comparing results bit for bit, and naming the first that differs. All NaNs count as equal."""

import copy
import itertools
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from verimove.arguments import Array


class Mismatch(msgspec.Struct, kw_only=True):
    """A frame has a `run` and a `frame`; a trace or a point has a `query`."""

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
        return f"query {self.query}" if self.run is None else f"run {self.run}, frame {self.frame}"

    def __str__(self) -> str:
        values = f"expected {self.expected!r} ({self.expected_bits}), got {self.got!r} ({self.got_bits})"
        return f"set {self.set}, {self.place()}, field {self.field}: {values}"


class Report(msgspec.Struct):
    """Counts of frames, or of queries."""

    checked: int = 0
    mismatches: int = 0
    first_mismatch: Mismatch | None = None

    __copy__ = copy.deepcopy

    def add(
        self,
        label: str,
        expected: Mapping[str, Array],
        got: Mapping[str, Array],
        shape: tuple[int, ...],
        first: int = 0,
    ) -> None:
        """Compare every expected field, where it is not masked.

        `shape` is (queries,) or (runs, frames), which count from `first`.
        """
        if 0 in shape:
            return
        wrong = {}
        places = np.zeros(shape, bool)
        compared = np.zeros(shape, bool)
        if not all(map(np.ma.isMaskedArray, expected.values())):
            compared[...] = True
        for name, values in expected.items():
            each = differs(values, got[name]).reshape(*shape, -1)
            if np.ma.isMaskedArray(values):
                known = ~np.ma.getmaskarray(values).reshape(each.shape)
                each &= known
                compared |= known.any(-1)
            if each.any():
                wrong[name] = each
                places |= each.any(-1)
        self.checked += int(compared.sum())
        self.mismatches += int(places.sum())
        if self.first_mismatch is None and places.any():
            at = tuple(int(index) for index in np.unravel_index(places.argmax(), shape))
            name = next(name for name, each in wrong.items() if each[at].any())
            part = int(wrong[name][at].argmax())
            wanted, found = (np.ravel(np.asarray(side[name])[at]) for side in (expected, got))
            self.first_mismatch = Mismatch(
                set=label,
                **({"query": first + at[0]} if len(at) == 1 else {"run": first + at[0], "frame": at[1]}),
                field=flat_names(name, wanted.shape)[part],
                expected=_number(wanted[part]),
                got=_number(found[part]),
                expected_bits=_bits(wanted[part]),
                got_bits=_bits(found[part]),
            )


def fields(records: Array) -> dict[str, Array]:
    return {name: records[name] for name in records.dtype.names or ()}


def differs(expected: Array, got: Array) -> Array:
    expected = np.asarray(expected)
    if expected.dtype.kind != "f":
        return np.asarray(expected != got)
    wrong = np.asarray(expected.view(np.int32) != got.view(np.int32))
    return np.asarray(wrong & ~(np.isnan(expected) & np.isnan(got))) if wrong.any() else wrong


def masked(values: Array, known: Array) -> Array:
    """Masked in the gaps, if there are any."""
    return values if known.all() else np.ma.MaskedArray(values, ~known)


def numbers(records: Array) -> dict[str, Array]:
    """Each number of each field, by its flat name."""
    return {
        flat: each[..., part] if each.ndim > records.ndim else each
        for name, each in fields(records).items()
        for part, flat in enumerate(flat_names(name, each.shape[records.ndim :]))
    }


def flat_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """A name for each number of a field: origin_x, viewangles_yaw, stats_6."""
    if shape == (3,):
        return [f"{name}_{part}" for part in (("pitch", "yaw", "roll") if name.endswith("angles") else "xyz")]
    return [name] if shape in ((), (1,)) else [f"{name}_{part}" for part in range(shape[0])]


def _missing(name: str, values: Array, lead: int) -> list[str]:
    """The flat names of a field's parts that are masked everywhere. `lead` axes count the places."""
    gaps = np.ma.getmaskarray(values).all(tuple(range(lead))) if np.ma.isMaskedArray(values) else False
    return list(itertools.compress(flat_names(name, values.shape[lead:]), np.ravel(gaps)))


def held(results: Mapping[str, Array], lead: int) -> Iterator[str]:
    """The names of whole fields, and the flat names of what there is of the others."""
    for name, values in results.items():
        gaps = _missing(name, values, lead)
        yield from (
            [each for each in flat_names(name, values.shape[lead:]) if each not in gaps] if gaps else [name]
        )


def _number(value: np.generic) -> float:
    return float(value) if value.dtype.kind == "f" else int(value)


def _bits(value: np.generic) -> str:
    return f"0x{int(value.view(np.int32) if value.dtype.kind == 'f' else value) & 0xFFFFFFFF:08X}"
