import json

import numpy as np
import pytest
from matplotlib.image import imread

from tests.support import faulty_maps

LIMITS = "--budget", "inf", "--threads", 1, "--frames"
MARK_COLOUR = 240, 45, 85


def saved(builder):
    builder.build("room").save("room.bsp")
    return "--map", "room.bsp"


@pytest.mark.parametrize(
    ("command", "builder", "frames", "facts"),
    [
        (["overbounces"], faulty_maps.step_down(260), 250_000, {"way": "G", "drop": 260, "vertical": 624}),
        (["stuck"], faulty_maps.hole(), 250_000, {"kind": "fall", "cause": None}),
        (
            ["frame-rates", "--fps", "60,125"],
            faulty_maps.ledge(64),
            3_000_000,
            {"reached": [125], "missed": [60]},
        ),
    ],
)
def test_a_finding_is_exit_1_with_a_recording_that_check_replays(cli, command, builder, frames, facts):
    where = saved(builder)
    result = cli("audit", *command, *where, *LIMITS, frames, "--out", "shown.npz", "--json")
    report = json.loads(result.out)
    (finding,) = report["findings"]
    assert result.status == 1 and facts.items() <= finding.items() and report["complete"]
    typed = np.array(finding["setviewpos"].split()[1:4], float)
    assert abs(np.add(typed, (0, 0, 1)) - finding["position"]).max() < 1
    assert cli("check", "shown.npz", *where).status == 0


def test_the_summary_and_the_picture_show_a_finding(cli):
    result = cli(
        "audit", "overbounces", *saved(faulty_maps.step_down(260)), *LIMITS, 250_000, "--plot", "ob.png"
    )
    assert "1 found" in result.out and "setviewpos" in result.out and "G 260 down to" in result.out
    is_marked = (np.rint(imread("ob.png")[100:700, :, :3] * 255) == MARK_COLOUR).all(-1)
    columns = np.flatnonzero(is_marked.any(0))
    assert is_marked.sum() > 10_000 and columns.min() > is_marked.shape[1] / 2  # the room's east half


def test_a_clean_map_is_exit_0_and_has_no_recording(cli, tmp_path):
    result = cli("audit", "stuck", *saved(faulty_maps.plain()), *LIMITS, 200_000, "--out", "shown.npz")
    assert result.status == 0 and "none found" in result.out and "no proof" in result.out
    assert not (tmp_path / "shown.npz").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stuck", "--plot", "x.txt"], "x.txt"),
        (["stuck", "--out", "x.png"], "x.png"),
        (["stuck", "--budget", 0], "budget"),
        (["stuck", "--msec", 0], "msec"),
        (["stuck", "--from", "item_quad"], "item_quad"),
        (["stuck", "--finding", 2], "--out"),
        (["stuck", "--finding", 2, "--out", "x.npz", "--frames", 1000], "0 findings"),
        (["overbounces", "--min-drop", "nan"], "drop"),
        (["frame-rates", "--fps", "fast"], "--fps"),
    ],
)
def test_bad_input_is_exit_2_with_its_cause(cli, arguments, cause):
    result = cli("audit", *arguments)
    assert result.status == 2 and cause in result.err and not result.out
