"""Mistakes to plant in the example port. `python -m tests.support.port_mistakes` looks for each."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import verimove as vm
from tests.support import ROOT, real_maps
from verimove.maps import course
from verimove.oracles.collision import PlainMap, facets
from verimove.verify import port

EXAMPLE = ROOT / "examples" / "port" / "full"
DOT = "f(f(f(a[0] * b[0]) + f(a[1] * b[1])) + f(a[2] * b[2]))"
FUSED_DOT = "f(f(a[0] * b[0] + f(a[1] * b[1])) + a[2] * b[2])"
SNAP = "(whole - x === 0.5 && whole % 2 ? whole - 1 : whole) + 0"
SNAP_VELOCITY = "    ps.velocity = ps.velocity.map(snap);\n"
SLANTED_MAP = "592fbf17838493ce7c6a23291e00ad736adea119e709e1f07f089906aa2c7d3d", "oa_dm3"


class Planted(NamedTuple):
    """`old` becomes `new`. The first finding must be of the kind `named`, and have these `words`."""

    old: str
    new: str
    named: str = ""
    words: str = ""


MOVEMENT = {
    "doubles": Planted("const f = Math.fround", "const f = (x) => x", "doubles"),
    "fused dot products": Planted(DOT, FUSED_DOT, "fma"),
    "snapping ties upward": Planted(SNAP, "whole + 0", "snap", "ties upward"),
    "snapping ties away": Planted(SNAP, "Math.sign(x) * Math.round(Math.abs(x))", "snap", "away from zero"),
    "snapping toward zero": Planted(SNAP, "x | 0", "snap", "toward zero"),
    "snapping to -0": Planted(SNAP, SNAP.removesuffix(" + 0"), "snap", "even, and keeps -0"),
    "no snapping": Planted(SNAP, "x", "snap", "does not snap"),
    "frame time": Planted("f(pm.msec * f(0.001))", "f(pm.msec / 1000)", "doubles", "frame time"),
    "radians in two steps": Planted(
        "degrees * f(Math.PI / 180)", "f(degrees * f(Math.PI)) / 180", "formula", "radians"
    ),
    "radians in double": Planted(
        "degrees * f(Math.PI / 180)", "degrees * (Math.PI / 180)", "doubles", "radians"
    ),
    "normalising by division": Planted(
        "[times(v, inverse), f(squared * inverse)]",
        "[v.map((x) => f(x / length(v))), length(v)]",
        "formula",
        "divides",
    ),
    "friction": Planted("FRICTION = 6", "FRICTION = 5.5", "constant", "friction (6), the port has 5.5"),
    "overclip": Planted("f(1.001)", "f(1.0001)", "constant", "overclip (1.001), the port has 1.0001"),
    "step size": Planted("STEP_SIZE = 18", "STEP_SIZE = 16", "constant", "step_size (18), the port has 16"),
    "walkable slope": Planted("WALKABLE = f(0.7)", "WALKABLE = f(0.71)", "constant", "min_walk_normal"),
    "water jump": Planted("200), 350)", "200), 325)", "constant", "the port has 325"),
    "grapple": Planted(" : 800)", " : 750)", "constant", "the port has 750"),
    "pitch limit": Planted("16000", "16384", "constant", "MAX_PITCH (16000), the port has 16384"),
    "spectator friction": Planted("drag(speed, 5)", "drag(speed, 4)", "constant", "spectator_friction"),
    "corpse drag": Planted("length(ps.velocity) - 20", "length(ps.velocity) - 25", "constant", "has 25"),
    "sub-step length": Planted("settings.msec : 66", "settings.msec : 50", "constant", "has 50"),
    "haste": Planted("f(1.3)", "f(1.25)", "constant", "1.3 in PM_Weapon"),
    "commands that do not carry": Planted("if (has(JUMP_HELD)) cmd.up = 20;", ""),
    "water level from the new view height": Planted(
        "setWaterLevel(); // with", "checkDuck(); setWaterLevel(); // with", "formula", "water level"
    ),
    "snapped spectators": Planted(
        "    flyMove();\n", f"    flyMove();\n{SNAP_VELOCITY}", "formula", "spectator"
    ),
    "snapped noclip": Planted(
        "    noclipMove();\n", f"    noclipMove();\n{SNAP_VELOCITY}", "formula", "noclip"
    ),
    "only knockback restores the velocity": Planted("if (ps.pm_time !== 0)", "if (has(KNOCKED))"),
    "no overbounce": Planted("normal)), length(ps.velocity))", "normal)), length(withZ(ps.velocity, 0)))"),
    "no gravity on ice": Planted("if (slipping()) ps.velocity = withGravity(ps.velocity);", ""),
    "landing with NaN": Planted("if (!(impact >= 1))", "if (impact < 1)"),
    "no nudge from the same plane": Planted("ps.velocity = add(hit.normal, ps.velocity)", "continue"),
    "no stop at a third plane": Planted("enters(velocity, third))) return false", "false)) return false"),
    "a hard landing at exactly 200": Planted(
        "pm.previousVelocityZ < -200", "pm.previousVelocityZ <= -200", "branch", "equal"
    ),
    "never wedged": Planted("ground.allsolid && isStuck()", "false"),
    "a medkit at full health": Planted("tag === 2 &&", "false &&"),
    "steps that are silent on ice": Planted(
        "surfaceFlags & 0x2000", "surfaceFlags & 0x2002", "constant", "the port has 0x2002"
    ),
    "angles that wrap by 65535": Planted(
        "(n << 16) >> 16", "(n & 65535) - (n & 32768 ? 65535 : 0)", "formula", "65535"
    ),
}
COLLISION = {
    "doubles in traces": Planted("const f = Math.fround", "const f = (x) => x", "doubles"),
    "fused traces": Planted(DOT, FUSED_DOT, "fma"),
    "Quake 2's skin": Planted("CLIP_EPSILON = 0.125", "CLIP_EPSILON = 0.03125", "constant", "0.03125"),
    "patches before brushes": Planted('["brushes", "patches"]', '["patches", "brushes"]', "order"),
    "the last wins a tie": Planted("span.enter < hit.fraction", "span.enter <= hit.fraction", "order"),
    "a tight offset": Planted("axis < 0 ? SLANTED_REACH :", "axis < 0 ? -corner(q, plane) :"),
    "no recentring": Planted("f(f(mins[k] + maxs[k]) * 0.5))", "0)"),
    "a recentred end": Planted(
        "between(start, end, hit.fraction)", "shifted(between(q.start, q.end, hit.fraction), -1)", "formula"
    ),
    "position tests on all planes": Planted(
        "touches(q.low, q.high, shape, 0) && shape.sides.slice(6)", "shape.sides", "position"
    ),
    "a dropped bevel": Planted(
        "of facet.borders) if (!narrow", "of facet.borders.toSpliced(-2, 1)) if (!narrow", "patch"
    ),
}


def edited(folder, file, old, new):
    """The command of a copy of the example."""
    copy = Path(shutil.copytree(EXAMPLE, Path(folder) / "port"))
    text = (copy / file).read_text()
    assert old in text
    (copy / file).write_text(text.replace(old, new))
    return ["node", str(copy / "main.mjs")]


ASKING = """
import { readSync, writeSync } from "node:fs";
const chunk = Buffer.alloc(1 << 16), number = (x) => (Object.is(x, -0) ? "-0" : x);
export function ask(...words) {
  writeSync(1, `${words.flat().map(number).join(" ")}\\n`);
  let line = "";
  while (!line.endsWith("\\n")) line += chunk.toString("utf8", 0, readSync(0, chunk));
  return line.split(" ").slice(1).map(Number);
}
export const contents = (world, point) => ask("contents", point)[0];
export function trace(world, ...query) {
  const hit = ask("trace", ...query), floats = hit.map(Math.fround);
  return { allsolid: !!hit[0], fraction: floats[2], endpos: floats.slice(3, 6), normal: floats.slice(6, 9),
    surfaceFlags: hit[10], entity: hit[12] };
}
"""


def asking(folder, viewheight):
    """The command of a copy of the example that asks for its collision, and assumes a view height."""
    command = edited(folder, "main.mjs", '"collision json"', '"collision ask"')
    main = Path(command[1])
    main.with_name("collision.mjs").write_text(ASKING)
    text = (
        main.read_text()
        .replace(" viewheight", "")
        .replace("state = {}", f"state = {{ viewheight: {viewheight} }}")
    )
    main.write_text(text.replace('  "trace",\n  "contents",\n', ""))
    return command


def _twin(world, name, replacement):
    with mock.patch.object(facets._Planes, name, replacement):
        plain = PlainMap(world.data)
    hit = ["allsolid", "fraction", "endpos", "normal", "dist"]
    return port.functions(trace=lambda world, *query: plain.trace(*query), hit=hit, batches=True)


def _last_plane_first():
    through = facets._Planes.through

    def backwards(planes, a, b, c):
        count, planes.rows = len(planes.rows), planes.rows[::-1]
        found = through(planes, a, b, c)
        planes.rows = np.vstack([planes.rows[:count][::-1], planes.rows[count:]])
        return count - 1 - found if 0 <= found < count else found

    world = real_maps.find(*SLANTED_MAP)
    return _twin(world, "through", backwards), world


def _few_planes():
    rng, builder, add = np.random.default_rng(0), vm.maps.Builder(), facets._Planes._add
    builder.patch([[(64 * x, 64 * y, rng.uniform(0, 60)) for x in range(19)] for y in range(19)])
    world = builder.build("crumpled")
    assert 2048 < world._patches.plane_counts[0] <= 4096
    with mock.patch.object(
        facets._Planes,
        "bevel",
        lambda planes, plane, bevel=facets._Planes.bevel: (
            bevel(planes, plane)
            if len(planes.rows) < 2048
            else facets.BorderPlane(planes.rows[0].copy(), False)
        ),
    ):
        return _twin(world, "_add", add), world


def _single_precision_sines():
    model = vm.movement.Quake3(trig="sinf")
    return port.functions(
        lambda world, states, commands: model.run(world, states, commands[:, None]), batches=True
    ), course()


IN_PYTHON = {
    "sinf and cosf": (_single_precision_sines, Planted("", "", "trig", "sinf")),
    "planes merged in another order": (_last_plane_first, Planted("", "")),
    "room for only 2,048 planes": (_few_planes, Planted("", "", "patch")),
}
NAMES = [*MOVEMENT, *COLLISION, *IN_PYTHON]


def look_for(name, folder, **counts):
    """The report on the port with that mistake, and what it should say."""
    if name in IN_PYTHON:
        make, planted = IN_PYTHON[name]
        return port.check_port(*make(), **counts), planted
    planted, file, others = (
        (MOVEMENT[name], "movement.mjs", "traces")
        if name in MOVEMENT
        else (COLLISION[name], "collision.mjs", "frames")
    )
    world = real_maps.find(*SLANTED_MAP) if name == "a tight offset" else None
    return port.check_port(edited(folder, file, *planted[:2]), world, **counts | {others: 0}), planted


def is_as_planted(report, planted):
    first = report.findings[0] if report.findings else None
    return bool(
        first and first.differences and planted.named in ("", first.mistake) and planted.words in first.cause
    )


if __name__ == "__main__":
    good = []
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            start, used = time.perf_counter(), sum(os.times()[:4])
            report, planted = look_for(name, folder)
        good.append(is_as_planted(report, planted))
        seconds = f"{time.perf_counter() - start:3.0f} s, {sum(os.times()[:4]) - used:3.0f} s of CPU"
        print(f"{'found' if good[-1] else 'WRONG'} in {seconds}: {name} ({report.mismatches:,} cases)")
        for each in report.findings:
            print(f"    {each.cases:3} x {each.mistake}: {each.cause:.230}", flush=True)
    sys.exit(not all(good))
