"""`verimove move --game`: inputs under a module's whole rules."""

from collections.abc import Callable
from functools import partial

import numpy as np

from verimove import maps, qvm, verify
from verimove.arguments import Array
from verimove.cli.game_client import Client
from verimove.cli.game_options import NewGame, Supplies, game_cvars, game_physics
from verimove.cli.inputs import Played, chosen_runs
from verimove.cli.output import notice, progress_bar
from verimove.cli.rules import Rules, pairs
from verimove.errors import BadInput, reading, suggestion
from verimove.game import CVARS, Game
from verimove.io import given_files
from verimove.layouts import ANGLES
from verimove.recordings import Runs
from verimove.recordings.games import Script, joined, observe, saving

_STEPS_AT_ONCE = 20_000


def enter_game(
    world: maps.World, rules: Rules, supplies: Supplies, new: NewGame, msec: int, record: bool
) -> Client:
    """The one client of a new game, in play."""
    if rules.qvm is None:
        raise BadInput("--game needs --qvm, the module whose rules to play by")
    if supplies.any_module:
        raise BadInput("--any-module goes with the recording of a game")
    cvars = game_cvars(rules)
    userinfo = pairs("--userinfo", new.userinfo)
    module = qvm.load(rules.qvm)
    physics = game_physics(rules, module, supplies.files)
    game = Game(
        module,
        world,
        cvars=cvars | physics.cvars,
        seed=new.seed,
        files=given_files(rules.qvm, supplies.files),
        stand_in=new.stand_in,
        record=record,
        engine=rules.engine,
    )
    for name in cvars:
        if name.lower() not in CVARS and not game.module.has_word(name):
            notice(f"{game.module.source}: it has no cvar {name}{suggestion(name, game.cvar_addresses)}")
    client = Client(game, userinfo | physics.userinfo, msec)
    client.enter(new.command or [])
    return client


def play_alone(
    client: Client, commands_from: Callable[[Array], Array], *, place: Array | None, yaw: float | None
) -> Played:
    game = client.game
    if place is not None:
        client.teleport(place, yaw or 0)
    start = client.aimed(yaw)
    commands = commands_from(start)
    parts = []
    with progress_bar("playing", shown=commands.size > _STEPS_AT_ONCE) as progress:
        for first in range(0, commands.size, _STEPS_AT_ONCE):
            parts.append(game.play(commands[:, first : first + _STEPS_AT_ONCE]))
            progress(first + parts[-1].size, commands.size)
    return Played(game.world, start, np.concatenate(parts, 1), None, partial(verify.save_game, game=game))


def carried_over(runs: Runs, yaw: float | None, start: Array) -> Array:
    """The first run's commands on another clock. They face as recorded, or are turned to begin at `yaw`."""
    commands = runs.commands[:1].copy()
    recorded = runs.start[:1]
    commands["server_time"] += start["commandTime"] - recorded["commandTime"]
    commands["angles"] += recorded["delta_angles"] - start["delta_angles"]
    if yaw is not None:
        turn = np.nan_to_num(yaw - recorded["viewangles"][:, 1], posinf=0, neginf=0) % 360
        commands["angles"][..., 1] += np.rint(turn * ANGLES / 360).astype(np.int32)
    commands["angles"] &= ANGLES - 1
    return commands


def play_again(
    recorded: verify.GameRecording, world: maps.World, rules: Rules, supplies: Supplies, run: int | None
) -> Played:
    """Every call of a recorded game. A run is a client."""
    setup = supplies.setup(recorded, world, rules)
    stretches = []
    script = Script.of(recorded.script.calls, recorded.script.texts)
    if len(script.looks) < 2:
        raise BadInput(f"{recorded.path}: no client plays in it")
    clients = chosen_runs(recorded, script.clients, run)
    with progress_bar("playing") as progress, reading(recorded.path):
        for stretch in observe(setup.start, script):
            stretches.append(stretch)
            progress(stretch.end, len(script.calls))
        states = joined([each.states for each in stretches]).T[clients]
        if ended := stretches[-1].ended:
            if states.shape[1] < 2:
                raise ended
            notice(f"the game ended early: {ended}")
    save = partial(saving.write, setup=setup, script=script, stretches=stretches)
    return Played(setup.world, states[:, 0], states[:, 1:], None, save)
