"""Debian's ioquake3 with OpenArena's files, on a screen of its own and with its networking off.

`apt install openarena xvfb xauth` provides it. Nothing here installs it, and a test is skipped without it.
"""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ENGINE = Path("/usr/lib/ioquake3/ioquake3")
FILES = Path("/usr/lib/openarena")
BASE_GAME = "baseoa"
_PATIENCE_SECONDS = 300
_CVARS = {
    "net_enabled": 0,
    "com_basegame": BASE_GAME,
    "fs_basepath": FILES,
    "cl_renderer": "opengl1",
    "r_mode": -1,
    "r_fullscreen": 0,
    "r_picmip": 3,
    "r_norefresh": 1,  # software GL is slow, so a test that wants a picture turns this off
    "s_initsound": 0,
    "in_nograb": 1,
    "com_introplayed": 1,
    "com_hunkmegs": 256,
    "sv_pure": 0,
}


class Client:
    """A client whose home is the folder `home`. `files` is where it looks for demos, scripts and maps."""

    def __init__(self, home, mod=BASE_GAME, size=(160, 120)):
        if not (ENGINE.exists() and (FILES / BASE_GAME).is_dir() and shutil.which("xvfb-run")):
            pytest.skip("Debian's openarena and xvfb are not installed")
        self.files = home / mod
        (self.files / "demos").mkdir(parents=True, exist_ok=True)
        self._cvars = _CVARS | {"fs_homepath": home, "r_customwidth": size[0], "r_customheight": size[1]}
        if mod != BASE_GAME:
            self._cvars["fs_game"] = mod

    def run(self, *lines, **cvars):
        """Start it, run these console lines, and quit. Returns all that it printed."""
        (self.files / "test.cfg").write_text("\n".join([*lines, "quit", ""]))
        settings = [str(word) for pair in (self._cvars | cvars).items() for word in ("+set", *pair)]
        command = ["xvfb-run", "-a", "-s", "-screen 0 640x480x24 -nolisten tcp", ENGINE, *settings]
        environment = os.environ | {
            "LIBGL_ALWAYS_SOFTWARE": "1",
            "LP_NUM_THREADS": "0",
            "HOME": str(self.files),
        }
        with subprocess.Popen(
            [*command, "+exec", "test.cfg"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        ) as process:
            try:
                output, _ = process.communicate(timeout=_PATIENCE_SECONDS)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        (self.files / "output.txt").write_bytes(output)  # for whoever looks into a failure
        return output.decode("latin-1")
