"""A demo is shown as it was recorded."""

import numpy as np
import pytest

import verimove as vm
from tests.support.made_demos import demo_of, random_snapshots


def on_the_arena(snapshots):
    writer = vm.demos.Writer()
    writer.game_state({0: "\\mapname\\another"})
    writer.game_state({0: "\\mapname\\arena"})
    for step, (state, entities) in enumerate(snapshots):
        writer.snapshot(1000 + 50 * step, state, entities)
    return writer


def test_the_path_the_keys_and_the_entities_are_the_recorded_ones(arena):
    states = np.zeros(3, vm.movement.PLAYER_STATE)
    states["origin"] = [(0, 0, 24), (10, 0, 24), (20, 5, 24)]
    states["pm_flags"] = 0, 2, 1
    entities = np.zeros(2, vm.demos.ENTITY_STATE)
    entities["number"], entities["eType"] = (1, 70), (1, 3)
    entities["pos"][1] = 5, 1000, 0, (0, 0, 100), (200, 0, 0)  # a grenade
    demo = vm.demos.load(
        on_the_arena(zip(states, [entities[:1], entities, entities[1:]], strict=True)).to_bytes()
    )
    animation = vm.view.animate_demo(demo, arena, vm.view.shown_snapshots(demo, None))
    (track,) = animation.tracks
    assert track.positions.tolist() == states["origin"].tolist()
    assert (track.keys["jump"].tolist(), track.keys["crouch"].tolist()) == ([0, 1, 0], [0, 0, 1])
    layers = {each.name: each for each in animation.layers}
    assert layers["other player"].draw_ranges.tolist() == [[0, 1], [1, 2], [2, 2]]
    assert layers["missile"].draw_ranges.tolist() == [[0, 0], [0, 1], [1, 2]]
    assert layers["missile"].vertices[:, 0].tolist() == [[10, 0, 99], [20, 0, 96]]


@pytest.mark.parametrize("out", ["a.html", "a.png"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_states_of_any_bits_can_be_shown(cli, out):
    on_the_arena(random_snapshots(0, 200)).save("run.dm_68")
    result = cli("view", "run.dm_68", "--out", out)
    assert (result.status, result.out) == (0, f"Wrote {out}: run.dm_68 on arena.\n")


def test_a_demo_with_no_snapshot_is_refused():
    with pytest.raises(vm.BadInput, match="no snapshot to show"):
        vm.view.shown_snapshots(vm.demos.load(demo_of()), None)
