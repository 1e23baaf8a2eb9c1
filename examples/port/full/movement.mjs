// One frame of a player. Every float operation goes through `f`, which rounds it to binary32.
// The functions are named after those of id's bg_pmove.c and bg_slidemove.c: `airMove` is PM_AirMove.

import { contents, trace } from "./collision.mjs";

const f = Math.fround;
const [NORMAL, NOCLIP, SPECTATOR, DEAD, FREEZE, INTERMISSION] = [0, 1, 2, 3, 4, 5];
const [DUCKED, JUMP_HELD, BACK_JUMP, BACK_RUN, LANDED, KNOCKED, WATER_JUMP] = [1, 2, 8, 16, 32, 64, 256];
const [RESPAWNED, ITEM_HELD, GRAPPLED, BUBBLE] = [512, 1024, 2048, 16384];
const [ATTACK, TALK, USE, GESTURE, WALK] = [1, 2, 4, 8, 16];
const [HEALTH, ITEM, WEAPONS, MAX_HEALTH, HASTE, FLIGHT, INVULNERABLE] = [0, 1, 2, 6, 3, 6, 14];
const [READY, RAISING, DROPPING, FIRING] = [0, 1, 2, 3];
const [LIQUID, SOLID, BODY, PLAYER_SOLID, NOBODY] = [56, 1, 0x2000000, 0x2010001, 1023];
const LEGS = { sneak: 13, walk: 14, run: 15, back: 16, swim: 17, jump: 18, land: 19, jumpBack: 20, landBack: 21, idle: 22,
  crouch: 23, sneakBack: 32, walkBack: 33 };
const TORSO = { gesture: 6, attack: 7, drop: 9, raise: 10, stand: 11 };
const EVENT = { step: 1, metal: 2, splash: 3, swim: 5, stair: 6, short: 10, medium: 11, far: 12, jump: 14, wet: 15, dry: 16,
  under: 17, clear: 18, empty: 21, change: 22, fire: 23, use: 24, taunt: 76 };
const ITEM_TAGS = [0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 2, 4, 5, 6, 7, 8, 9, 10, 3, 2, 4, 8, 6, 5, 7, 9, 1, 2, 1, 2, 3, 4, 5, 6, 7, 8];
const RELOAD_MSEC = [400, 400, 100, 1000, 800, 800, 50, 1500, 100, 200];
const FRICTION = 6, STOP_SPEED = 100, STEP_SIZE = 18, JUMP_SPEED = 270, OVERCLIP = f(1.001), WALKABLE = f(0.7);
const ZERO = [0, 0, 0];

const add = (a, b) => [f(a[0] + b[0]), f(a[1] + b[1]), f(a[2] + b[2])];
const times = (v, s) => [f(v[0] * s), f(v[1] * s), f(v[2] * s)];
const along = (v, direction, s) => add(v, times(direction, s));
const dot = (a, b) => f(f(f(a[0] * b[0]) + f(a[1] * b[1])) + f(a[2] * b[2]));
const cross = (a, b) => [[1, 2], [2, 0], [0, 1]].map(([i, j]) => f(f(a[i] * b[j]) - f(a[j] * b[i])));
const length = (v) => f(Math.sqrt(dot(v, v)));
const withZ = (v, z) => [v[0], v[1], z];
const raised = (v, by) => withZ(v, f(v[2] + by));
const unit = (v) => normalise(v)[0];
const short = (n) => (n << 16) >> 16;

function normalise(v) {
  const squared = dot(v, v), inverse = f(1 / f(Math.sqrt(squared)));
  return squared === 0 ? [v, 0] : [times(v, inverse), f(squared * inverse)];
}

function snap(x) {
  const whole = Math.round(x);
  return (whole - x === 0.5 && whole % 2 ? whole - 1 : whole) + 0; // ties to even, and never -0
}

function clipVelocity(velocity, normal) {
  const into = dot(velocity, normal);
  return along(velocity, normal, -(into < 0 ? f(into * OVERCLIP) : f(into / OVERCLIP)));
}

// The frame in progress: the world, the state, the command, the settings, and what is found on the way.
let world, ps, cmd, settings, pm;

const has = (flag) => (ps.pm_flags & flag) !== 0;
const set = (flag, on) => (ps.pm_flags = on ? ps.pm_flags | flag : ps.pm_flags & ~flag);
const sweep = (start, end) => trace(world, start, end, pm.mins, pm.maxs, pm.mask);
const withGravity = (v) => raised(v, -f(ps.gravity * pm.seconds));
const slipping = () => (pm.ground.surfaceFlags & 2) !== 0 || has(KNOCKED);
const restarted = (current, animation) => (ps.pm_type >= DEAD ? current : (~current & 128) | animation);
const startTorsoAnim = (animation) => (ps.torsoAnim = restarted(ps.torsoAnim, animation));
const standing = () => TORSO.stand + (ps.weapon === 1);
const footstep = () => (pm.ground.surfaceFlags & 0x2000 ? 0 : pm.ground.surfaceFlags & 0x1000 ? EVENT.metal : EVENT.step);

function addEvent(number) {
  ps.events[ps.eventSequence & 1] = number;
  ps.eventParms[ps.eventSequence++ & 1] = 0;
}

function forceLegsAnim(animation) {
  ps.legsTimer = 0;
  ps.legsAnim = restarted(ps.legsAnim, animation);
}

function continueLegsAnim(animation) {
  if ((ps.legsAnim & ~128) !== animation && ps.legsTimer <= 0) ps.legsAnim = restarted(ps.legsAnim, animation);
}

function forceJumpAnim() {
  forceLegsAnim(cmd.forward < 0 ? LEGS.jumpBack : LEGS.jump);
  set(BACK_JUMP, cmd.forward < 0);
}

function endTimer() {
  set(LANDED | KNOCKED | WATER_JUMP, false);
  ps.pm_time = 0;
}

// Turn the velocity, and the one for the end of the step, along the planes. False if that leaves no way.
function clipToPlanes(planes, slide) {
  const enters = (v, plane) => dot(v, plane) < f(0.1), wall = planes.find((plane) => enters(ps.velocity, plane));
  if (!wall) return true;
  let velocity = clipVelocity(ps.velocity, wall), final = clipVelocity(slide.final, wall);
  for (const other of planes) {
    if (other === wall || !enters(velocity, other)) continue;
    [velocity, final] = [clipVelocity(velocity, other), clipVelocity(final, other)];
    if (dot(velocity, wall) >= 0) continue;
    const crease = unit(cross(wall, other));
    [velocity, final] = [times(crease, dot(crease, ps.velocity)), times(crease, dot(crease, slide.final))];
    if (planes.some((third) => third !== wall && third !== other && enters(velocity, third))) return false;
  }
  [ps.velocity, slide.final] = [velocity, final];
  return true;
}

// End a move that has nowhere to go.
function stop() {
  ps.velocity = ZERO;
  return true;
}

// Move for the step's time. True if anything was in the way.
function slideMove(gravity) {
  const unclipped = gravity ? withGravity(ps.velocity) : ps.velocity, slide = { final: unclipped };
  if (gravity) ps.velocity = withZ(ps.velocity, f(f(ps.velocity[2] + unclipped[2]) * 0.5));
  if (gravity && pm.groundPlane) ps.velocity = clipVelocity(ps.velocity, pm.ground.normal);
  const planes = [...(pm.groundPlane ? [pm.ground.normal] : []), unit(ps.velocity)];
  let left = pm.seconds, bumps = 0;
  for (; bumps < 4; bumps++) {
    const hit = sweep(ps.origin, along(ps.origin, ps.velocity, left));
    if (hit.allsolid) {
      ps.velocity = withZ(ps.velocity, 0);
      return true;
    }
    if (hit.fraction > 0) ps.origin = hit.endpos;
    if (hit.fraction === 1) break;
    left = f(left - f(left * hit.fraction));
    if (planes.length === 5) return stop();
    if (planes.some((plane) => dot(hit.normal, plane) > f(0.99))) {
      ps.velocity = add(hit.normal, ps.velocity);
    } else {
      planes.push(hit.normal);
      if (!clipToPlanes(planes, slide)) return stop();
    }
  }
  if (ps.pm_time !== 0) ps.velocity = unclipped;
  else if (gravity) ps.velocity = slide.final;
  return bumps > 0;
}

function stepSlideMove(gravity) {
  const { origin, velocity } = ps;
  if (!slideMove(gravity)) return;
  if (ps.velocity[2] > 0) {
    const below = sweep(origin, raised(origin, -STEP_SIZE));
    if (below.fraction === 1 || below.normal[2] < f(0.7)) return;
  }
  const up = sweep(origin, raised(origin, STEP_SIZE));
  if (up.allsolid) return;
  [ps.origin, ps.velocity] = [up.endpos, velocity];
  slideMove(gravity);
  const down = sweep(ps.origin, raised(ps.origin, -f(up.endpos[2] - origin[2])));
  if (!down.allsolid) ps.origin = down.endpos;
  if (down.fraction < 1) ps.velocity = clipVelocity(ps.velocity, down.normal);
  const rise = f(ps.origin[2] - origin[2]);
  if (rise > 2) addEvent(EVENT.stair + (rise >= 7) + (rise >= 11) + (rise >= 15));
}

function cmdScale() {
  const { forward, right, up } = cmd, largest = Math.max(Math.abs(forward), Math.abs(right), Math.abs(up));
  return largest && f(f(ps.speed * largest) / f(127 * f(Math.sqrt(forward * forward + right * right + up * up))));
}

const keysAlong = (forward, right) => along(times(forward, cmd.forward), right, cmd.right);
const drag = (speed, rate) => f(f(speed * rate) * pm.seconds);
const slow = (speed, loss) => (ps.velocity = times(ps.velocity, f(Math.max(f(speed - loss), 0) / speed)));
const followGround = () => (ps.velocity = times(unit(clipVelocity(ps.velocity, pm.ground.normal)), length(ps.velocity)));

function friction() {
  const speed = length(pm.walking ? withZ(ps.velocity, 0) : ps.velocity);
  if (speed < 1) {
    ps.velocity = withZ(ZERO, ps.velocity[2]);
    return;
  }
  let loss = pm.walking && pm.waterlevel <= 1 && !slipping() ? drag(Math.max(speed, STOP_SPEED), FRICTION) : 0;
  if (pm.waterlevel) loss = f(loss + drag(speed, pm.waterlevel));
  if (ps.powerups[FLIGHT]) loss = f(loss + drag(speed, 3));
  if (ps.pm_type === SPECTATOR) loss = f(loss + drag(speed, 5));
  slow(speed, loss);
}

function accelerate(direction, speed, rate) {
  const addspeed = f(speed - dot(ps.velocity, direction));
  if (addspeed > 0) ps.velocity = along(ps.velocity, direction, Math.min(f(f(rate * pm.seconds) * speed), addspeed));
}

function wishIn3d(idle) {
  const scale = cmdScale();
  return normalise(scale ? raised(keysAlong(times(pm.forward, scale), times(pm.right, scale)), f(scale * cmd.up)) : idle);
}

function setMovementDir() {
  if (cmd.forward || cmd.right) ps.movementDir = [3, 4, 5, 2, 0, 6, 1, 0, 7][4 + 3 * Math.sign(cmd.forward) + Math.sign(cmd.right)];
  else ps.movementDir += (ps.movementDir === 6) - (ps.movementDir === 2);
}

function walkMove() {
  friction();
  setMovementDir();
  const level = (v) => unit(clipVelocity(withZ(v, 0), pm.ground.normal));
  let [direction, speed] = normalise(keysAlong(level(pm.forward), level(pm.right)));
  speed = f(speed * cmdScale());
  if (has(DUCKED)) speed = Math.min(speed, f(ps.speed * 0.25));
  if (pm.waterlevel) speed = Math.min(speed, f(ps.speed * f(1 - f(0.5 * f(pm.waterlevel / 3)))));
  accelerate(direction, speed, slipping() ? 1 : 10);
  if (slipping()) ps.velocity = withGravity(ps.velocity);
  followGround();
  if (ps.velocity[0] || ps.velocity[1]) stepSlideMove(false);
}

function airMove() {
  friction();
  setMovementDir();
  const [direction, speed] = normalise(withZ(keysAlong(unit(withZ(pm.forward, 0)), unit(withZ(pm.right, 0))), 0));
  accelerate(direction, f(speed * cmdScale()), 1);
  if (pm.groundPlane) ps.velocity = clipVelocity(ps.velocity, pm.ground.normal);
  stepSlideMove(true);
}

function waterJumpMove() {
  stepSlideMove(true);
  ps.velocity = withGravity(ps.velocity);
  if (ps.velocity[2] < 0) endTimer();
}

function waterMove() {
  const spot = raised(along(ps.origin, unit(withZ(pm.forward, 0)), 30), 4);
  if (pm.waterlevel === 2 && !ps.pm_time && contents(world, spot) & SOLID && !(contents(world, raised(spot, 16)) & PLAYER_SOLID)) {
    [ps.velocity, ps.pm_time] = [withZ(times(pm.forward, 200), 350), 2000];
    set(WATER_JUMP, true);
    return waterJumpMove();
  }
  friction();
  const [direction, speed] = wishIn3d([0, 0, -60]);
  accelerate(direction, Math.min(speed, f(ps.speed * 0.5)), 4);
  if (pm.groundPlane && dot(ps.velocity, pm.ground.normal) < 0) followGround();
  slideMove(false);
}

function flyMove() {
  friction();
  accelerate(...wishIn3d(ZERO), 8);
  stepSlideMove(false);
}

function noclipMove() {
  const speed = length(ps.velocity);
  if (speed < 1) ps.velocity = ZERO;
  else slow(speed, drag(Math.max(speed, STOP_SPEED), f(FRICTION * 1.5)));
  const [direction, wish] = normalise(raised(keysAlong(pm.forward, pm.right), cmd.up));
  accelerate(direction, f(wish * cmdScale()), 10);
  ps.origin = along(ps.origin, ps.velocity, pm.seconds);
}

function checkJump() {
  if (cmd.up < 10 || has(RESPAWNED)) return false;
  if (has(JUMP_HELD)) {
    cmd.up = 0;
    return false;
  }
  pm.groundPlane = pm.walking = false;
  set(JUMP_HELD, true);
  [ps.groundEntityNum, ps.velocity] = [NOBODY, withZ(ps.velocity, JUMP_SPEED)];
  addEvent(EVENT.jump);
  forceJumpAnim();
  return true;
}

function chooseMove() {
  if (ps.powerups[FLIGHT]) return flyMove();
  if (has(GRAPPLED)) {
    const pull = along(along(ps.grapplePoint, pm.forward, -16), ps.origin, -1);
    [ps.velocity, pm.groundPlane] = [times(unit(pull), length(pull) <= 100 ? f(10 * length(pull)) : 800), false];
    return airMove();
  }
  if (has(WATER_JUMP)) return waterJumpMove();
  if (pm.waterlevel > 1) return waterMove();
  return pm.walking && !checkJump() ? walkMove() : airMove();
}

function checkDuck() {
  const shape = (top, eyes) => ([pm.mins, pm.maxs, ps.viewheight] = [[-15, -15, -24], [15, 15, top], eyes]);
  if (ps.powerups[INVULNERABLE]) {
    shape(16, 12);
    if (has(BUBBLE)) [pm.mins, pm.maxs] = [[-42, -42, -42], [42, 42, 42]];
    return set(DUCKED, true);
  }
  set(BUBBLE, false);
  if (ps.pm_type === DEAD) return shape(-8, -16);
  shape(32, 26);
  set(DUCKED, cmd.up < 0 || (has(DUCKED) && sweep(ps.origin, ps.origin).allsolid));
  if (has(DUCKED)) shape(16, 12);
}

function setWaterLevel() {
  const soles = f(ps.origin[2] - 24), eyes = ps.viewheight + 24;
  const at = (above) => contents(world, withZ(ps.origin, f(soles + above))), feet = at(1);
  pm.watertype = feet & LIQUID ? feet : 0;
  pm.waterlevel = !pm.watertype ? 0 : !(at(Math.trunc(eyes / 2)) & LIQUID) ? 1 : at(eyes) & LIQUID ? 3 : 2;
}

// The game's bytecode goes into an `if` on NaN, which a landing with no gravity gives. So these tests are negated.
function crashLand() {
  forceLegsAnim(has(BACK_JUMP) ? LEGS.landBack : LEGS.land);
  ps.legsTimer = 130;
  if (pm.previousVelocityZ < -200) [ps.pm_flags, ps.pm_time] = [ps.pm_flags | LANDED, 250];
  const pull = 0 - ps.gravity, fallen = f(ps.origin[2] - pm.previousOriginZ), climb = pm.previousVelocityZ;
  const root = f(Math.sqrt(f(f(climb * climb) - f(2 * pull * -fallen))));
  const speed = f(climb + f(f(f(-climb - root) / pull) * pull));
  const impact = f(f(speed * speed) * f(0.0001)) * (has(DUCKED) ? 2 : 1) * [1, 0.5, 0.25, 0][pm.waterlevel];
  if (!(impact >= 1)) return;
  ps.bobCycle = 0;
  if (pm.ground.surfaceFlags & 1) return;
  if (impact > 60) addEvent(EVENT.far);
  else if (impact <= 40) addEvent(impact > 7 ? EVENT.short : footstep());
  else if (ps.stats[HEALTH] > 0) addEvent(EVENT.medium);
}

function isStuck() {
  for (let place = 0; place < 27; place++) {
    const point = add(ps.origin, [Math.floor(place / 9) - 1, (Math.floor(place / 3) % 3) - 1, (place % 3) - 1]);
    if (!sweep(point, point).allsolid) return false;
  }
  return true;
}

function groundTrace() {
  const ground = (pm.ground = sweep(ps.origin, raised(ps.origin, -0.25))), airborne = ps.groundEntityNum === NOBODY;
  [ps.groundEntityNum, pm.groundPlane, pm.walking] = [NOBODY, false, false];
  if (ground.allsolid && isStuck()) return;
  if (ground.fraction === 1) {
    if (!airborne && sweep(ps.origin, raised(ps.origin, -64)).fraction === 1) forceJumpAnim();
    return;
  }
  if (ps.velocity[2] > 0 && dot(ps.velocity, ground.normal) > 10) return forceJumpAnim();
  pm.groundPlane = true;
  if (ground.normal[2] < WALKABLE) return;
  [pm.walking, ps.groundEntityNum] = [true, ground.entity];
  if (has(WATER_JUMP)) [ps.pm_flags, ps.pm_time] = [ps.pm_flags & ~(WATER_JUMP | LANDED), 0];
  if (airborne) crashLand();
}

function begin(state, msec, animation) {
  ps.weaponstate = state;
  ps.weaponTime += msec;
  startTorsoAnim(animation);
}

function weapon() {
  const owns = cmd.weapon > 0 && cmd.weapon < 11 && (ps.stats[WEAPONS] >> cmd.weapon) & 1;
  if (has(RESPAWNED) || ps.persistant[3] === 3) return;
  if (ps.stats[HEALTH] <= 0) {
    ps.weapon = 0;
    return;
  }
  if (!(cmd.buttons & USE)) set(ITEM_HELD, false);
  else if (!has(ITEM_HELD)) {
    const tag = ITEM_TAGS[ps.stats[ITEM]];
    if (tag === 2 && ps.stats[HEALTH] >= ps.stats[MAX_HEALTH] + 25) return;
    set(ITEM_HELD, true);
    ps.stats[ITEM] = 0;
    return addEvent(EVENT.use + tag);
  }
  if (ps.weaponTime > 0) ps.weaponTime -= pm.msec;
  if (ps.weapon !== cmd.weapon && owns && ps.weaponstate !== DROPPING && !(ps.weaponTime > 0 && ps.weaponstate === FIRING)) {
    addEvent(EVENT.change);
    begin(DROPPING, 200, TORSO.drop);
  }
  if (ps.weaponTime > 0) return;
  if (ps.weaponstate === DROPPING) {
    ps.weapon = owns ? cmd.weapon : 0;
    return begin(RAISING, 250, TORSO.raise);
  }
  if (ps.weaponstate === RAISING) return begin(READY, 0, standing());
  if (!(cmd.buttons & ATTACK) || (ps.weapon === 1 && !settings.gauntletHit)) {
    ps.weaponTime = 0;
    ps.weaponstate = READY;
    return;
  }
  const ammo = ps.ammo[ps.weapon], reload = RELOAD_MSEC[ps.weapon] ?? 400;
  if (ammo !== 0 && ammo !== -1) ps.ammo[ps.weapon]--;
  addEvent(ammo ? EVENT.fire : EVENT.empty);
  begin(FIRING, !ammo ? 500 : ps.powerups[HASTE] ? Math.trunc(f(reload / f(1.3))) : reload, TORSO.attack + (ps.weapon === 1));
}

function footsteps() {
  pm.xyspeed = length(withZ(ps.velocity, 0));
  if (ps.groundEntityNum === NOBODY) {
    if (ps.powerups[INVULNERABLE]) continueLegsAnim(LEGS.crouch);
    if (pm.waterlevel > 1) continueLegsAnim(LEGS.swim);
  } else if (cmd.forward || cmd.right) {
    const gait = has(DUCKED) ? 0 : cmd.buttons & WALK ? 1 : 2, before = ps.bobCycle;
    continueLegsAnim((has(BACK_RUN) ? [LEGS.sneakBack, LEGS.walkBack, LEGS.back] : [LEGS.sneak, LEGS.walk, LEGS.run])[gait]);
    ps.bobCycle = f(before + f(f([0.5, 0.3, 0.4][gait]) * pm.msec)) & 255;
    if (!(((before + 64) ^ (ps.bobCycle + 64)) & 128)) return;
    if (pm.waterlevel === 0 && gait === 2 && !settings.quiet) addEvent(footstep());
    if (pm.waterlevel === 1 || pm.waterlevel === 2) addEvent(pm.waterlevel === 1 ? EVENT.splash : EVENT.swim);
  } else if (pm.xyspeed < 5) {
    ps.bobCycle = 0;
    continueLegsAnim(has(DUCKED) ? LEGS.crouch : LEGS.idle);
  }
}

function dropTimers() {
  if (ps.pm_time > pm.msec) ps.pm_time -= pm.msec;
  else if (ps.pm_time) endTimer();
  for (const timer of ["legsTimer", "torsoTimer"]) if (ps[timer] > 0) ps[timer] = Math.max(ps[timer] - pm.msec, 0);
}

function normalStep() {
  [pm.previousOriginZ, pm.previousVelocityZ] = [ps.origin[2], ps.velocity[2]];
  setWaterLevel(); // with the view height of the step before
  checkDuck();
  const was = pm.waterlevel;
  groundTrace();
  if (ps.pm_type === DEAD && pm.walking) {
    const speed = f(length(ps.velocity) - 20);
    ps.velocity = speed <= 0 ? ZERO : times(unit(ps.velocity), speed);
  }
  dropTimers();
  chooseMove();
  if (cmd.buttons & GESTURE && ps.torsoTimer === 0) {
    startTorsoAnim(TORSO.gesture);
    ps.torsoTimer = 2294;
    addEvent(EVENT.taunt);
  }
  groundTrace();
  setWaterLevel();
  weapon();
  if (ps.weaponstate === READY && ps.torsoTimer <= 0 && (ps.torsoAnim & ~128) !== standing()) startTorsoAnim(standing());
  footsteps();
  if (!was !== !pm.waterlevel) addEvent(was ? EVENT.dry : EVENT.wet);
  if ((was === 3) !== (pm.waterlevel === 3)) addEvent(was === 3 ? EVENT.clear : EVENT.under);
  ps.velocity = ps.velocity.map(snap);
}

function updateViewAngles() {
  if (ps.pm_type < INTERMISSION && (ps.stats[HEALTH] > 0 || ps.pm_type === SPECTATOR)) {
    const angles = cmd.angles.map((angle, axis) => short(angle + ps.delta_angles[axis]));
    if (Math.abs(angles[0]) > 16000) ps.delta_angles[0] = (angles[0] = Math.sign(angles[0]) * 16000) - cmd.angles[0];
    ps.viewangles = angles.map((angle) => f(angle * (360 / 65536)));
  }
  const radians = ps.viewangles.map((degrees) => f(degrees * f(Math.PI / 180)));
  const [sp, sy, sr] = radians.map((x) => f(Math.sin(x))), [cp, cy, cr] = radians.map((x) => f(Math.cos(x)));
  pm.forward = [f(cp * cy), f(cp * sy), -sp];
  pm.right = [f(f(f(-sr * sp) * cy) + f(cr * sy)), f(f(f(-sr * sp) * sy) + f(-cr * cy)), f(-sr * cp)];
}

function readKeys() {
  if (Math.abs(cmd.forward) > 64 || Math.abs(cmd.right) > 64) cmd.buttons &= ~WALK;
  const fires = cmd.buttons & ATTACK && ps.ammo[ps.weapon] && !has(RESPAWNED) && ps.pm_type !== INTERMISSION && ps.pm_type !== NOCLIP;
  ps.eFlags = (ps.eFlags & ~0x1100) | (fires ? 0x100 : 0) | (cmd.buttons & TALK ? 0x1000 : 0);
  if (ps.stats[HEALTH] > 0 && !(cmd.buttons & (ATTACK | USE))) set(RESPAWNED, false);
  if (cmd.buttons & TALK) Object.assign(cmd, { buttons: TALK, forward: 0, right: 0, up: 0 });
  if (cmd.up < 10) set(JUMP_HELD, false);
  if (cmd.forward || cmd.right) set(BACK_RUN, cmd.forward < 0);
  if (ps.pm_type >= DEAD) cmd.forward = cmd.right = cmd.up = 0;
}

function pmoveSingle(msec) {
  pm.msec = Math.min(msec, 200);
  pm.seconds = f(pm.msec * f(0.001));
  pm.groundPlane = pm.walking = false;
  readKeys();
  if (ps.pm_type === SPECTATOR) {
    checkDuck();
    flyMove();
    dropTimers();
  } else if (ps.pm_type === NOCLIP) {
    ps.viewheight = 26;
    noclipMove();
    dropTimers();
  } else if (ps.pm_type === NORMAL || ps.pm_type === DEAD) {
    normalStep();
  }
}

// Change the state by one command, and return what else was found.
export function move(...frame) {
  [world, ps, cmd, settings] = frame;
  pm = { waterlevel: 0, watertype: 0, mins: ZERO, maxs: ZERO, xyspeed: 0 };
  if (cmd.time < ps.commandTime) return pm;
  let left = Math.min(cmd.time - ps.commandTime, 1000);
  [ps.commandTime, ps.pmove_framecount] = [cmd.time, (ps.pmove_framecount + 1) & 63];
  pm.mask = ps.stats[HEALTH] > 0 ? settings.mask : settings.mask & ~BODY;
  if (left) updateViewAngles();
  for (let msec; left; left -= msec) {
    pmoveSingle((msec = Math.min(left, settings.fixed ? settings.msec : 66)));
    if (has(JUMP_HELD)) cmd.up = 20; // what a step does to the command carries into the next
  }
  return pm;
}
