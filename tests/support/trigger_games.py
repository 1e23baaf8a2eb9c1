"""Plays the same commands in a hosted baseq3 and in `Quake3(triggers=True)`, and compares every frame.

`python -m tests.support.trigger_games` does so on every real map that has a trigger, for docs/evidence.md.
"""

import collections
import re
import struct

import numpy as np

import verimove as vm
from tests.support import real_maps, real_modules
from verimove.maps import all_maps, entities, map_triggers
from verimove.movement import codes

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
    """A game with one player in it, which each run starts from."""

    def __init__(self, world, model=None, cvars=()):
        self.world = world
        self.model = model or vm.movement.Quake3(triggers=True)
        module = real_modules.find(real_modules.BASEQ3)
        self.game = vm.game.Game(module, world, cvars=_NO_FALLING_DAMAGE | dict(cvars), snap=self.model.snap)
        self.game.connect()
        self.game.wait(116)  # past the frames of its start, which are longer
        self._snapshot = self.game.snapshot()
        self.player = self.game.players
        self.player["stats"][:, codes.STAT_HEALTH] = 100  # more would run down by itself
        self.counts = collections.Counter()

    def state(self, origin, velocity=(0, 0, 0)):
        """A state (1,) to start from."""
        state = self.player.copy()
        state["origin"] = origin
        state["velocity"] = velocity
        return state

    def difference(self, start, commands, model_world=None):
        """The first frame and fields in which they differ, or None. A run ends where lava or slime hurts."""
        self.game.restore(self._snapshot)
        self.game.set_state(0, start)
        (theirs,) = self.game.play(commands)
        (ours,), (details,) = self.model.record(model_world or self.world, start, commands, details=True)
        is_safe = np.logical_and.accumulate(details["watertype"] & _BURNS == 0)
        ours, theirs = ours[is_safe], theirs[is_safe]
        self._count(np.concatenate([start, theirs]))
        ours["stats"][:, codes.STAT_TRIGGER_WAITS :] = 0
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
            pads=int(np.sum((new["jumppad_ent"] != 0) & (new["jumppad_ent"] != old["jumppad_ent"]))),
            teleports=int(np.sum((old["eFlags"] ^ new["eFlags"]) & codes.EF_TELEPORT_BIT != 0)),
            hurts=int(np.sum((np.diff(states["stats"][:, 0]) < 0) & (new["pm_type"] == codes.PM_NORMAL))),
            deaths=int(np.sum(old["pm_type"] != new["pm_type"])),
        )

    def differences_near_triggers(self, runs, frames=250, model_world=None):
        """The differences in so many runs at each trigger, which start near it and fly towards it."""
        random = np.random.default_rng(0)
        found = []
        for trigger in map_triggers(self.world):
            inside = random.uniform(trigger["mins"], trigger["maxs"], (40 * runs, 3))
            origins = inside + random.normal(0, 48, inside.shape)
            is_free = ~self.world.trace(origins, origins, vm.maps.PLAYER_MINS, vm.maps.PLAYER_MAXS).startsolid
            for origin, goal in zip(origins[is_free][:runs], inside[is_free], strict=False):
                start = self.state(origin, np.rint(4 * (goal - origin)))
                msec = int(random.choice([8, 8, 3, 16, 33, 100]))
                count = min(frames, 8000 // msec)  # a swimmer would drown after 12 s
                commands = vm.movement.wander(start, count, msec, seed=int(random.integers(1 << 30)))
                if difference := self.difference(start, commands, model_world):
                    found.append((int(trigger["model"]), origin, msec, *difference))
        return found


if __name__ == "__main__":
    total = collections.Counter()
    for file in sorted([*real_maps.DATA.glob("*.pk3"), *real_maps.DATA.glob("maps/*.pk3")]):
        for real in (each.load() for each in all_maps(file)):
            for collision in vm.maps.COLLISIONS if len(map_triggers(real)) else ():
                twins = Twins(with_only_triggers(real.with_collision(collision)))
                differences = twins.differences_near_triggers(20, 500)
                total += twins.counts + collections.Counter(games=1, differences=len(differences))
                print(real.name, collision, len(differences), *differences[:1], flush=True)
    print(dict(total))
