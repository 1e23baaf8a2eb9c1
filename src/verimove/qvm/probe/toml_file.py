"""A probe as a TOML file, and the report of running one. docs/probes.md has the keys."""

import collections
import itertools
import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from verimove.errors import BadInput, reading
from verimove.io import StrPath, parse_toml, read_text
from verimove.qvm.module import Module
from verimove.qvm.probe.memory import to_bytes, to_word
from verimove.qvm.probe.probe import PROBE_STEPS, Argument, Probe

MAX_FILE_BYTES = 16 << 20
_Word = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 32)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
_Hex = Annotated[str, msgspec.Meta(pattern=r"^ *([0-9a-fA-F]{2} *)*\Z")]
_CALL_KEYS = "instruction", "target", "arguments", "result", "depth"
_LARGEST_FLOAT = 2.0**128 - 2.0**103  # from here on, rounding gives infinity


def _words(values: list[int | float]) -> list[int | float]:
    for value in values:
        if math.isfinite(value) and abs(value) >= _LARGEST_FLOAT:
            raise ValueError(f"{value} is too large for a float")
    return [to_word(value) for value in values]


class _Table(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A TOML table. Floats become words as it is read, so that a report repeats the inputs exactly."""


class _Supply(_Table):
    """Values or bytes to supply at an address."""

    at: _Word
    values: list[_Word | float] = []
    hex: _Hex = ""

    def __post_init__(self) -> None:
        if bool(self.values) == bool(self.hex):
            raise ValueError("give either values or hex")
        self.values = _words(self.values)

    @property
    def data(self) -> bytes:
        return to_bytes(self.values) + bytes.fromhex(self.hex)


class _Write(_Supply):
    """What a recorded call writes. With `argument`, `at` is an offset from it; `call` picks one call."""

    at: _Word = 0
    argument: _Count | None = None
    call: _Count | None = None


class _Record(_Table):
    """The answers to the calls of one target."""

    target: Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 31)]
    result: _Word | float | list[_Word | float] | None = None
    writes: list[_Write] = []

    def __post_init__(self) -> None:
        if self.result is not None:
            self.result = _words(self.result) if isinstance(self.result, list) else _words([self.result])[0]


class _Read(_Table):
    """Words to report after the run."""

    at: _Word
    words: Annotated[int, msgspec.Meta(ge=1, le=1 << 20)] = 1


class ProbeFile(_Table):
    """The contents of a probe file."""

    version: Literal[1]
    function: _Count | None = None
    slice: tuple[_Count, _Count] | None = None
    arguments: list[_Word | float] = []
    locals: list[_Supply] = []
    memory: list[_Supply] = []
    follow: list[_Count] | Literal["all"] = []
    record: list[_Record] = []
    library: bool = False
    lenient: bool = False
    steps: _Count = PROBE_STEPS
    read: list[_Read] = []

    def __post_init__(self) -> None:
        if (self.function is None) == (self.slice is None):
            raise ValueError("give either function or slice")
        if self.locals and self.slice is None:
            raise ValueError("only a slice has locals")
        followed = set() if self.follow == "all" else set(self.follow)
        targets = [*(record.target for record in self.record), *followed]
        for target, count in collections.Counter(targets).items():
            if count > 1:
                raise ValueError(f"{target} is recorded twice, or both recorded and followed")
        self.arguments = _words(self.arguments)


class ProbeFileReport(msgspec.Struct):
    """What a probe file's run did. `instructions` and `data_read` are lists of half-open ranges."""

    module_sha256: str
    inputs: ProbeFile
    result: int | None
    read: list[dict[str, Any]]  # an address, `at`, and the `words` that were there after the run
    calls: list[dict[str, Any]]  # the _CALL_KEYS of each `Call`
    stores: list[dict[str, Any]]  # the fields of each `Store`
    steps: int
    instructions: list[tuple[int, int]]
    data_read: list[tuple[int, int]]


def load_probe_file(path: StrPath) -> ProbeFile:
    """Read and check a probe file."""
    with reading(path):
        text = read_text(path, MAX_FILE_BYTES)
        try:
            return msgspec.convert(parse_toml(text), ProbeFile)
        except (ValueError, msgspec.ValidationError) as error:
            raise BadInput(f"not a probe: {error}") from None


def evaluate_probe_file(module: Module, inputs: ProbeFile) -> ProbeFileReport:
    """Run a probe file on a module."""
    probe = Probe(module, lenient=inputs.lenient)
    for supply in inputs.memory:
        probe.write(supply.at, supply.data)
    probe.follow(*(module.functions.tolist() if inputs.follow == "all" else inputs.follow))
    for record in inputs.record:
        _record(probe, record)
    if inputs.library:
        probe.serve_library()
    if inputs.function is not None:
        run = probe.call(inputs.function, *inputs.arguments, steps=inputs.steps)
    else:
        assert inputs.slice
        locals = {supply.at: supply.data for supply in inputs.locals}
        run = probe.slice(*inputs.slice, locals=locals, arguments=inputs.arguments, steps=inputs.steps)
    return ProbeFileReport(
        module.sha256,
        inputs,
        run.result,
        [{"at": each.at, "words": probe.memory.words(each.at, each.words)} for each in inputs.read],
        [{key: getattr(call, key) for key in _CALL_KEYS} for call in run.all_calls],
        [store._asdict() for store in run.stores],
        run.steps,
        _spans(run.instructions),
        _spans(run.data_read),
    )


def _record(probe: Probe, record: _Record) -> None:
    def writes(turn: int) -> dict[int | Argument, bytes]:
        return {
            write.at if write.argument is None else Argument(write.argument, write.at): write.data
            for write in record.writes
            if write.call in (None, turn)
        }

    probe.record(record.target, record.result, map(writes, itertools.count()))


def _spans(numbers: list[int]) -> list[tuple[int, int]]:
    """Rising numbers as half-open ranges."""
    rows = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return [(int(row[0]), int(row[-1]) + 1) for row in rows if len(row)]
