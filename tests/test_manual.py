"""The examples in the manual run."""

import re
import runpy
from pathlib import Path

import pytest

import verimove as vm

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/environments.md",
        "docs/maps.md",
        "docs/movement.md",
        "docs/ports.md",
        "docs/reach.md",
        "docs/modules.md",
        "docs/scenes.md",
        "docs/space.md",
    ],
)
def test_the_python_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(blocks), "utf-8")
    runpy.run_path("example.py")


def test_the_manuals_strafe_jump_beats_running(arena, model):
    text = re.search(
        r"strafe jump to the left:\s*```(.*?)```", (ROOT / "docs/commands.md").read_text("utf-8"), re.DOTALL
    )[1]
    states = model.spawn(arena, origin=(0, 0, 24.125), angles=(0, 300, 0))
    states["pm_time"] = states["pm_flags"] = 0
    final = model.run(arena, states, vm.movement.script(text, states))
    assert (final["velocity"][0, :2] ** 2).sum() > 450**2
