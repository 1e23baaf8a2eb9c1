"""Weapons, bandages and the use button."""

import math

import numpy as np
import pytest

import verimove as vm
from tests.movement.urban_terror import page
from tests.movement.urban_terror.rules import (
    ATTACK_HELD,
    BANDAGING,
    BLEEDING,
    BURST,
    CONTENTS_CORPSE,
    DROPPING,
    EV_ARM,
    EV_BANDAGE,
    EV_CHANGE,
    EV_CLICK,
    EV_HEAL,
    EV_MODE,
    EV_RELOAD,
    EV_SHOT,
    EV_USE,
    FLIP,
    FOR_THE_GAME,
    GRENADE_ARMED,
    HEALING,
    LIMPING,
    MEDKIT,
    MODE_HELD,
    RAISING,
    READY,
    RECOIL,
    RECOIL_TIME,
    RELOADING,
    RESPAWNED,
    REST,
    ROOTED,
    SHOOTING,
    STATUS,
    WEAPON_HELD_BACK,
    armed,
    events,
    has,
    ladder,
    player,
    screen,
    slot,
    solids,
    torso,
    wall,
)
from tests.support.worlds import floor

KNIFE, BERETTA, SPAS, LR300, HE, FLASH, SMOKE, SR8 = 1, 2, 4, 8, 11, 12, 13, 14
NEGEV, FRF1, BENELLI, P90, TOD50 = 17, 23, 24, 25, 27
MODES = [(number, index) for number, each in page.WEAPONS.items() for index in range(len(each.modes))]
CLIMBS = [(ladder(), "wait"), (wall(538), "forward")]  # for a player at the height 500


def rounds(frames):
    return frames["powerups"][..., 0] >> 8 & 255


def steps(milliseconds):
    return math.ceil(milliseconds / 8)


def when(frames, event):
    """The numbers of the frames that sent an event."""
    senders = np.repeat(range(len(frames)), np.diff(frames["eventSequence"], prepend=0))
    return [int(at) for at, (sent, _) in zip(senders, events(frames), strict=True) if sent == event]


# The order in a step


def test_use_is_sent_once_for_each_press(play):
    assert when(play(floor(), player(), "use 3f; wait; use; item"), EV_USE) == [0, 4]


@pytest.mark.parametrize("start", [{"health": 0}, {"pm_flags": RESPAWNED}])
def test_the_dead_and_the_respawned_can_only_start_a_reload(play, start):
    frames = play(floor(), armed(slot(BERETTA, spares=1), **start), "attack use reload 2f")
    assert (events(frames), frames["weaponTime"].tolist()) == ([(EV_RELOAD, 0)], [1640, 1640])


def test_recoil_builds_up_and_fades(play):
    stats = play(floor(), armed(slot(LR300, mode=2)), "attack 16f; wait 26f")["stats"]
    assert stats[:, RECOIL].tolist() == [1000] * 15 + [2000] * 20 + [1600, 1200, 800, 400, 0, 0, 0]
    assert stats[:, RECOIL_TIME].tolist() == [*range(160, 40, -8), *range(160, 0, -8), *[0] * 7]
    assert stats[:, FOR_THE_GAME].tolist() == [0] * 15 + [1000] * 27
    high = {RECOIL: 29500, RECOIL_TIME: 100, FOR_THE_GAME: 1}
    for weapon, expected in (LR300, [30000, 160, 29500]), (KNIFE, [0, 0, 0]):
        (frame,) = play(floor(), armed(slot(weapon), stats=high), "attack")
        assert frame["stats"][[RECOIL, RECOIL_TIME, FOR_THE_GAME]].tolist() == expected


def test_a_climber_cannot_fire(play):
    for world, keys in CLIMBS:
        assert when(play(world, armed(slot(NEGEV), z=500), f"{keys} attack 3f"), EV_SHOT) == []
    assert when(play(ladder(510), armed(slot(NEGEV), z=500), "attack"), EV_SHOT) == [0]  # the head is free


def test_a_ladder_puts_away_a_weapon_whose_trigger_is_held(play):
    (frame,) = play(ladder(), armed(slot(HE), z=500, status=ATTACK_HELD | GRENADE_ARMED), "attack")
    assert (frame["stats"][STATUS], frame["weaponstate"]) == (0, DROPPING)


def test_a_rooted_player_fires_once_for_each_press(play):
    frames = play(floor(), armed(slot(NEGEV), status=ROOTED), "attack 30f; wait; attack")
    assert when(frames, EV_SHOT) == [0, 31]


@pytest.mark.parametrize(("before", "after"), [(0, 300), (307, 300), (309, 301)])
def test_a_weapon_that_is_held_back_is_always_300_ms_from_ready(play, before, after):
    frames = play(floor(), armed(slot(NEGEV), status=WEAPON_HELD_BACK, weaponTime=before), "attack 50f")
    assert (frames["weaponTime"].tolist(), events(frames)) == ([after] + [300] * 49, [])


@pytest.mark.parametrize("switch", ["pmove_36", "pmove_232"])
def test_two_switches_forbid_shots_but_not_reloads(play, switch):
    frames = play(floor(), armed(slot(BERETTA, spares=1)), "attack; reload; wait 2s", **{switch: 1})
    assert (events(frames), rounds(frames)[-1]) == ([(EV_RELOAD, 0)], 15)


def test_a_semi_automatic_needs_the_button_to_come_up(play):
    frames = play(floor(), armed(slot(BERETTA)), "attack 40f; wait; attack")
    assert when(frames, EV_SHOT) == [0, 41]
    assert frames["weaponstate"].tolist() == [SHOOTING] * 15 + [READY] * 26 + [SHOOTING]


# Reloading and bandaging


@pytest.mark.parametrize("number", [number for number, each in page.WEAPONS.items() if each.magazine])
def test_a_reload_fills_the_magazine(play, number):
    weapon = page.WEAPONS[number]
    time = weapon.reload + weapon.opening
    start = armed(slot(number, 0, spares=2), weaponstate=SHOOTING, stats={BURST: 2})
    frames = play(floor(), start, f"reload; wait {steps(time) - 1}f")
    assert (frames["weaponTime"][0], torso(frames[0])) == (time - 8, page.GRIP_OF[number]["reload"])
    assert has(frames, RELOADING).tolist() == [True] * (len(frames) - 1) + [False]
    loaded = slot(number, 1 if weapon.singly else weapon.magazine, spares=1)
    assert frames["powerups"][-2:, 0].tolist() == [slot(number, 0, spares=2), loaded]
    assert (events(frames), frames["stats"][-1, BURST]) == ([(EV_RELOAD, 0)], 0)


@pytest.mark.parametrize(
    ("held", "start", "reloads"),
    [
        (slot(BERETTA, 14, spares=1), {}, True),
        (slot(BERETTA, 15, spares=1), {}, False),
        (slot(BERETTA, 16, spares=1), {}, True),
        (slot(BERETTA, 14), {}, False),
        (slot(0, 1, spares=1), {}, False),
        (slot(BERETTA, spares=1), {"status": RELOADING}, False),
        (slot(BERETTA, spares=1), {"weaponstate": RAISING}, True),
        (slot(BERETTA, spares=1), {"weaponstate": DROPPING}, False),
        (slot(BERETTA, spares=1), {"weaponstate": SHOOTING}, True),
        (slot(SR8, 1, spares=1), {}, True),
        (slot(SR8, 1, spares=1), {"weaponstate": SHOOTING}, False),
        (slot(FRF1, 1, spares=1), {"weaponstate": RAISING}, False),
    ],
)
def test_who_can_reload(play, held, start, reloads):
    assert events(play(floor(), armed(held, weaponTime=100, **start), "reload")) == [(EV_RELOAD, 0)] * reloads


def test_a_climber_can_neither_reload_nor_bandage(play):
    for world, keys in CLIMBS:
        frames = play(world, armed(slot(BERETTA, spares=1), z=500, status=BLEEDING), f"{keys} reload bandage")
        assert not has(frames[0], RELOADING | BANDAGING)


@pytest.mark.parametrize(("number", "each", "magazine"), [(SPAS, 533, 8), (BENELLI, 300, 5)])
def test_a_shotgun_loads_a_round_at_a_time(play, number, each, magazine):
    frames = play(floor(), armed(slot(number, magazine - 3, spares=9)), "reload 3s")
    loads = [steps(each + 533) - 1 + count * steps(each) for count in range(3)]
    assert (np.flatnonzero(np.diff(rounds(frames))) + 1).tolist() == loads
    assert when(frames, EV_RELOAD) == [0, *loads[:2]]
    assert frames["powerups"][-1, 0] == slot(number, magazine, spares=6)


@pytest.mark.parametrize("wound", [LIMPING, BLEEDING])
def test_a_bandage_lasts_until_the_wounds_are_gone(play, wound):
    frames = play(floor(), player(status=wound | RELOADING | ATTACK_HELD), "bandage 200f")
    assert (frames["stats"][:, STATUS] == wound | BANDAGING).all()
    assert (events(frames), frames["weaponTime"][[0, -1]].tolist()) == ([(EV_BANDAGE, 0)], [1000 - 8, 0])
    assert frames["torsoAnim"][0] == 67  # forced to 46 and then put at rest, which is two flips
    (frame,) = play(floor(), player(status=BANDAGING), "wait")
    assert (has(frame, BANDAGING), frame["weaponTime"]) == (False, 300)


@pytest.mark.parametrize("wound", [0, BLEEDING])
@pytest.mark.parametrize(("before", "stays", "after"), [(9, True, 1), (8, False, 300)])
def test_attack_ends_a_bandage_once_its_time_is_up(play, wound, before, stays, after):
    (frame,) = play(floor(), player(status=BANDAGING | wound, weaponTime=before), "attack")
    assert (has(frame, BANDAGING), frame["weaponTime"]) == (stays, after)


@pytest.mark.parametrize(
    "start", [{"weaponTime": 1}, {"weaponstate": RAISING}, {"weaponstate": SHOOTING}, {"status": BANDAGING}]
)
def test_a_bandage_needs_idle_hands(play, start):
    assert events(play(floor(), player(limping=True, **start), "bandage")) == []


@pytest.mark.parametrize(
    ("screens", "item", "health", "time"),
    [
        ([screen(7, 79)], 0, 100, 1500 - 8),
        ([screen(7, 79.125)], 0, 100, 0),
        ([screen(7, 50)], MEDKIT, 100, 750 - 8),
        ([screen(7, 50)], MEDKIT + 256, 1, 750 - 8),
        ([screen(7, 50)], MEDKIT, 0, 1500),
        ([screen(7, 50, top=REST + 19 - 24)], 0, 100, 1500 - 8),
        ([screen(7, 50, top=REST + 19 - 24.25)], 0, 100, 0),
        ([screen(7, 50), screen(8, 30, vm.maps.CONTENTS_PLAYERCLIP)], 0, 100, 1500 - 8),
        ([screen(7, 50), screen(8, 30, vm.maps.CONTENTS_SOLID)], 0, 100, 0),
        ([screen(7, 50), screen(8, 30, CONTENTS_CORPSE)], 0, 100, 0),
    ],
)
def test_an_unhurt_player_heals_whoever_is_ahead(play, screens, item, health, time):
    frames = play(solids(*screens), player(health=health, ammo=[0] * 15 + [item]), "bandage")
    assert (frames["weaponTime"][0], has(frames[0], HEALING)) == (time, time > 0)
    assert events(frames) == [(EV_HEAL, 0)] * (time > 0)


def test_healing_goes_on_while_the_button_is_held(play):
    frames = play(solids(screen(7, 50)), player(), "bandage 200f; wait 200f")
    assert when(frames, EV_HEAL) == [0, steps(1500) - 1]
    assert has(frames, HEALING).sum() == 2 * steps(1500) - 1


# Changing the weapon and the mode


def test_a_change_of_weapon_takes_550_ms(play):
    busy = {
        "status": GRENADE_ARMED | RELOADING | BANDAGING,
        "stats": {BURST: 2, RECOIL: 900, RECOIL_TIME: 90},
    }
    frames = play(floor(), armed(slot(LR300), slot(KNIFE), slot(BERETTA), **busy), "weapon=2 70f")
    dropped = steps(300)
    assert frames["weaponstate"].tolist() == [DROPPING] * dropped + [RAISING] * (steps(550) - dropped) + [
        READY
    ]
    assert frames["weapon"].tolist() == [0] * dropped + [2] * (70 - dropped)
    assert torso(frames[[0, dropped, -1]]).tolist() == [54, 55, 66]
    assert events(frames) == [(EV_CHANGE, 0), (EV_CHANGE, 1)]
    assert not frames["stats"][0, [STATUS, BURST, RECOIL, RECOIL_TIME]].any()


def test_empty_hands_have_nothing_to_drop(play):
    (frame,) = play(floor(), armed(0, slot(BERETTA)), "weapon=2")
    assert (frame["weapon"], frame["weaponstate"], frame["weaponTime"]) == (1, RAISING, 250)


@pytest.mark.parametrize(("number", "animation"), [(BERETTA, 66 | FLIP), (22, 66)])
def test_only_the_machine_pistol_is_raised_to_another_pose_than_it_rests_in(play, number, animation):
    assert play(floor(), armed(slot(number), weaponstate=RAISING), "wait")["torsoAnim"][0] == animation


@pytest.mark.parametrize(
    ("held", "start", "asked", "starts"),
    [
        (slot(LR300), {}, KNIFE, True),
        (slot(LR300), {}, TOD50, True),
        (slot(LR300), {}, 28, False),
        (slot(LR300), {}, 0, False),
        (slot(LR300), {}, LR300, False),
        (slot(LR300), {}, BERETTA, False),
        (slot(LR300), {"status": HEALING}, KNIFE, False),
        (slot(LR300), {"status": ATTACK_HELD}, KNIFE, True),
        (slot(LR300, 0), {"status": ATTACK_HELD, "weaponstate": SHOOTING}, KNIFE, True),
        (slot(LR300), {"weaponstate": RAISING}, KNIFE, True),
        (slot(LR300), {"weaponstate": DROPPING}, KNIFE, False),
        (slot(LR300), {"weaponstate": SHOOTING}, KNIFE, False),
        (slot(LR300, 0), {"weaponstate": SHOOTING}, KNIFE, True),
        (slot(LR300), {"weaponstate": SHOOTING, "status": RELOADING}, KNIFE, True),
        (slot(TOD50), {"weaponTime": 9}, KNIFE, False),
        (slot(TOD50), {"weaponTime": 8}, KNIFE, True),
    ],
)
def test_when_a_change_of_weapon_starts(play, held, start, asked, starts):
    state = armed(held, slot(KNIFE), slot(TOD50), slot(28), **{"weaponTime": 100} | start)
    keys = "attack" if has(state, ATTACK_HELD) else ""
    assert events(play(floor(), state, f"{keys} weapon={asked}")) == [(EV_CHANGE, 0)] * starts


@pytest.mark.parametrize(
    ("slots", "asked", "index"),
    [
        ([LR300, KNIFE, BERETTA, BERETTA], BERETTA, 2),
        ([LR300, KNIFE, BERETTA], 0, 3),
        ([LR300, BERETTA, KNIFE, KNIFE], SR8, 2),
        ([LR300, BERETTA], SR8, -1),
    ],
)
def test_a_change_ends_with_the_weapon_asked_for_by_then_or_else_the_knife(play, slots, asked, index):
    assert play(floor(), armed(*slots, weaponstate=DROPPING), f"weapon={asked}")["weapon"][0] == index


def test_the_slot_minus_1_is_the_last_word_of_persistant(play):
    frames = play(floor(), player(weapon=-1, persistant=[0] * 15 + [slot(BERETTA, 5)]), "attack")
    assert (frames["persistant"][0, 15], events(frames)) == (slot(BERETTA, 4), [(EV_SHOT, 0)])


@pytest.mark.parametrize(("number", "mode"), MODES)
def test_the_mode_button_cycles_the_modes(play, number, mode):
    modes = page.WEAPONS[number].modes
    following = (mode + 1) % len(modes)
    frames = play(floor(), armed(slot(number, mode=mode)), "mode 200f; wait")
    changes = following != mode
    assert events(frames) == [(EV_MODE, mode)] * changes
    assert frames["powerups"][0, 0] >> 16 == following
    assert frames["weaponTime"][0] == modes[following].select_time * changes
    assert has(frames, MODE_HELD).tolist() == [changes] * 200 + [False]


@pytest.mark.parametrize(
    ("world", "start", "changes"),
    [
        (floor(), {"weaponTime": 8}, True),
        (floor(), {"weaponTime": 9}, False),
        (floor(), {"status": RELOADING}, False),
        (wall(538), {}, False),
        (ladder(), {}, True),
    ],
)
def test_the_mode_stays_during_a_wait_a_reload_or_a_ledge(play, world, start, changes):
    assert when(play(world, armed(slot(LR300), z=500, **start), "forward mode"), EV_MODE) == [0] * changes


@pytest.mark.parametrize(("number", "changes"), [(10, True), (HE, False), (SMOKE, False), (SR8, True)])
def test_a_grenade_in_mode_1_keeps_it_while_attack_is_held(play, number, changes):
    start = armed(slot(number, 0, mode=1), status=ATTACK_HELD)
    assert when(play(floor(), start, "attack mode"), EV_MODE) == [0] * changes


def test_a_shot_in_the_step_of_a_change_of_mode_has_the_old_mode(play):
    (frame,) = play(floor(), armed(slot(P90, mode=2)), "attack mode")
    assert (frame["powerups"][0], frame["weaponTime"]) == (slot(P90, 4, mode=0), 138)


@pytest.mark.parametrize(
    ("knives", "mode", "keys", "after"),
    [
        (1, 1, "wait", 0),
        (1, 1, "mode", 0),
        (1, 0, "mode", 0),
        (2, 1, "wait", 1),
        (0, 1, "wait", 1),
        (2, 0, "mode", 1),
    ],
)
def test_the_last_knife_cannot_be_thrown(play, knives, mode, keys, after):
    frames = play(floor(), armed(slot(KNIFE, knives, mode)), keys)
    assert frames["powerups"][0, 0] == slot(KNIFE, knives, after)
    assert events(frames) == [(EV_MODE, mode)] * (after != mode)


# Throwing and shooting


@pytest.mark.parametrize(("number", "mode"), [(KNIFE, 1), (HE, 0), (FLASH, 0), (SMOKE, 0)])
@pytest.mark.parametrize("held", [1, 150])
def test_a_grenade_is_armed_and_then_thrown(play, number, mode, held):
    weapon = page.WEAPONS[number]
    frames = play(
        floor(), armed(slot(number, 3, mode)), f"attack weapon={number} {held}f; weapon={number} 150f"
    )
    thrown = max(held, steps(weapon.reload))
    assert (when(frames, EV_ARM), when(frames, EV_SHOT), rounds(frames)[-1]) == ([0], [thrown], 2)
    assert has(frames, GRENADE_ARMED).tolist() == [True] * thrown + [False] * (len(frames) - thrown)
    assert frames["weaponTime"][thrown] == weapon.modes[mode].shot_time + -(-weapon.reload % 8)
    assert events(play(floor(), armed(slot(number, 0, mode)), f"attack weapon={number}; wait")) == []


@pytest.mark.parametrize(
    ("number", "status", "keys", "sent"),
    [
        (HE, 0, "attack weapon=11", [EV_ARM]),
        (HE, 0, "attack weapon=2", []),
        (HE, 0, "attack weapon=0", []),
        (FLASH, 0, "attack weapon=0", []),
        (FLASH, 0, "attack weapon=2", []),
        (SMOKE, 0, "attack weapon=2", [EV_ARM]),
        (HE, GRENADE_ARMED | ATTACK_HELD, "attack weapon=2", []),
        (HE, GRENADE_ARMED | ATTACK_HELD, "weapon=2", [EV_SHOT]),
        (FLASH, GRENADE_ARMED | ATTACK_HELD, "attack weapon=2", [EV_SHOT]),
        (SMOKE, GRENADE_ARMED | ATTACK_HELD, "attack weapon=2", []),
        (SMOKE, GRENADE_ARMED, "attack", [EV_SHOT]),
    ],
)
def test_asking_for_another_weapon_puts_two_of_the_grenades_away(play, number, status, keys, sent):
    assert events(play(floor(), armed(slot(number), status=status), keys)) == [(event, 0) for event in sent]


def test_an_empty_weapon_clicks_every_500_ms(play):
    frames = play(floor(), armed(slot(NEGEV, 0), stats={BURST: 2}), "attack 200f")
    assert when(frames, EV_CLICK) == [steps(500 * count) for count in range(4)]
    assert (when(frames, EV_SHOT), frames["stats"][0, BURST]) == ([], 0)


@pytest.mark.parametrize(("number", "mode"), [(n, m) for n, m in MODES if page.WEAPONS[n].modes[m].burst])
@pytest.mark.parametrize("keys", ["attack; wait 99f", "attack 100f"])
def test_a_burst_is_three_shots(play, number, mode, keys):
    row = page.WEAPONS[number].modes[mode]
    frames = play(floor(), armed(slot(number, mode=mode)), keys)
    shots = [steps(count * row.burst_time) for count in range(3)]
    assert (when(frames, EV_SHOT), frames["stats"][shots, BURST].tolist()) == (shots, [2, 1, 0])
    assert (frames["weaponstate"] == SHOOTING).sum() == steps(2 * row.burst_time + row.shot_time)


@pytest.mark.parametrize(
    ("number", "mode"), [(n, m) for n, m in MODES if "T" not in page.WEAPONS[n].modes[m].letters]
)
def test_each_weapon_fires_at_its_rate(play, number, mode):
    weapon = page.WEAPONS[number]
    row = weapon.modes[mode]
    wait = row.burst_time if row.burst else row.shot_time
    frames = play(floor(), armed(slot(number, 5, mode)), f"attack; wait; attack {steps(wait) - 1}f")
    assert (frames["weaponTime"][0], when(frames, EV_SHOT)) == (wait, [0, steps(wait)])
    assert rounds(frames)[0] == (0 if number == TOD50 else 5 if "A" in row.letters else 4)
    recoil = [0, 0] if "R" in row.letters else [30000 // weapon.magazine, row.recoil_time]
    assert frames["stats"][0, [RECOIL, RECOIL_TIME]].tolist() == recoil


@pytest.mark.parametrize(
    ("held", "after"), [(slot(NEGEV, 1), slot(NEGEV, 0)), (slot(KNIFE, 0), slot(KNIFE, 0))]
)
def test_a_shot_that_leaves_no_round_has_no_wait(play, held, after):
    frames = play(floor(), armed(held), "attack")
    assert (events(frames), frames["powerups"][0, 0], frames["weaponTime"][0]) == ([(EV_SHOT, 0)], after, 0)


@pytest.mark.parametrize("number", [n for n, m in MODES if m == 0])
def test_the_animation_of_a_shot_follows_the_legs(play, number):
    grip = page.GRIP_OF[number]
    for shown, keys, expected in [
        (25, "zoom", grip["swimming attack"]),
        (38, "zoom", grip["running attack"] if number in (SPAS, BENELLI) else 49),
        (24, "", grip["running attack"]),
        (38 | FLIP, "", grip["running attack"]),
        (43, "", grip["running attack"]),
        (22, "", grip["attack"]),
    ]:
        start = armed(slot(number), z=1000, legsAnim=shown, status=GRENADE_ARMED)  # so a grenade is thrown
        assert torso(play(floor(), start, f"attack weapon={number} {keys}")[0]) == expected


@pytest.mark.parametrize(
    ("held", "after"),
    [(slot(BERETTA), slot(BERETTA, 15, spares=255)), (slot(SPAS, 255, spares=1), slot(SPAS, 0))],
)
def test_the_bytes_of_a_slot_wrap(play, held, after):
    assert play(floor(), armed(held, status=RELOADING), "wait")["powerups"].view("u4")[0, 0] == after


def test_a_mode_that_a_weapon_lacks_fires_in_every_step(play):
    assert when(play(floor(), armed(slot(BERETTA, mode=2)), "attack 3f"), EV_SHOT) == [0, 1, 2]
