"""Which entities a client is sent. `test_real_client.py` sets the same against a real server."""

import numpy as np
import pytest

import verimove as vm
from tests.support import puppet, real_maps
from tests.support.puppet import Puppet
from verimove.game import ClientView, Trap

NOCLIENT, CLIENTMASK, BROADCAST, PORTAL, SINGLECLIENT, NOTSINGLECLIENT = 0x1, 0x2, 0x20, 0x40, 0x100, 0x800
OA_DM3 = "592fbf17838493ce7c6a23291e00ad736adea119e709e1f07f089906aa2c7d3d"


def link(game, number, origin=(0, 0, 100), size=8, **fields):
    entity = np.zeros(1, vm.game.ENTITY)
    for name, value in {
        "number": number,
        "currentOrigin": origin,
        "mins": -size,
        "maxs": size,
        **fields,
    }.items():
        entity[name] = value
    game.trap(Trap.G_LINKENTITY, game.put(puppet.ENTITIES + number * puppet.ENTITY_BYTES, entity.tobytes()))


def sent(game, client=0, eye=(0, 0, 100)):
    state = np.zeros(1, vm.movement.PLAYER_STATE)
    state["clientNum"] = client
    state["origin"] = np.subtract(eye, (0, 0, 26))
    state["viewheight"] = 26
    game.put(puppet.STATES + client * puppet.STATE_BYTES, state.tobytes())
    _, entities, mask = ClientView(game, client).snapshot()
    return sorted(entities["number"].tolist()), mask


@pytest.mark.parametrize(
    ("flags", "single", "receivers"),
    [
        (0, 0, [0, 1, 2]),
        (NOCLIENT | BROADCAST, 0, []),
        (SINGLECLIENT, 1, [1]),
        (NOTSINGLECLIENT, 1, [0, 2]),
        (CLIENTMASK, 0b101, [0, 2]),
    ],
)
def test_an_entitys_flags_choose_its_receivers(flags, single, receivers):
    game = Puppet()
    link(game, 70, svFlags=flags, singleClient=single)
    assert [client for client in range(3) if sent(game, client)[0] == [70]] == receivers


def test_a_client_is_not_sent_itself_nor_an_unlinked_entity():
    game = Puppet()
    for number in (0, 1, 70):
        link(game, number)
    game.trap(Trap.G_UNLINKENTITY, puppet.ENTITIES + 70 * puppet.ENTITY_BYTES)
    assert (sent(game, 0)[0], sent(game, 1)[0]) == ([1], [0])


@pytest.mark.parametrize(("count", "last"), [(255, 255), (256, 256), (257, 256)])
def test_a_snapshot_holds_the_first_256_entities(count, last):
    game = Puppet()
    game.trap(
        Trap.G_LOCATE_GAME_DATA, puppet.ENTITIES, 300, puppet.ENTITY_BYTES, puppet.STATES, puppet.STATE_BYTES
    )
    for number in range(1, count + 1):
        link(game, number)
    assert sent(game)[0] == list(range(1, last + 1))


@pytest.fixture(scope="module")
def hidden():
    """A real map, and two of its spawn points of which neither is in the other's PVS."""
    world = real_maps.find(OA_DM3, "oa_dm3")
    game = Puppet(world)
    eye, *others = map(tuple, world.spawn_points["origin"].tolist())
    for other in others:
        link(game, 70, other)
        if not game.trap(Trap.G_IN_PVS, eye, other) and not sent(game, eye=eye)[0]:
            return world, eye, other
    pytest.fail("every spawn point is seen from the first")


def test_an_entity_out_of_sight_is_sent_only_if_it_is_broadcast(hidden):
    world, eye, far = hidden
    game = Puppet(world)
    link(game, 70, far)
    link(game, 71, far, svFlags=BROADCAST)
    link(game, 72, eye)
    assert (sent(game, eye=eye)[0], sent(game, eye=far)[0]) == ([71, 72], [70, 71])


@pytest.mark.parametrize(("reach", "shows"), [(0, True), (10, True), (9, False)])
def test_a_portal_shows_what_its_camera_sees_to_a_player_within_its_reach(hidden, reach, shows):
    world, eye, far = hidden
    game = Puppet(world)
    link(game, 70, far)
    link(game, 80, eye, svFlags=PORTAL, origin2=far, generic1=reach)
    entity = puppet.ENTITIES + 80 * puppet.ENTITY_BYTES
    game.put(entity + vm.game.ENTITY.fields["origin"][1], np.float32(np.add(eye, (0, 0, 10))).tobytes())
    assert sent(game, eye=eye)[0] == ([70, 80] if shows else [80])


def test_portals_that_see_each_other_are_each_sent_once():
    game = Puppet()
    for number in range(64, 100):
        link(game, number, svFlags=PORTAL, origin2=(0, 0, 100))
    assert sent(game)[0] == list(range(64, 100))
