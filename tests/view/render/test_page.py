"""The page of `verimove view`, in headless Chromium with no network."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import verimove as vm
from tests.support import SAMPLES, chromium, real_maps
from verimove.scene import Block, Body, Capsule, Scene, Tether
from verimove.tasks.reach import ReachMap
from verimove.view.render.palette import BACKGROUND

PATIENCE = 900_000  # ms; only a page that is broken takes so long
MARKUP = "</script><img src=x onerror=alert(1)>$data `${1}` <!--"


@pytest.fixture(scope="module")
def tab():
    if not chromium.find():
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium.find(),
            args=["--disable-quic", "--enable-unsafe-swiftshader"],
            timeout=PATIENCE,
        )
        tab = browser.new_context(offline=True, viewport={"width": 800, "height": 500}).new_page()
        tab.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield tab
        browser.close()


@pytest.fixture
def opened(tab, cli):
    """Opens what `view` writes. The test fails if the page logs an error or asks for anything."""
    troubles = []
    listeners = {
        "pageerror": lambda error: troubles.append(str(error)),
        "dialog": lambda dialog: (troubles.append(dialog.message), dialog.dismiss()),
        "request": lambda asked: asked.url.endswith("/view.html") or troubles.append(asked.url),
        # WebGL's errors are only warnings.
        "console": lambda said: (
            (said.type == "error" or "INVALID" in said.text) and troubles.append(said.text)
        ),
    }
    for kind, listener in listeners.items():
        tab.on(kind, listener)

    def open_page(*arguments):
        assert cli("view", *arguments).status == 0
        tab.goto(Path("view.html").resolve().as_uri())
        tab.wait_for_selector("body[data-drawn], #error:visible")
        assert not troubles
        return tab

    yield open_page
    for kind, listener in listeners.items():
        tab.remove_listener(kind, listener)
    assert not troubles


def scrub(tab, frame):
    tab.fill("#scrubber", str(frame))
    expect(tab.locator("body")).to_have_attribute("data-drawn", str(frame))


def pixels(tab):
    shot = tab.screenshot(clip=tab.locator("#scene").bounding_box())
    return np.rint(255 * imread(io.BytesIO(shot))[..., :3])


def coloured(image):
    """Stone and the background are nearly grey."""
    return np.ptp(image, axis=2) > 120


def readout(tab, name):
    return tab.locator(f'tr[data-name="{name}"] td').all_inner_texts()


def test_the_page_draws_and_scrubbing_shows_each_frames_speed_and_keys(opened, cli):
    run = json.loads(cli("move", "forward 40f; left jump 30f; crouch 9f", "--out", "walk.csv", "--json").out)
    tab, images = opened("walk.csv"), []
    for frame, keys in ((5, ["forward"]), (50, ["left", "jump"]), (75, ["crouch"])):
        scrub(tab, frame + 1)
        assert readout(tab, "speed") == [f"{np.hypot(*run['runs'][0]['velocity'][frame][:2]):.1f}"]
        assert tab.locator("kbd.down").all_inner_texts() == keys
        assert tab.inner_text("#clock") == f"{(frame + 1) * 8 / 1000} s\nframe {frame}"
        images.append(pixels(tab))
    assert (images[0] != BACKGROUND).any(2).mean() > 0.5 and coloured(images[0]).sum() > 300
    assert 300 < (images[0] != images[1]).any(2).sum() < images[0][..., 0].size / 4  # only the player moved


def test_it_plays_pauses_steps_and_stops_at_the_end(opened, cli):
    cli("move", "forward turn 720 20s", "--out", "long.npz")
    tab = opened("long.npz")
    tab.evaluate("window.msec = 0; performance.now = () => msec; null")  # time passes only when told to
    tab.click("#play")
    tab.evaluate("msec += 404")
    expect(tab.locator("body")).to_have_attribute("data-drawn", "50")
    tab.keyboard.press("Space")
    tab.evaluate("msec += 404")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("body")).to_have_attribute("data-drawn", "51")
    assert (tab.inner_text("#play"), tab.input_value("#scrubber")) == ("Play", "51")
    scrub(tab, 2490)
    tab.click("#play")
    tab.evaluate("msec += 404")
    expect(tab.locator("body")).to_have_attribute("data-drawn", "2500")
    assert tab.inner_text("#play") == "Play"


def test_a_log_that_differs_opens_where_the_paths_part_and_draws_both(opened, cli):
    cli("move", "forward 20f; forward jump turn 30 90f", "--out", "log.npz")
    tab = opened("log.npz", "--set", "jump_speed=400")
    assert tab.inner_text("#clock").endswith("frame 20") and readout(tab, "upward") == ["394", "264"]
    assert "velocity_z is 394.0; the file has 264.0" in tab.inner_text("#notes")
    red, _, blue = np.moveaxis(pixels(tab), 2, 0)
    assert (red - blue > 150).sum() > 100 and (blue - red > 200).sum() > 100


def test_each_client_of_a_game_can_be_watched_from_each_camera(opened):
    file = SAMPLES / "game_baseq3_team_oa_koth1.npz"
    recorded = vm.verify.load(file)
    real_maps.find(recorded.sha256, recorded.map).save("map.bsp")
    tab, images = opened(file, "--map", "map.bsp"), []
    tab.select_option("#clip", "1")
    scrub(tab, step := len(recorded.states) - 1)
    assert readout(tab, "origin") == [", ".join(f"{each:.1f}" for each in recorded.states["origin"][step, 1])]
    for camera in ("whole", "follow", "eyes"):
        tab.select_option("#camera", camera)
        scrub(tab, step := step - 1)
        images.append(pixels(tab))
    assert all((a != b).any(2).mean() > 0.3 for a, b in zip(images, images[1:] + images[:1], strict=True))


def test_a_reach_map_spreads_as_time_goes_on(opened, arena):
    points = np.array(
        [(x, y, 24.125) for x in range(-200, 200, 32) for y in range(-300, 100, 32)], np.float32
    )
    msec, cell = (points[:, 0] + 200).astype(np.int32), np.float32([32, 32, 16])
    ReachMap("arena", arena.sha256, points[0], cell, points, msec, msec >= 0).save("reach.npz")
    tab = opened("reach.npz")
    whole = coloured(pixels(tab)).sum()
    scrub(tab, 200)
    assert whole > 10_000 and 0.35 < coloured(pixels(tab)).sum() / whole < 0.7


def test_names_from_a_scene_stay_text_and_its_obstacles_and_tethers_are_drawn(opened):
    bodies = [Body(MARKUP, radius=0.2, velocity=(1, 0, 0)), Body("post", radius=0.1, position=(0, 2, 0))]
    obstacles = [Block("<b>wall", (1, -1, -1), (2, 1, 1)), Capsule("rail", ((0, 0, -1), (0, 2, -1)), 0.1)]
    scene = Scene(bodies=bodies, obstacles=obstacles, tethers=[Tether((MARKUP, "post"), 3)], duration=1)
    vm.scene.save(scene, "scene.toml")
    tab = opened("scene.toml")
    scrub(tab, int(tab.get_attribute("#scrubber", "max")))
    assert tab.locator("#clip option").all_text_contents() == [MARKUP, "post"]
    assert tab.text_content("#caption") == f"Last event: contact of {MARKUP} and <b>wall, at time 0.8."
    assert readout(tab, "position") == ["0.6, 0, 0"] and not tab.locator("img, b").count()
    for frame, layer in enumerate(("tether", "obstacle")):
        scrub(tab, frame)
        before = pixels(tab)
        tab.get_by_label(layer).uncheck()
        assert (before != pixels(tab)).any(2).sum() > 100


def test_a_maps_name_stays_text(opened, arena):
    name = "<img src=x onerror=alert(1)>&amp;"
    with zipfile.ZipFile("maps.pk3", "w") as archive:
        archive.writestr(f"maps/{name}.bsp", arena.data)
    tab = opened("maps.pk3")
    assert tab.title() == tab.inner_text("h1") == name and not tab.locator("img").count()
    assert (pixels(tab) != BACKGROUND).any(2).mean() > 0.1
