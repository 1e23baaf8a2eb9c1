"""Console scripts, run by a plain model of the client. `test_real_client.py` runs them in the real one."""

import json
import re
from collections import deque
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from tests.recordings.to_game.test_demos import run, toy
from tests.support import worlds

WORDS = re.compile(
    r"(-?\d+(\.\d+)?|[-+](left|lookdown|forward|back|move(left|right|up|down)|speed|button\d+)|wait"
    r"|vstr|verimove|set|fixedtime|timescale|cl_\w+|g_\w+|sv_fps|pmove_\w+|setviewpos|noclip|give"
    r"|weapons?|ammo|reset|exec|verimove_[0-9a-f]{8}_\d+\.cfg|echo|The|script|has|ended\.)"
)


def client_commands(script, turn=0):
    """The commands that a client makes after the second `noclip`. The console has two turns in a frame."""
    cvars = {"fixedtime": "0"}
    keys = set()
    pending = deque(["wait"] * turn + re.findall(r'(?:"[^"]*"|[^;\n])+', re.sub("//.*", "", script.text)))
    view = np.zeros(2, np.float32)
    rows = []
    noclips = 0
    weapon = chosen = 0
    last_msec = 0

    def console():
        nonlocal noclips, chosen
        while pending and (line := pending.popleft()) != "wait":
            name, _, rest = line.removeprefix("set ").partition(" ")
            if name in ("vstr", "exec"):
                text = cvars[rest].strip('"') if name == "vstr" else script.parts[rest]
                pending.extendleft(reversed(re.findall(r'(?:"[^"]*"|[^;\n])+', text)))
            elif name[0] in "+-":
                (keys.add if name[0] == "+" else keys.discard)(name[1:])
            noclips += name == "noclip"
            chosen = int(rest) if name == "weapon" else chosen
            cvars[name] = rest

    while pending:
        console()
        msec = int(cvars["fixedtime"])
        console()
        if "left" in keys:
            speeds = np.float32([cvars["cl_pitchspeed"], cvars["cl_yawspeed"]])
            view += np.float32(0.001 * msec) * speeds
            pairs = ("forward", "back"), ("moveright", "moveleft"), ("moveup", "movedown")
            moves = [(64 if "speed" in keys else 127) * ((a in keys) - (b in keys)) for a, b in pairs]
            buttons = sum(1 << bit for bit in range(15) if f"button{bit}" in keys) + 16 * ("speed" in keys)
            angles = (view * np.float32(65536) / np.float32(360)).astype(int) & 65535
            rows += [(last_msec, *angles.tolist(), *moves, buttons, weapon)] * (noclips == 2)
        last_msec, weapon = msec, chosen
    assert not keys and cvars["fixedtime"] == "0"
    return np.array(rows)


def script_of(path, start, commands, world=None, model=None, **settings):
    vm.verify.save(path, model or vm.movement.Quake3(), world or worlds.floor(), start, commands, **settings)
    return vm.verify.to_script(path)


@pytest.fixture
def start(model):
    return model.spawn(worlds.floor(), angles=(10, 200, 0))


@pytest.mark.parametrize("turn", [0, 1])
def test_a_client_makes_every_command_of_a_long_wild_run(tmp_path, start, turn):
    random = np.random.default_rng(turn)
    count = 3000
    lengths = random.choice([1, 8, 8, 8, 17, 200], count)
    view = np.column_stack([random.integers(-8000, 8000, count), random.integers(0, 65536, count)])
    view[:6] = [(0, 0), (-1, 65535), (1, 1), (0, 32768), (8000, 0), (-8000, 0)]
    walks = random.integers(0, 2, count)
    keys = random.integers(-1, 2, (count, 3)) * np.where(walks, 64, 127)[:, None]
    buttons = random.integers(0, 1 << 15, count) & ~16 | 16 * walks
    weapons = random.integers(1, 3, count)
    commands = np.zeros((1, count), vm.movement.COMMAND)
    commands["server_time"] = np.cumsum(lengths)
    commands["angles"][0, :, :2] = view - start["delta_angles"][0, :2]
    commands["forwardmove"], commands["rightmove"], commands["upmove"] = keys.T
    commands["buttons"] = buttons
    commands["weapon"] = weapons
    script = script_of(tmp_path / "run.npz", start, commands)
    assert (script.inexact, script.frames) == ([], count)
    expected = np.column_stack([lengths, view & 65535, keys, buttons, weapons])
    np.testing.assert_array_equal(client_commands(script, turn), expected)
    files = script.save(tmp_path / "run.cfg")
    assert len(files) > 3 and max(file.stat().st_size for file in files) < 120_100


@pytest.mark.parametrize(
    ("field", "fits", "too_much", "words"),
    [
        ("forwardmove", 127, 126, "partly down (1 commands, the first in frame 2)"),
        ("rightmove", -127, -128, "partly down"),
        ("upmove", 64, 63, "partly down"),
        ("server_time", 216, 217, "over 200 ms"),
        ("angles", (0, 0, 65536), (0, 0, 1), "rolls"),
        ("angles", (16383, 0, 0), (16385, 0, 0), "more than 90 degrees"),
    ],
)
def test_a_command_that_no_script_can_give_is_named(tmp_path, start, field, fits, too_much, words):
    commands = vm.movement.idle(start, 3)
    commands[field][0, 2] = fits
    assert not script_of(tmp_path / "run.npz", start, commands).inexact
    commands[field][0, 2] = too_much
    script = script_of(tmp_path / "run.npz", start, commands)
    (reason,) = script.inexact
    assert words in reason and reason in script.text


@pytest.mark.parametrize(
    ("field", "fits", "too_much", "words"),
    [
        ("velocity", (400, -3, 270), (400.5, -3, 270), "velocity"),
        ("velocity", (0, 0, -900), (1, 0, -900), "velocity"),
        ("pm_time", 152, 153, "knockback"),
        ("pm_type", 1, 3, "neither walking"),
        ("pm_flags", 0x40, 0x20, "landing"),
        ("powerups", 0, 5000, "powerup"),
    ],
)
def test_a_start_that_no_script_can_give_is_named(tmp_path, start, field, fits, too_much, words):
    commands = vm.movement.idle(start, 3)
    start[field] = fits
    assert not script_of(tmp_path / "run.npz", start, commands).inexact
    start[field] = too_much
    (reason,) = script_of(tmp_path / "run.npz", start, commands).inexact
    assert words in reason


def test_other_rules_are_named_and_the_engines_rounding_is_set(tmp_path, start):
    commands = vm.movement.idle(start, 3)
    path = tmp_path / "run.npz"
    assert (
        "constants" in script_of(path, start, commands, model=vm.movement.Quake3(jump_speed=300)).inexact[0]
    )
    assert "pmove_msec" in script_of(path, start, commands, pmove_fixed=1, pmove_msec=10).inexact[0]
    script = script_of(path, start, commands, model=vm.movement.Quake3(arithmetic="openarena"))
    assert not script.inexact and "set pmove_float 1" in script.text


def test_commands_that_take_no_time_are_left_out(tmp_path, start):
    commands = vm.movement.idle(start, 4)
    commands["server_time"] = 8, 8, 4, 20
    assert client_commands(script_of(tmp_path / "run.npz", start, commands))[:, 0].tolist() == [8, 12]
    with pytest.raises(vm.BadInput, match=r"run\.npz: none of its commands takes any time"):
        script_of(tmp_path / "run.npz", start, commands[:, :0])


def test_no_text_of_a_users_reaches_a_script(cli):
    evil = "quit;quit"
    game = toy(g_gravity=f"700;{evil}", df_promode=f"1\n{evil}", sv_fps=f'100";{evil}', sv_hostname=evil)
    game.set_userinfo(0, {"name": "quit"})
    run(game, 2)
    game.command(0, f"say {evil}")
    run(game, 8000)
    vm.verify.save_game("game.npz", game)
    np.savez("game.npz", **dict(np.load("game.npz")) | {"map": f"\n{evil}", "module": f"\n{evil}"})
    result = cli("export", "game.npz", "--out", f"{evil}.cfg", "--json")
    summary = json.loads(result.out)
    assert summary["parts"] and summary["inexact"][0] == "it leaves out console commands of the player's (1)"
    assert "it is not exact" in result.err
    for name in f"{evil}.cfg", *summary["parts"]:
        text = Path(name).read_text()
        assert "quit" not in text
        assert all(map(WORDS.fullmatch, re.findall(r'[^\s;"]+', re.sub("//.*", "", text))))
