import numpy as np
import pytest

import verimove as vm
from tests.support import worlds
from verimove.movement import codes, script


@pytest.fixture
def player(arena, model):
    return model.spawn(arena)


def test_steps_last_their_time_or_one_frame(player):
    (commands,) = script("forward 0.5s; jump; turn 90", player)
    assert commands["server_time"].tolist() == list(range(8, 8 * 66, 8))
    assert commands["forwardmove"].tolist() == [127] * 63 + [0, 0]
    assert commands["upmove"].tolist() == [0] * 63 + [127, 0]
    assert commands["angles"][-2:].tolist() == [[0, 0, 0], [0, 16384, 0]]


def test_rounding_to_frames_does_not_add_up(player):
    assert script("forward 0.1s;" * 10, player).shape == (1, 125)


def test_keys_combine_and_opposite_ones_cancel(player):
    (commands,) = script("back+left crouch attack weapon 1; forward back; walk right", player)
    assert commands[["forwardmove", "rightmove", "upmove", "buttons", "weapon"]].tolist() == [
        (-127, -127, -127, codes.BUTTON_ATTACK, 1),
        (0, 0, 0, 0, 1),
        (0, 64, 0, codes.BUTTON_WALKING, 1),
    ]


def test_a_turn_is_spread_over_its_step_and_counts_from_where_the_player_faces(arena, model):
    states = model.spawn(arena, angles=(0, 90, 0))
    frames = worlds.play(arena, model, states, "turn right 90 look up 45 2f; look down 720; look up 45")
    expected = [[-22.5, 45], [-45, 0], [87.89, 0], [42.89, 0]]
    assert frames["viewangles"][:, :2] == pytest.approx(np.array(expected), abs=0.01)
    assert (
        worlds.play(arena, model, frames[-1:], "wait")["viewangles"].tobytes()
        == frames["viewangles"][-1].tobytes()
    )


@pytest.mark.parametrize(
    "text",
    [
        "FORWARD 0.4S\r\n\r\nTurn Left 90°\r\n",
        "# a title\n\tforward\t400 ms ;; turn +90 degrees  # done",
        "50 frames forward, turn right -90,",
        "forward\xa0.4 seconds;turn 90.0",
    ],
)
def test_other_spellings_give_the_same_commands(player, text):
    assert script(text, player).tobytes() == script("forward 0.4s; turn 90", player).tobytes()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("jump\nfoward 1s", "line 2: cannot read 'foward 1s'"),
        ("forward 10", "cannot read '10'"),
        ("forward 0,5s", "cannot read '0,5s'"),
        ("forward 1s back 1s", "two times"),
        ("turn 90 right", "ambiguous"),
        ("forward -1s", "cannot read"),
        ("forward 99999s", "past the limit"),
        (" ; # nothing", "no inputs"),
    ],
)
def test_what_cannot_be_read_is_named(player, text, words):
    with pytest.raises(vm.BadInput, match=words):
        script(text, player)
