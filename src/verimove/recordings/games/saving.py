"""Writing a game as a recording. Its results come from a replay of its calls."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game import CALL, HOST_VERSION, Ended, Game, last_name
from verimove.io import MAX_BYTES, StrPath, replacing
from verimove.recordings.games.recording import check_size
from verimove.recordings.games.script import SUMMARY, Script, Stretch, joined, observe, widened
from verimove.recordings.games.setup import Setup
from verimove.recordings.recorded import VERSION, WORDS, command_arrays, world_arrays


def save_game(path: StrPath, game: Game) -> None:
    """Write a game that was made with `record=True`. Of one that has ended, the whole calls."""
    game = copy.copy(game)  # another thread may play on meanwhile
    setup = Setup.of(game)
    script = Script.of(*game.history)
    with reading(path):
        check_size(len(script.calls), len(script.looks), script.clients)
        stretches = list(observe(setup.start, script))
        if not stretches or not stretches[-1].end:
            raise BadInput("the game has completed no call, so there is nothing to save")
        if stretches[-1].ended or not _ends_as(game, stretches[-1].states[-1:]):
            raise BadInput("a replay does not end as the game did; have its files changed?")
    write(path, setup, script, stretches)


def _ends_as(game: Game, last: Array) -> bool:
    try:
        _, now = game.call_all(np.zeros(0, CALL), after=[0] * len(last), clients=last.shape[1])
    except Ended:  # in the middle of a call, which its history does not have
        return True
    return now.tobytes() == last.tobytes()


def write(path: StrPath, setup: Setup, script: Script, stretches: list[Stretch]) -> None:
    end = stretches[-1].end
    states = joined([each.states for each in stretches])
    width = max(each.entities.shape[1] for each in stretches)
    arrays = {
        "format_version": VERSION,
        "host_version": HOST_VERSION,
        **world_arrays(setup.world),
        **_setup_arrays(setup),
        **_call_arrays(*script.part(0, end)),
        "call_traps": np.concatenate([each.traps for each in stretches]).astype(np.int32),
        "ps": np.ascontiguousarray(states).view(np.int32).reshape(len(states), script.clients, WORDS),
        "ps_calls": script.looks[: len(states)].astype(np.int32),
        **{
            name: np.concatenate([widened(name, each.entities[name], width) for each in stretches])
            for name in SUMMARY.names or ()
        },
    }
    if (size := sum(np.asarray(each).nbytes for each in arrays.values())) > MAX_BYTES:
        raise BadInput(f"{path}: its {size:,} bytes would be past the limit of {MAX_BYTES >> 20} MiB")
    with replacing(path) as stream:
        np.savez_compressed(stream, **arrays)


def _setup_arrays(setup: Setup) -> dict[str, Any]:
    """Files go by their last names, so that a shared recording shows nothing of its maker's folders."""
    arrays = {
        "module": Path(last_name(setup.module.source)).stem,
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
