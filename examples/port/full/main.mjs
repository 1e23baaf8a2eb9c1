// A whole port of Quake 3's movement and collision, bit for bit. This file speaks the protocol of docs/ports.md.
//
//     verimove verify port -- node examples/port/full/main.mjs

import { readFileSync, readSync, writeSync } from "node:fs";
import { contents, trace } from "./collision.mjs";
import { move } from "./movement.mjs";

// The fields that movement touches, and how many numbers each has.
const INTEGERS = `commandTime pm_type bobCycle pm_flags pm_time weaponTime gravity speed groundEntityNum legsTimer
  legsAnim torsoTimer torsoAnim movementDir eFlags eventSequence weapon weaponstate viewheight pmove_framecount`.split(/\s+/);
const VECTORS = ["origin", "velocity", "grapplePoint", "viewangles"];
const LISTS = Object.entries({ delta_angles: 3, events: 2, eventParms: 2, stats: 16, persistant: 16, powerups: 16, ammo: 16 });

let world, words, at;
const integer = () => Number(words[at++]);
const float = () => Math.fround(Number(words[at++]));
const vector = () => [float(), float(), float()];
const text = (x) => (Object.is(x, -0) ? "-0" : x); // String(-0) would drop the sign
const texts = (v) => `${text(v[0])} ${text(v[1])} ${text(v[2])}`;

function answerMove() {
  const command = { time: integer(), angles: [integer(), integer(), integer()], buttons: integer(), weapon: integer(),
    forward: integer(), right: integer(), up: integer() };
  const settings = { mask: integer(), fixed: integer(), msec: integer(), quiet: integer(), gauntletHit: integer() };
  const state = {};
  for (const name of INTEGERS) state[name] = integer();
  for (const name of VECTORS) state[name] = vector();
  for (const [name, count] of LISTS) state[name] = words.slice(at, (at += count)).map(Number);
  const { waterlevel, watertype, mins, maxs, xyspeed } = move(world, state, command, settings);
  let line = "moved";
  for (const name of INTEGERS) line += ` ${state[name]}`;
  for (const name of VECTORS) line += ` ${texts(state[name])}`;
  for (const [name] of LISTS) line += ` ${state[name].join(" ")}`;
  return `${line} ${waterlevel} ${watertype} ${texts(mins)} ${texts(maxs)} ${xyspeed}`;
}

function answer(line) {
  [words, at] = [line.split(" "), 1];
  if (words[0] === "move") return answerMove();
  if (words[0] === "contents") return `holds ${contents(world, vector())}`;
  if (words[0] === "trace") {
    const hit = trace(world, vector(), vector(), vector(), vector(), integer());
    return `hit ${+hit.allsolid} ${+hit.startsolid} ${text(hit.fraction)} ${texts(hit.endpos)} ${texts(hit.normal)} ` +
      `${text(hit.dist)} ${hit.surfaceFlags} ${hit.contents} ${hit.entity}`;
  }
  world = JSON.parse(readFileSync(line.slice("map ".length), "utf8"));
  return "ok";
}

function say(lines) {
  const bytes = Buffer.from(lines.map((line) => `${line}\n`).join(""));
  for (let done = 0; done < bytes.length; ) done += writeSync(1, bytes, done);
}

say([
  "verimove 1",
  "collision json",
  `move ${[...INTEGERS, ...VECTORS, ...LISTS.map(([name]) => name)].join(" ")}`,
  "settings tracemask pmove_fixed pmove_msec no_footsteps gauntlet_hit",
  "details waterlevel watertype mins maxs xyspeed",
  "trace",
  "contents",
  "ready",
]);
// Answer all the lines that have come, and write those answers together before waiting for more.
const chunk = Buffer.alloc(1 << 16), decoder = new TextDecoder();
for (let rest = "", size; (size = readSync(0, chunk)); ) {
  const lines = (rest + decoder.decode(chunk.subarray(0, size), { stream: true })).split("\n");
  rest = lines.pop();
  say(lines.map(answer));
}
