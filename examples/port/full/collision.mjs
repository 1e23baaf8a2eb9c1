// Traces and point contents, on the map that `verimove export` writes as JSON.
// The functions follow those of id's cm_trace.c: `traceThroughBrush` is CM_TraceThroughBrush.

const f = Math.fround;
const CLIP_EPSILON = 0.125; // a move stops this far short of a surface
const SLANTED_REACH = 2048; // stands in for the size of any box along a slanted plane of the tree
const AXES = [0, 1, 2];

const dot = (a, b) => f(f(f(a[0] * b[0]) + f(a[1] * b[1])) + f(a[2] * b[2]));
const clamp = (x) => (x < 0 ? 0 : x > 1 ? 1 : x);
const between = (a, b, share) => AXES.map((k) => f(a[k] + f(share * f(b[k] - a[k]))));
const axisOf = (plane) => (plane[0] === 1 ? 0 : plane[1] === 1 ? 1 : plane[2] === 1 ? 2 : -1);
const height = (point, plane, axis = axisOf(plane)) => f((axis < 0 ? dot(point, plane) : point[axis]) - plane[3]);
const outward = (border) => (border.outward ??= border.inward ? border.plane.map((x) => -x) : border.plane);
const boundsOf = (shape) =>
  (shape.bounds ??= [AXES.map((k) => -shape.sides[2 * k].plane[3]), AXES.map((k) => shape.sides[2 * k + 1].plane[3])]);

function touches(low, high, shape, margin) {
  const [least, most] = boundsOf(shape);
  for (let k = 0; k < 3; k++) if (high[k] < least[k] - margin || low[k] > most[k] + margin) return false;
  return true;
}

// How far along a normal the box's hindmost corner lies.
const corner = (q, n) =>
  dot([n[0] < 0 ? q.maxs[0] : q.mins[0], n[1] < 0 ? q.maxs[1] : q.mins[1], n[2] < 0 ? q.maxs[2] : q.mins[2]], n);
const pushed = (q, plane) => f(plane[3] - corner(q, plane));
const pushedBorder = (q, border) => f(outward(border)[3] + Math.abs(corner(q, border.plane)));

// Cut the part of the move that is inside a solid by one more plane. False if none is left.
function narrow(q, span, plane, dist, mark) {
  const before = f(dot(q.start, plane) - dist), after = f(dot(q.end, plane) - dist);
  if (before > 0 && (after >= CLIP_EPSILON || after >= before)) return false;
  span.startsOut ||= before > 0;
  span.endsOut ||= after > 0;
  if (before <= 0 && after <= 0) return true;
  if (before > after) {
    const raw = f((before - CLIP_EPSILON) / f(before - after)), fraction = raw < 0 ? 0 : raw;
    if (fraction > span.enter) Object.assign(span, { enter: fraction, plane, dist, mark });
  } else {
    span.leave = Math.min(span.leave, f((before + CLIP_EPSILON) / f(before - after)));
  }
  return true;
}

const wholeMove = () => ({ enter: -1, leave: 1, startsOut: false, endsOut: false, plane: null, dist: 0, mark: null });
const stops = (span, hit) => span.enter >= 0 && span.enter < span.leave && span.enter < hit.fraction;
const stopAt = (hit, fraction, plane, dist) => Object.assign(hit, { fraction, normal: plane.slice(0, 3), dist });
const stickIn = (hit, shape) => Object.assign(hit, { allsolid: true, startsolid: true, fraction: 0, contents: shape.contents });

function traceThroughBrush(q, hit, brush) {
  const span = wholeMove();
  for (const side of brush.sides) if (!narrow(q, span, side.plane, pushed(q, side.plane), side)) return;
  if (!span.startsOut) {
    hit.startsolid = true;
    if (!span.endsOut) stickIn(hit, brush);
  } else if (stops(span, hit)) {
    stopAt(hit, span.enter, span.plane, span.plane[3]);
    [hit.surfaceFlags, hit.contents] = [span.mark.surface_flags, brush.contents];
  }
}

function traceBoxThroughFacet(q, hit, facet) {
  const span = wholeMove();
  if (!narrow(q, span, facet.plane, pushed(q, facet.plane), null)) return;
  for (const border of facet.borders) if (!narrow(q, span, outward(border), pushedBorder(q, border), border)) return;
  if (span.mark !== facet.borders.at(-1) && stops(span, hit)) stopAt(hit, span.enter, span.plane, span.dist);
}

function tracePointThroughFacet(q, hit, facet) {
  const crossing = (plane) => {
    const [before, after] = [q.start, q.end].map((point) => f(f(dot(point, plane) - plane[3]) + corner(q, plane)));
    const share = f(before / f(before - after));
    return [before, after, before === after || share <= 0 ? 99999 : share];
  };
  const [before, after, arrival] = crossing(facet.plane);
  if (before <= 0 || arrival > hit.fraction) return;
  for (const border of facet.borders) {
    const [start, , share] = crossing(border.plane);
    if (start <= 0 === border.inward ? share > arrival : share < arrival) return;
  }
  const fraction = f((before - CLIP_EPSILON) / f(before - after));
  stopAt(hit, fraction < 0 ? 0 : fraction, facet.plane, facet.plane[3]);
}

function traceThroughPatch(q, hit, patch) {
  const before = hit.fraction;
  for (const facet of patch.facets) (q.isPoint ? tracePointThroughFacet : traceBoxThroughFacet)(q, hit, facet);
  if (hit.fraction < before) [hit.surfaceFlags, hit.contents] = [patch.surface_flags, patch.contents];
}

// Many leaves list one shape, and a query meets it once.
function* shapesOf(world, q, leaf) {
  for (const kind of ["brushes", "patches"]) {
    for (const number of leaf[kind]) {
      const shape = world[kind][number];
      if (shape.metBy !== q && shape.contents & q.mask) yield Object.assign(shape, { metBy: q });
    }
  }
}

function traceThroughTree(world, q, hit, child, since, until, from, to) {
  if (hit.fraction <= since) return;
  if (child < 0) {
    for (const shape of shapesOf(world, q, world.leaves[-1 - child])) {
      if (touches(q.low, q.high, shape, CLIP_EPSILON)) (shape.sides ? traceThroughBrush : traceThroughPatch)(q, hit, shape);
      if (hit.fraction === 0) return;
    }
    return;
  }
  const { plane, children } = world.nodes[child], axis = axisOf(plane);
  const before = height(from, plane, axis), after = height(to, plane, axis);
  const reach = q.isPoint ? 0 : axis < 0 ? SLANTED_REACH : q.maxs[axis], clear = f(reach + 1);
  if (before >= clear && after >= clear) return traceThroughTree(world, q, hit, children[0], since, until, from, to);
  if (before < -clear && after < -clear) return traceThroughTree(world, q, hit, children[1], since, until, from, to);
  const share = (distance) => clamp(f(distance * f(1 / f(before - after)))), later = (x) => f(since + f(f(until - since) * x));
  let [side, stop, resume] = [0, 1, 0];
  if (before < after) [side, stop, resume] = [1, share(f(before - reach) + CLIP_EPSILON), share(f(before + reach) + CLIP_EPSILON)];
  if (before > after) [side, stop, resume] = [0, share(f(before + reach) + CLIP_EPSILON), share(f(before - reach) - CLIP_EPSILON)];
  traceThroughTree(world, q, hit, children[side], since, later(stop), from, between(from, to, stop));
  traceThroughTree(world, q, hit, children[1 - side], later(resume), until, between(from, to, resume), to);
}

function overlaps(q, shape) {
  const behind = (plane, dist) => !(f(dot(q.start, plane) - dist) > 0);
  if (shape.sides) {
    return touches(q.low, q.high, shape, 0) && shape.sides.slice(6).every(({ plane }) => behind(plane, pushed(q, plane)));
  }
  return shape.facets.some(({ plane, borders }) =>
    behind(plane, pushed(q, plane)) && borders.every((border) => behind(outward(border), pushedBorder(q, border))));
}

function positionTest(world, q, hit, child, low, high) {
  if (hit.allsolid) return;
  if (child < 0) {
    for (const shape of shapesOf(world, q, world.leaves[-1 - child])) if (overlaps(q, shape)) return void stickIn(hit, shape);
    return;
  }
  const { plane, children } = world.nodes[child], axis = axisOf(plane);
  const extreme = (near, far) => (axis < 0 ? dot(AXES.map((k) => (plane[k] < 0 ? near[k] : far[k])), plane) : far[axis]);
  const back = extreme(high, low) < plane[3], most = extreme(low, high);
  if (!back || (axis < 0 ? most >= plane[3] : most > plane[3])) positionTest(world, q, hit, children[0], low, high);
  if (back) positionTest(world, q, hit, children[1], low, high);
}

export function trace(world, start, end, mins, maxs, mask) {
  const centre = AXES.map((k) => f(f(mins[k] + maxs[k]) * 0.5));
  const shifted = (v, sign) => AXES.map((k) => f(v[k] + sign * centre[k]));
  const q = { start: shifted(start, 1), end: shifted(end, 1), mins: shifted(mins, -1), maxs: shifted(maxs, -1), mask };
  q.low = AXES.map((k) => f(Math.min(q.start[k], q.end[k]) + q.mins[k]));
  q.high = AXES.map((k) => f(Math.max(q.start[k], q.end[k]) + q.maxs[k]));
  q.isPoint = q.mins.every((x) => x === 0);
  const hit = { allsolid: false, startsolid: false, fraction: 1, normal: [0, 0, 0], dist: 0, surfaceFlags: 0, contents: 0 };
  if (AXES.every((k) => start[k] === end[k])) positionTest(world, q, hit, 0, q.low.map((x) => f(x - 1)), q.high.map((x) => f(x + 1)));
  else traceThroughTree(world, q, hit, 0, 0, 1, q.start, q.end);
  hit.endpos = hit.fraction === 1 ? end : between(start, end, hit.fraction);
  hit.entity = hit.fraction === 1 ? 1023 : 1022;
  return hit;
}

export function contents(world, point) {
  let child = 0, found = 0;
  while (child >= 0) child = world.nodes[child].children[height(point, world.nodes[child].plane) < 0 ? 1 : 0];
  for (const number of world.leaves[-1 - child].brushes) {
    const brush = world.brushes[number];
    if (touches(point, point, brush, CLIP_EPSILON) && brush.sides.every(({ plane }) => !(dot(point, plane) > plane[3]))) found |= brush.contents;
  }
  return found;
}
