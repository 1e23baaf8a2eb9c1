"""`to_demo`: the choice of a run or a client, and of what the demo says about its server."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from verimove import maps
from verimove.arguments import Array, Progress, integer
from verimove.demos import Writer
from verimove.errors import BadInput, reading
from verimove.game import Game
from verimove.io import StrPath
from verimove.movement import PLAYER_STATE, Model, ModuleModel, Quake3
from verimove.recordings import games
from verimove.recordings.formats import AnyRecording, load
from verimove.recordings.recording import (
    BUILT_IN_MAPS,
    UNNAMED_MAP,
    MovementRecording,
    Recording,
    TraceRecording,
)
from verimove.recordings.replay import replay_runs
from verimove.recordings.runs import Runs
from verimove.recordings.to_game.game_demo import game_demo
from verimove.recordings.to_game.movement_demo import movement_demo
from verimove.recordings.to_game.server_info import ModName, ServerFacts, mod_named

if TYPE_CHECKING:
    from verimove.qvm import Module

_PMOVE_CVARS = ("pmove_fixed", "pmove_msec")
_DEFRAG_SWITCH = "df_promode"
_QUAKE3_FOLDER = "baseq3"


def to_demo(
    recording: StrPath | AnyRecording | Game,
    where: StrPath | maps.World | None = None,
    *,
    run: int | str | None = None,
    snapshot_msec: int = 1,
    mod: ModName | None = None,
    info: Mapping[str, object] | None = None,
    model: Model | None = None,
    module: "StrPath | Module | None" = None,
    progress: Progress = lambda done, total: None,
    **game: Any,
) -> Writer:
    """Make the demo of one client of a game, or of one run of movement. Its `save` writes the file.

    `recording` is a file, what `load` returned, or a `Game` that records. `where`, `module`, `progress` and
    the keywords in `game` are as for `check`. A run keeps its recorded states, unless it lacks some or a
    `model` is given. `run` is the client, or the run as `check` numbers it; the default is the first.

    There is a snapshot after each frame that is at least `snapshot_msec` after the snapshot before, and one
    at the end. `mod` is the client that is to play the demo: "openarena", "quake3" or "defrag". `info` has
    cvars to put into config strings 0 and 1, over the true ones.

    Raises BadInput as `check` does, and if there is no such run or client.
    """
    snapshot_msec = integer(snapshot_msec, "snapshot_msec", 1)
    chosen_mod = None if mod is None else mod_named(mod)
    if not isinstance(recording, Recording | Game):
        recording = load(recording)
    if isinstance(recording, TraceRecording):
        raise BadInput(f"{recording.path}: it holds traces, and a demo needs movement or a game")
    if (module or game) if isinstance(recording, MovementRecording) else model:
        raise TypeError("a game takes a module and its keywords, and a movement recording a model")
    if isinstance(recording, MovementRecording):
        return _of_run(recording, where, run, snapshot_msec, mod, info or {}, model, progress)
    if isinstance(recording, Game):
        running = copy.copy(recording)  # another thread may play on meanwhile
        source: StrPath = running.module.source
        setup = games.GameSetup.of(running)
        script = games.CallScript.of(*running.history)
    else:
        source = recording.path
        setup = recording.setup(_world_of(recording, where), module, **game)
        script = recording.script
    facts = ServerFacts(setup.world.name, setup.world.checksum, setup.world.collision, chosen_mod, info or {})
    with reading(source):
        return game_demo(setup.start(), script, script.chosen_client(run), snapshot_msec, facts, progress)


def _world_of(recording: Recording, where: StrPath | maps.World | None) -> maps.World:
    return recording.world(where if isinstance(where, maps.World) else recording.find_map(where))


def _of_run(
    recording: MovementRecording,
    where: StrPath | maps.World | None,
    run: int | str | None,
    snapshot_msec: int,
    mod: ModName | None,
    claims: Mapping[str, object],
    model: Model | None,
    progress: Progress,
) -> Writer:
    runs = recording._one_run(run)
    states = None if model else _whole_states(runs)
    if states is None or where is not None or recording.map in (*BUILT_IN_MAPS, UNNAMED_MAP):
        world = _world_of(recording, where)
        if states is None:
            model = model or recording.own_model()
            world = model._in_world(world)
            states = replay_runs(recording.path, runs, world, model)[0][0]
        name, checksum, collision = world.name, world.checksum, world.collision
    else:
        warnings.warn(f"{recording.path}: without its map, the demo lacks the map's checksum", stacklevel=3)
        world = None
        name, checksum, collision = recording.map, None, recording.collision or maps.DEFAULT_COLLISION
    cvars = _cvars_of(recording, runs, model or recording.model)
    facts = ServerFacts(name, checksum, collision, mod_named(mod or _likely_mod(cvars, world)), claims)
    with reading(recording.path):
        all_states = np.concatenate([runs.start, states])
        return movement_demo(all_states, cvars, recording.solids, snapshot_msec, facts, progress)


def _whole_states(runs: Runs) -> Array | None:
    """The recorded states of a set's only run, or None if any part of one is missing."""
    states = np.zeros(runs.shape[1], PLAYER_STATE)
    for name in PLAYER_STATE.names or ():
        if name not in runs.results or np.ma.is_masked(runs.results[name]):
            return None
        states[name] = runs.results[name][0]
    return states


def _cvars_of(recording: MovementRecording, runs: Runs, model: Model | None) -> dict[str, Any]:
    """The cvars with which a server would have moved the player so."""
    cvars: dict[str, Any] = dict(model.cvars if isinstance(model, ModuleModel) else recording.cvars)
    settings = {**(model or Quake3).default_settings, **runs.settings}
    cvars |= {name: int(settings[name].item()) for name in _PMOVE_CVARS if name in settings}
    if _DEFRAG_SWITCH in cvars and "physics" in settings and settings["physics"].item() >= 0:
        cvars[_DEFRAG_SWITCH] = int(settings["physics"].item())
    if isinstance(model, Quake3) and model.snap == "none":
        cvars["pmove_float"] = 1
    return cvars


def _likely_mod(cvars: Mapping[str, object], world: maps.World | None) -> ModName:
    """Defrag for its own movement, Quake 3 for a map that lies in its folder, and otherwise OpenArena."""
    if _DEFRAG_SWITCH in cvars:
        return "defrag"
    is_of_quake3 = world and _QUAKE3_FOLDER in Path(world.source.lower()).parts
    return "quake3" if is_of_quake3 and "pmove_float" not in cvars else "openarena"
