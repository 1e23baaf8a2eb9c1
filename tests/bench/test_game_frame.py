"""The game that `bench --game-frame` times."""

from verimove.bench import game_frame
from verimove.space import Space


def test_bullets_that_pass_through_ships_are_counted_as_missed(monkeypatch):
    monkeypatch.setattr(game_frame, "FRAMES", 60)
    battle = game_frame.Battle(200)
    _, hits, missed = game_frame.count_shots(battle, battle.start())
    assert hits > 30 and missed == 0
    ghosts = Space.from_arrays(battle.positions, battle.velocities, 1.0, mask=1)
    _, hits_on_ghosts, missed = game_frame.count_shots(battle, ghosts)
    assert hits_on_ghosts == 0 and missed > 30
