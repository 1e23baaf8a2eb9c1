"""Reading a game's recording, and finding what it was made with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game import CALL, as_value, batch, code, records
from verimove.io import Arrays, StrPath, given_files, open_zip
from verimove.qvm import EngineName, Module, sources
from verimove.recordings.games.script import SUMMARY, Script
from verimove.recordings.games.setup import Setup
from verimove.recordings.recorded import MAX_STATES, WORDS, Recording, as_states, read_commands, read_world

MAX_CALLS = 5_000_000
_MAX_NAMES = 4096  # of cvars, and of pk3s and folders
_MAX_MODEL_BYTES = 16 << 20


@dataclass(frozen=True)
class GameRecording(Recording):
    module: str
    qvm_sha256: str
    seed: int
    host_version: int | None  # None if another program made it
    cvars: dict[str, tuple[str, int]]  # values and flags
    stand_in: bytes
    files: list[str] | None  # the names of the pk3s and folders that the game could read
    script: Script
    traps: Array | None
    states: Array  # (looks, clients)
    entities: dict[str, Array]  # whichever fields of SUMMARY the file has, each (frames, entities)

    def setup(
        self,
        world: maps.World,
        module: StrPath | Module | None,
        *,
        files: Sequence[StrPath] | None = None,
        cvars: Mapping[str, object] | None = None,
        engine: EngineName = "jit",
        any_module: bool = False,
    ) -> Setup:
        """How the game began, with changes to its `cvars`. It may compile the module."""
        found = self._find_module(module, any_module)
        values = dict(self.cvars)
        spellings = {name.lower(): name for name in self.cvars}
        for name, value in (cvars or {}).items():
            known = spellings.get(name.lower(), name)
            values[known] = as_value(value), values.get(known, ("", 0))[1] | records.CVAR_KEPT
        places = self._places(module, files)
        return Setup(found, world, self.seed, values, self.stand_in, places, code.engine_of(found, engine))

    def _find_module(self, where: StrPath | Module | None, any_module: bool) -> Module:
        made = f"{self.path}: it was recorded with {self.module} (SHA-256 {self.qvm_sha256[:12]}...)"
        if where is None:
            raise BadInput(f"{made}, so give that module's file with --qvm")
        if any_module:
            return where if isinstance(where, Module) else sources.load(where)
        found = where if isinstance(where, Module) else sources.find(where, self.qvm_sha256)
        if found is None or found.sha256 != self.qvm_sha256:
            raise BadInput(
                f"{made}, and {found.source if found else where} has no module with that hash; "
                "give --any-module to replay it with that one anyway"
            )
        return found

    def _places(
        self, module: StrPath | Module | None, files: Sequence[StrPath] | None
    ) -> list[StrPath] | None:
        if self.files is None:
            if files:
                raise BadInput(f"{self.path}: its game could read no files, so leave out --files")
            return None
        places = given_files(module, files) or []
        if self.files and not places:
            raise BadInput(
                f"{self.path}: its game could read {', '.join(self.files)}; give them with --files"
            )
        return places if self.files or files else []


def check_size(calls: int, looks: int, clients: int) -> None:
    if calls > MAX_CALLS:
        raise BadInput(f"its {calls:,} calls are past the limit of {MAX_CALLS:,}")
    if looks * clients > MAX_STATES:
        raise BadInput(f"its {looks * clients:,} states are past the limit of {MAX_STATES:,}")


def holds_game(path: Path) -> bool:
    """Without reading its arrays."""
    with reading(path), open_zip(path, "recording (.npz) file") as archive:
        return "calls.npy" in archive.namelist()


def read(path: Path, arrays: Arrays) -> GameRecording:
    calls = _read_calls(arrays)
    states, looks = _read_states(arrays, len(calls))
    steps = Script(calls, _read_texts(arrays, len(calls)), looks, states.shape[1])
    model = arrays.take("md3", np.uint8, None) if "md3" in arrays else np.zeros(0, np.uint8)
    if len(model) > _MAX_MODEL_BYTES:
        raise BadInput(f"md3 is past the limit of {_MAX_MODEL_BYTES >> 20} MiB")
    return GameRecording(
        *read_world(path, arrays),
        module=arrays.text("module", "a module"),
        qvm_sha256=arrays.text("qvm_sha256").lower(),
        seed=int(arrays.take("seed", np.int32) if "seed" in arrays else calls["arguments"][0, 1]),
        host_version=_read_host_version(arrays),
        cvars=_read_cvars(arrays),
        stand_in=model.tobytes(),
        files=arrays.texts("files", _MAX_NAMES) if "files" in arrays else None,
        script=steps,
        traps=arrays.take("call_traps", np.int32, len(calls)) if "call_traps" in arrays else None,
        states=states,
        entities=_read_entities(arrays, len(steps.frames)),
    )


def _read_host_version(arrays: Arrays) -> int | None:
    if "host_version" not in arrays:
        return 1 if "format_version" in arrays else None
    if (version := int(arrays.take("host_version", np.int32))) > records.HOST_VERSION:
        raise BadInput(f"its host's version is {version}, and this release has {records.HOST_VERSION}")
    return version


def _check_range(what: str, values: Array, low: int, high: int) -> None:
    if len(wrong := values[(values < low) | (values > high)]):
        raise BadInput(f"{what} must be {low} to {high:,}, not {wrong[0]}")


def _read_calls(arrays: Arrays) -> Array:
    rows = arrays.take("calls", np.int32, None, 4)
    check_size(len(rows), 0, 0)
    if not len(rows) or rows[0, 0] != records.INIT:
        raise BadInput("its calls do not begin with init (0)")
    calls = np.zeros(len(rows), CALL)
    calls["number"], calls["arguments"] = rows[:, 0], rows[:, 1:]
    calls["command"] = read_commands(arrays, "", len(rows))
    return batch.check(calls)


def _read_texts(arrays: Arrays, calls: int) -> dict[int, str]:
    texts = arrays.texts("texts", MAX_CALLS)
    chosen = arrays.take("call_text", np.int32, calls)
    _check_range("call_text", chosen, 0, len(texts) - 1)
    rows = np.flatnonzero(np.array([bool(text) for text in texts])[chosen])
    return {row: texts[index] for row, index in zip(rows.tolist(), chosen[rows].tolist(), strict=True)}


def _read_cvars(arrays: Arrays) -> dict[str, tuple[str, int]]:
    names = arrays.texts("cvar_names", _MAX_NAMES)
    values = arrays.texts("cvar_values", _MAX_NAMES)
    if len(values) != len(names):
        raise BadInput(f"it has {len(names)} cvar_names and {len(values)} cvar_values")
    flags = arrays.take("cvar_flags", np.int32, len(names)).tolist()
    return dict(zip(names, zip(values, flags, strict=True), strict=True))


def _read_states(arrays: Arrays, calls: int) -> tuple[Array, Array]:
    if "ps" not in arrays:
        return as_states(np.zeros((0, 0, WORDS), np.int32)), np.zeros(0, np.int32)
    states = as_states(arrays.take("ps", np.int32, None, None, WORDS))
    check_size(calls, *states.shape)
    _check_range("the clients in ps", np.array(states.shape[1:]), 0, records.MAX_CLIENTS)
    looks = arrays.take("ps_calls", np.int32, len(states))
    _check_range("ps_calls", looks, 1, calls)
    if (looks[1:] < looks[:-1]).any():
        raise BadInput("ps_calls goes down")
    return states, looks


def _read_entities(arrays: Arrays, frames: int) -> dict[str, Array]:
    columns = {}
    width = None
    for name in SUMMARY.names or ():
        if name in arrays:
            columns[name] = arrays.take(name, SUMMARY[name].base, frames, width, *SUMMARY[name].shape)
            width = columns[name].shape[1]
            _check_range(f"the entities in {name}", np.array([width]), 0, records.MAX_ENTITIES)
    return columns
