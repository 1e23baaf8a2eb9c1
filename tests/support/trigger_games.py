"""Plays the same commands in a hosted game and in its model with `triggers`, and compares every frame.

`python -m tests.support.trigger_games` does so on every real map that has a trigger, for docs/evidence.md.
It plays baseq3, or with the argument `urt` Urban Terror.
"""

import collections
import re
import struct
import sys

import numpy as np

import verimove as vm
from tests.support import real_maps, real_modules
from verimove.maps import all_maps, entities, map_triggers
from verimove.movement import GameClient, codes, state_bits
from verimove.movement.urban_terror import codes as urt

_NO_FALLING_DAMAGE = {"dmflags": 8}
# What the model lacks by design: movers, items, and things that shoot.
_NOT_MODELLED = re.compile(r"(func_(?!group)|item_|weapon_|ammo_|holdable_|shooter_|target_(give|laser)).*")
_PICKS_A_TARGET = "trigger_push", "trigger_teleport", "target_push", "target_teleporter"
_OF_A_CORPSE = "commandTime", "pm_type", "pm_flags", "pm_time", "origin", "velocity", "groundEntityNum"
# What the game writes about damage and scores, and for the network.
_NOT_COMPARED = re.compile(r"damage.*|externalEvent.*|entityEventSequence|persistant|ping|loopSound")
_BURNS = vm.maps.CONTENTS_LAVA | vm.maps.CONTENTS_SLIME


def with_only_triggers(world):
    """The map with its movers and items made inert, and one target where the game would pick at random."""
    kept = [dict(each) for each in world.entities]
    picked = {each.get("target", "").lower() for each in kept if each.get("classname") in _PICKS_A_TARGET}
    seen = set()
    for each in kept:
        if _NOT_MODELLED.fullmatch(each.get("classname", "")):
            each["classname"] = "info_notnull"
        name = each.get("targetname", "").lower()
        if name in seen & picked:
            each.pop("targetname", None)
        seen.add(name)
    text = entities.to_text(kept).encode("latin-1") + b"\0"
    data = world.data[:8] + struct.pack("<2i", len(world.data), len(text)) + world.data[16:] + text
    return vm.maps.World(data, world.name, collision=world.collision)


class Twins:
    """A game of baseq3 with one player in it, which each run starts from."""

    health_stat = codes.STAT_HEALTH
    frame_msecs = 8, 8, 3, 16, 33, 100

    def __init__(self, world, model=None, cvars=()):
        self.world = world
        self.model = model or vm.movement.Quake3(triggers=True)
        self.game = self._game_in_play(dict(cvars))
        self._snapshot = self.game.snapshot()
        self.player = self.game.players
        self.player["stats"][:, self.health_stat] = 100  # more would run down by itself
        self.counts = collections.Counter()

    def _game_in_play(self, cvars):
        module = real_modules.find(real_modules.BASEQ3)
        game = vm.game.Game(module, self.world, cvars=_NO_FALLING_DAMAGE | cvars, snap=self.model.snap)
        game.connect()
        game.wait(116)  # past the frames of its start, which are longer
        return game

    def _is_hurt_otherwise(self, ours, details):
        return details["watertype"] & _BURNS != 0

    def _forget_waits(self, ours):
        ours["stats"][:, codes.STAT_TRIGGER_WAITS :] = 0

    def _pads(self, old, new):
        return (new["jumppad_ent"] != 0) & (new["jumppad_ent"] != old["jumppad_ent"])

    def state(self, origin, velocity=(0, 0, 0)):
        """A state (1,) to start from."""
        state = self.player.copy()
        state["origin"] = origin
        state["velocity"] = velocity
        return state

    def difference(self, start, commands, model_world=None):
        """The first frame and fields in which they differ, or None. A run ends at any other harm."""
        self.game.restore(self._snapshot)
        self.game.set_state(0, start)
        (theirs,) = self.game.play(commands)
        (ours,), (details,) = self.model.record(model_world or self.world, start, commands, details=True)
        is_safe = ~np.logical_or.accumulate(self._is_hurt_otherwise(ours, details))
        ours, theirs = ours[is_safe], theirs[is_safe]
        self._count(np.concatenate([start, theirs]))
        self._forget_waits(ours)
        differs = {}
        for name in ours.dtype.names:
            if len(ours) and not _NOT_COMPARED.fullmatch(name):
                words = [each[name].view(np.int32).reshape(len(ours), -1) for each in (ours, theirs)]
                matters = (theirs["pm_type"] != codes.PM_DEAD) | (name in _OF_A_CORPSE)
                differs[name] = (words[0] != words[1]).any(1) & matters
        frame = min((int(each.argmax()) for each in differs.values() if each.any()), default=None)
        if frame is None:
            return None
        return frame, {
            name: (ours[name][frame], theirs[name][frame]) for name in differs if differs[name][frame]
        }

    def _count(self, states):
        """Count what happened in the game, so that agreement cannot come from touching nothing."""
        old, new = states[:-1], states[1:]
        self.counts.update(
            runs=1,
            frames=len(new),
            pads=int(np.sum(self._pads(old, new))),
            teleports=int(
                np.sum((old["eFlags"] ^ new["eFlags"]) & state_bits(self.model._game).teleport != 0)
            ),
            hurts=int(
                np.sum(
                    (np.diff(states["stats"][:, self.health_stat]) < 0) & (new["pm_type"] == codes.PM_NORMAL)
                )
            ),
            deaths=int(np.sum(old["pm_type"] != new["pm_type"])),
        )

    def differences_near_triggers(self, runs, frames=250, model_world=None):
        """The differences in so many runs at each trigger, which start near it and fly towards it."""
        random = np.random.default_rng(0)
        found = []
        for trigger in map_triggers(self.world, self.model._game):
            inside = random.uniform(trigger["mins"], trigger["maxs"], (40 * runs, 3))
            origins = inside + random.normal(0, 48, inside.shape)
            is_free = ~self.world.trace(origins, origins, vm.maps.PLAYER_MINS, vm.maps.PLAYER_MAXS).startsolid
            for origin, goal in zip(origins[is_free][:runs], inside[is_free], strict=False):
                start = self.state(origin, np.rint(4 * (goal - origin)))
                msec = int(random.choice(self.frame_msecs))
                count = min(frames, 8000 // msec)  # a swimmer would drown after 12 s
                commands = vm.movement.wander(start, count, msec, seed=int(random.integers(1 << 30)))
                if difference := self.difference(start, commands, model_world):
                    found.append((int(trigger["model"]), origin, msec, *difference))
        return found


class UrbanTerrorTwins(Twins):
    """The same for Urban Terror, in which falls always hurt."""

    health_stat = urt.STAT_HEALTH

    def __init__(self, world, model=None, cvars=()):
        super().__init__(world, model or vm.movement.UrbanTerror(triggers=True), cvars)
        if self.model.physics == "8ms":  # the game then rounds a command's time to whole steps
            self.frame_msecs = 8, 8, 16, 32, 96

    def _game_in_play(self, cvars):
        module = real_modules.find(real_modules.URBAN_TERROR)
        game = vm.game.Game(module, self.world, cvars=cvars, snap=self.model.snap, stand_in=True)
        GameClient(game, {"cg_physics": str(int(self.model.physics == "8ms"))}, 8, print).enter([])
        game.wait(1000)  # past the frames of its start, and until the weapon is up
        return game

    def _is_hurt_otherwise(self, ours, details):
        has_fallen = np.isin(ours["events"], (urt.EV_FALL_MEDIUM, urt.EV_FALL_FAR)).any(1)
        return super()._is_hurt_otherwise(ours, details) | has_fallen

    def _forget_waits(self, ours):
        ours["powerups"][:, urt.SLOT_TRIGGER_WAITS :] = 0

    def _pads(self, old, new):
        """No field shows a pad, but only a pad gives a velocity that is not whole without a teleport."""
        is_pushed = [(each["velocity"] % 1).any(1) for each in (old, new)]
        return ~is_pushed[0] & is_pushed[1] & ((old["eFlags"] ^ new["eFlags"]) & urt.EF_TELEPORT_BIT == 0)


if __name__ == "__main__":
    kind = UrbanTerrorTwins if sys.argv[1:] == ["urt"] else Twins
    total = collections.Counter()
    for file in sorted([*real_maps.DATA.glob("*.pk3"), *real_maps.DATA.glob("maps/*.pk3")]):
        for real in (each.load() for each in all_maps(file)):
            for collision in vm.maps.COLLISIONS if len(map_triggers(real)) else ():
                twins = kind(with_only_triggers(real.with_collision(collision)))
                differences = twins.differences_near_triggers(20, 500)
                total += twins.counts + collections.Counter(games=1, differences=len(differences))
                print(real.name, collision, len(differences), *differences[:1], flush=True)
    print(dict(total))
