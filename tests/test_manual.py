"""The examples in the manual run, in order and in an empty folder, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import verimove as vm
from tests.support import real_modules
from tests.support.real_maps import DATA, PACKAGES
from verimove.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {
    file.relative_to(ROOT).as_posix(): file.read_text("utf-8")
    for file in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MODULES = {
    "qagame.qvm": real_modules.BASEQ3,
    "mymod.qvm": real_modules.OSP,
    "urt43.qvm": real_modules.URBAN_TERROR,
}
GAME_FILES = {"baseoa", *MODULES}
# Campaigns and benchmarks are long, and have tests of their own. The rest are files that only a reader has.
ONLY_PARSED = re.compile(r"verimove (verify (?!space drop)|bench)|path/to/|\.map\b")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [
        shlex.split(line.partition(" > ")[0], comments=True) for line in lines if line.startswith("verimove ")
    ]


def to_run(page, with_game_files):
    return [
        words[1:]
        for words in commands(page)
        if not ONLY_PARSED.search(" ".join(words)) and with_game_files != GAME_FILES.isdisjoint(words)
    ]


def real(name):
    """The file that stands for this one. The test is skipped without it."""
    if name in MODULES:
        return str(real_modules.find(MODULES[name]))
    if not all((DATA / pk3).exists() for pk3 in PACKAGES.values()):
        pytest.skip(f"a real map is not in {DATA}")
    return str(DATA)


def limited_by_frames(words):
    """A search that the clock ends is slow, and differs from run to run."""
    return [*re.sub(r" --budget \S+", "", " ".join(words)).split(), "--budget", 600, "--frames", 800_000]


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    """It has the examples, and the files that the page says to save."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    shutil.copytree(ROOT / "examples", "examples")
    for name, text in re.findall(r"Save this as `(.*?)`:\s*```\w*\n(.*?)```", PAGES[page], re.DOTALL):
        Path(name).write_text(text, "utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run_and_their_assertions_hold(page, folder):
    code = "\n".join(blocks(page, "python"))
    code = re.sub('"([^"\n]*)"', lambda text: repr(real(text[1])) if text[1] in GAME_FILES else text[0], code)
    Path("example.py").write_text(code, "utf-8")
    runpy.run_path("example.py")


@pytest.mark.parametrize(
    ("page", "with_game_files"),
    [(page, each) for page in PAGES for each in (False, True) if to_run(page, each)],
)
def test_the_commands_run(page, with_game_files, folder, cli):
    for words in to_run(page, with_game_files):
        if words[0] in ("reach", "audit"):
            words = limited_by_frames(words)
        result = cli(*(real(word) if word in GAME_FILES else word for word in words))
        assert result.status in ((0, 1) if words[0] == "audit" else (0,)), (words, result.err)


def test_every_command_has_options_that_exist():
    every = [words[1:] for page in PAGES for words in commands(page)]
    assert len(every) > 50
    for words in every:
        app.parse_args(words, exit_on_error=False)


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
            file = (ROOT / page).parent / name if name else ROOT / page
            assert file.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (
                    page,
                    name,
                )


def test_the_manuals_strafe_jump_beats_running(arena, model):
    text = re.search(r"strafe jump to the left:\s*```(.*?)```", PAGES["docs/commands.md"], re.DOTALL)[1]
    states = model.spawn(arena, origin=(0, 0, 24.125), angles=(0, 300, 0))
    states["pm_time"] = states["pm_flags"] = 0
    final = model.run(arena, states, vm.movement.script(text, states))
    assert (final["velocity"][0, :2] ** 2).sum() > 450**2
