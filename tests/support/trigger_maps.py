"""Built maps with triggers."""

import itertools

import verimove as vm


def room(**worldspawn):
    """A builder with a floor at 0, four walls and a spawn point in a corner."""
    builder = vm.maps.Builder()
    builder._entities[0] |= {key: str(value) for key, value in worldspawn.items()}
    builder.box((-1100, -1100, -16), (1100, 1100, 0))
    for near, far in ((-1116, -1100), (1100, 1116)):
        builder.box((near, -1100, 0), (far, 1100, 2000))
        builder.box((-1100, near, 0), (1100, far, 2000))
    builder.spawn((-1050, -1050, 24))
    return builder


def playground(**worldspawn):
    """A room with each kind of trigger. The first three are a pad, a teleporter and a pit, along y = 0."""
    builder = room(**worldspawn)
    spots = iter([(x, y, 0) for y, x in itertools.product((0, 300, -300, 600, -600), range(-900, 1000, 300))])

    def trigger(classname, origin=None, **keys):
        builder.model(classname, origin=origin or next(spots), **keys).box((-48, -48, 0), (48, 48, 64))

    def target(classname, name, **keys):
        builder.entity(classname, targetname=name, **keys)

    target("target_position", "Apex", origin=(300, 0, 404))
    target("target_position", "high", origin="-0.1 33.333 700.77")
    target("misc_teleporter_dest", "door", origin=(0, 900, 24), angle=135)
    target("info_notnull", "tilted", origin="100.7 -900.3 200.9", angles="-20.5 -77.7 3")
    target("target_position", "unturned", origin=(0, 900, 100), angles=(1000000, 0, 0))
    target("target_position", "level", origin=(0, 0, 32))
    target("info_null", "gone", origin=(0, 0, 500))
    trigger("trigger_push", target="aPEX")
    trigger("trigger_teleport", target="door")
    trigger("trigger_hurt", dmg=9999)
    trigger("trigger_push", target="high", angle=45)
    trigger("trigger_teleport", target="tilted")
    trigger("trigger_teleport", target="unturned")
    trigger("trigger_hurt")
    trigger("trigger_hurt", dmg=20, spawnflags=16)
    # These do nothing.
    trigger("trigger_push", target="level")
    trigger("trigger_push", target="gone")
    trigger("trigger_push", target="high", notfree=1)
    trigger("trigger_teleport", target="door", gametype="ctf team")
    trigger("trigger_teleport", target="door", spawnflags=1)
    trigger("trigger_hurt", spawnflags=1)
    trigger("trigger_multiple", target="kill", spawnflags=1)
    # Targets that a trigger_multiple fires.
    target("target_kill", "kill")
    target("target_push", "up", angle=-1, speed=150)
    target("target_push", "slant", angles=(-30, 200, 0))
    target("target_push", "aimed", origin=(10, 20, 30), target="high")
    target("target_teleporter", "both", target="door")
    target("target_relay", "both", target="slant")
    target("target_relay", "relay", target="both")
    target("target_relay", "relay", target="kill", spawnflags=2)
    for name in ("kill", "slant", "aimed", "relay"):
        trigger("trigger_multiple", target=name)
    trigger("trigger_multiple", target="up", wait=0.2)
    trigger("trigger_multiple", target="up", wait=-1)
    # Slanted brushes, and triggers that overlap within a sector of the server and across two.
    wedge = [(-90, -70, 0), (80, -33, 0), (7, 95, 0), (11, 13, 120)]
    builder.model("trigger_push", target="high", origin=next(spots)).hull(wedge)
    builder.model("trigger_teleport", target="tilted", origin=next(spots)).hull(wedge)
    for x in (0, 400):
        trigger("trigger_push", (x, -800, 0), target="apex")
        trigger("trigger_teleport", (x + 60, -780, 0), target="door")
        trigger("trigger_push", (x + 30, -750, 0), target="high")
        trigger("trigger_hurt", (x - 60, -760, 0), dmg=60)
        trigger("trigger_multiple", (x - 60, -800, 0), target="relay")
    return builder.build("playground")
