"""Keeping and choosing a weapon, in Urban Terror's movement alone and in its whole game."""

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from verimove.movement import GameClient
from verimove.movement.urban_terror import codes

MODEL = vm.movement.UrbanTerror()
NUMBERS = [1, 3, 2, 8]  # of the weapon in each slot. Each slot's index but 0 is another slot's number


def armed(arena, slot):
    state = MODEL.spawn(arena)
    state["powerups"][0, : len(NUMBERS)] = np.array(NUMBERS) | 5 << 8
    state["weapon"] = slot
    return state


@pytest.mark.parametrize("slot", range(len(NUMBERS)))
@pytest.mark.parametrize("model", [None, MODEL])
def test_commands_keep_the_weapon_in_hand(arena, slot, model):
    state = armed(arena, slot)
    for commands in (
        vm.movement.idle(state, 100, model=model),
        vm.movement.wander(state, 100, model=model),
        vm.movement.script("forward 0.8s", state, model=model),
    ):
        frames = MODEL.record(arena, state, commands)
        assert (frames["weapon"] == slot).all()
        assert (frames["weaponstate"] == codes.WEAPON_READY).all()


def test_a_typed_weapon_is_the_games_number_for_it(arena):
    state = armed(arena, 0)
    commands = vm.movement.script("weapon 3 1s; weapon 8 1s; weapon 9 1s", state)
    assert MODEL.record(arena, state, commands)["weapon"][0, [124, 249, 374]].tolist() == [1, 3, 3]


def test_a_player_who_idles_while_lowering_a_weapon_raises_it_again(arena):
    state = armed(arena, 1)
    state = MODEL.run(arena, state, vm.movement.script("weapon 8 0.1s", state))
    assert state["weaponstate"] == codes.WEAPON_DROPPING
    assert MODEL.run(arena, state, vm.movement.idle(state, 100))["weapon"] == 1


def test_the_whole_game_keeps_and_chooses_the_same_slots_as_the_movement_alone(arena):
    game = vm.game.Game(real_modules.find(real_modules.URBAN_TERROR), arena, stand_in=True)
    GameClient(game, {}, 8, print).enter([])
    for slot in (1, 0, 2, 1):
        start = game.players
        commands = vm.movement.script(f"wait 0.4s; weapon {start['powerups'][0, slot] & 255} 1.6s", start)
        assert game.run(commands)["weapon"] == MODEL.run(arena, start, commands)["weapon"] == slot
        assert (game.play(vm.movement.wander(game.players, 125))["weapon"] == slot).all()
