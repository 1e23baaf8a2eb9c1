"""Writing a game as a recording. Its results come from a replay of its calls."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game import CALL, HOST_VERSION, Ended, Game, module_file_name
from verimove.io import MAX_BYTES, StrPath, replacing
from verimove.recordings.arrays import FORMAT_VERSION, command_arrays, state_words, world_arrays
from verimove.recordings.games.recording import GameSetup, check_game_size
from verimove.recordings.games.script import (
    ENTITY_SUMMARY,
    CallScript,
    ChunkResults,
    concatenate_states,
    pad_entities,
    run_script,
)


def save_game(path: StrPath, game: Game) -> None:
    """Write a `game` that was made with `record=True` to the .npz at `path`.

    A game that has ended is saved up to its last whole call. Raises BadInput if the game was not recorded,
    has completed no call, is past a limit, or does not replay to the same end, as if its files changed.
    """
    game = copy.copy(game)  # another thread may play on meanwhile
    setup = GameSetup.of(game)
    script = CallScript.of(*game.history)
    with reading(path):
        check_game_size(len(script.calls), len(script.sample_points), script.clients)
        chunks = list(run_script(setup.start, script))
        if not chunks or not chunks[-1].end:
            raise BadInput("the game has completed no call, so there is nothing to save")
        if chunks[-1].ended or not _has_states(game, chunks[-1].states[-1:]):
            raise BadInput("a replay does not end as the game did; have its files changed?")
    write_game(path, setup, script, chunks)


def _has_states(game: Game, last_sample: Array) -> bool:
    """Whether the game's players are now as in a replay's last sample, of which there may be none."""
    samples, clients = last_sample.shape
    try:
        _, now = game.call_all(np.zeros(0, CALL), after=[0] * samples, clients=clients)
    except Ended:  # in the middle of a call, which its history does not have
        return True
    return now.tobytes() == last_sample.tobytes()


def write_game(path: StrPath, setup: GameSetup, script: CallScript, chunks: list[ChunkResults]) -> None:
    """Write a game's recording, with the results that `run_script` gave."""
    states = concatenate_states([chunk.states for chunk in chunks])
    width = max(chunk.entities.shape[1] for chunk in chunks)
    arrays = {
        "format_version": FORMAT_VERSION,
        "host_version": HOST_VERSION,
        **world_arrays(setup.world),
        **_setup_arrays(setup),
        **_call_arrays(*script.part(0, chunks[-1].end)),
        "call_traps": np.concatenate([chunk.syscalls for chunk in chunks]).astype(np.int32),
        "ps": state_words(states),
        "ps_calls": script.sample_points[: len(states)].astype(np.int32),
    }
    for name in ENTITY_SUMMARY.names or ():
        arrays[name] = np.concatenate([pad_entities(name, chunk.entities[name], width) for chunk in chunks])
    if (size := sum(np.asarray(each).nbytes for each in arrays.values())) > MAX_BYTES:
        raise BadInput(f"{path}: its {size:,} bytes would be past the limit of {MAX_BYTES >> 20} MiB")
    with replacing(path) as stream:
        np.savez_compressed(stream, **arrays)


def _setup_arrays(setup: GameSetup) -> dict[str, Any]:
    """Paths are stored without their folders, so that a shared recording reveals none of those."""
    arrays = {
        "module": Path(module_file_name(setup.module.source)).stem,
        "qvm_sha256": setup.module.sha256,
        "seed": np.int32(setup.seed),
        "cvar_names": np.array(list(setup.cvars), str),
        "cvar_values": np.array([value for value, _ in setup.cvars.values()], str),
        "cvar_flags": np.array([flags for _, flags in setup.cvars.values()], np.int32),
        "md3": np.frombuffer(setup.stand_in, np.uint8),
    }
    if setup.files is not None:
        arrays["files"] = np.array([Path(place).resolve().name for place in setup.files], str)
    return arrays


def _call_arrays(calls: Array, texts: dict[int, str]) -> dict[str, Any]:
    numbers = {text: number for number, text in enumerate(dict.fromkeys(["", *texts.values()]))}
    chosen = np.zeros(len(calls), np.int16 if len(numbers) <= 1 << 15 else np.int32)
    chosen[list(texts)] = [numbers[text] for text in texts.values()]
    return {
        "calls": np.column_stack([calls["number"], calls["arguments"]]),
        "texts": np.array(list(numbers), str),
        "call_text": chosen,
        **command_arrays(calls["command"]),
    }
