// The controls and the clock. view/stage.py says what the data means. Names are only ever set as text.

const element = (id) => document.getElementById(id);
const css = (colour) => `rgb(${colour})`;
const OTHERS = [90, 220, 255], STEP = 24; // a shadow breaks at a greater drop

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function unpack(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).arrayBuffer();
  const header = new TextDecoder().decode(new Uint8Array(data, 8 + new DataView(data).getUint32(0, true)));
  return JSON.parse(header, (_, each) => (each?.array ? new window[`${each.array}Array`](data, each.at, each.length) : each));
}

function rowOf(array, frames, frame) {
  const width = array.length / frames;
  return [...array.subarray(frame * width, (frame + 1) * width)];
}

// The fewest digits that give a binary32 back, so that one wrong bit shows.
function exactly(value) {
  const digits = [6, 7, 8, 9].find((count) => Math.fround(value.toPrecision(count)) === value);
  return Object.is(value, -0) ? "-0" : String(Number(value.toPrecision(digits)));
}

function reading(array, values, exact) {
  if (array instanceof Uint8Array) return values[0] ? "yes" : "no";
  if (array instanceof Int32Array) return values.join(", ");
  if (array instanceof Float64Array) return values.map((each) => Number(each.toPrecision(5))).join(", ");
  return exact ? values.map(exactly).join("\n") : values.map((each) => each.toFixed(1)).join(", ");
}

function shapesOf(kind, corners, colour, radii = []) {
  const colours = new Uint8Array(corners.length / 3 * 4).map((_, at) => colour[at % 4]);
  return { kind, corners: Float32Array.from(corners), colours, radii: Float32Array.from(radii) };
}

// The lines along which faces cross a height.
function section({ corners }, height, colour) {
  const ends = [];
  for (let at = 0; at < corners.length; at += 3) {
    const next = at % 9 < 6 ? at + 3 : at - 6, [here, there] = [corners[at + 2], corners[next + 2]];
    if (here > height === there > height) continue;
    const [a, b] = [at, next].map((first) => [...corners.subarray(first, first + 3)]);
    ends.push(...plus(a, plus(b, a, -1), (height - here) / (there - here)));
  }
  return shapesOf("lines", ends, colour);
}

class Player {
  constructor(stage) {
    Object.assign(this, { stage, paths: [], shadows: [], playing: false, due: false });
    this.painter = new Painter(element("scene"));
    this.camera = new Camera(element("scene"), () => this.redraw());
    this.describe();
    this.listen();
    this.choose(stage.first);
  }

  describe() {
    const { title, takes, layers, scale, look, notices } = this.stage;
    document.title = element("title").textContent = title;
    element("take").append(...takes.map((take, at) => new Option(take.name + (take.parting === null ? "" : " (differs)"), at)));
    element("take").parentNode.hidden = takes.length < 2;
    element("notices").textContent = notices.map((each) => `${each[0].toUpperCase()}${each.slice(1)}.`).join("\n");
    element("ramp").style.background = `linear-gradient(to right, ${look.ramp.map(css)})`;
    [element("meaning").textContent, element("top").textContent] = scale ? [scale[0], Number(scale[1].toPrecision(3))] : [];
    for (const [name, layer] of new Map(layers.map((each) => [each.name, each]))) {
      const box = make("input", { type: "checkbox", checked: layer.shown });
      box.style.accentColor = css(layer.colour);
      box.onchange = () => {
        for (const each of layers) if (each.name === name) each.shown = box.checked;
        this.redraw();
      };
      element("layers").append(make("label", {}, box, name));
    }
  }

  listen() {
    element("take").onchange = (event) => this.choose(Number(event.target.value));
    element("camera").onchange = () => this.aim();
    element("cut").oninput = () => this.redraw();
    element("play").onclick = () => this.play(!this.playing);
    element("scrubber").oninput = (event) => this.seek(event.target.valueAsNumber);
    element("parting").onclick = () => {
      this.seek(this.take.parting);
      element("camera").value = "follow";
      this.aim();
    };
    const graph = element("graph");
    graph.onpointerdown = graph.onpointermove = (event) =>
      event.buttons && this.seek(Math.round((event.offsetX / graph.clientWidth) * (this.frames - 1)));
    onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!(step || event.key === " ") || event.altKey || event.target.matches("#cut, [type=checkbox]")) return;
      event.preventDefault();
      document.activeElement.blur();
      if (step) this.seek(this.frame + step * (event.shiftKey ? 10 : 1));
      else this.play(!this.playing);
    };
    onresize = () => {
      this.drawGraph();
      this.redraw();
    };
  }

  choose(number) {
    const { stage } = this, take = (this.take = stage.takes[number]);
    this.tracks = take.tracks.map((each) => stage.tracks[each]);
    this.compared = this.tracks.slice(0, take.parting === null ? 1 : 2);
    this.frames = take.times.length;
    const [lead] = this.tracks, [low, high, heading, cut, pitch] = take.sight;
    element("take").value = number;
    element("scrubber").max = this.frames - 1;
    element("transport").hidden = this.frames < 2;
    element("camera").parentNode.hidden = !lead;
    element("camera").options[2].hidden = !lead?.sights;
    element("scale").hidden = !stage.scale || Boolean(lead?.colour);
    element("dispute").hidden = !take.notes.length;
    element("parting").hidden = take.parting === null;
    element("notes").textContent = take.notes.join("\n");
    Object.assign(element("cut"), { min: low[2], max: cut + Math.max(cut - low[2], stage.reach), value: cut });
    Object.assign(this.camera, { heading, pitch });
    this.trace();
    this.seek(take.parting ?? take.opening);
    this.drawGraph();
    this.aim();
  }

  aim() {
    const { reach } = this.stage, [low, high] = this.take.sight;
    if (element("camera").value === "whole") this.camera.frame([...low], [...high]);
    else this.camera.distance = NARROW * reach * 0.6;
    this.redraw();
  }

  seek(frame) {
    this.play(false);
    this.show(clamp(frame, 0, this.frames - 1));
    this.time = this.take.times[this.frame];
  }

  play(playing) {
    if (playing && this.frame === this.frames - 1) this.seek(0);
    this.playing = playing && this.frames > 1;
    this.then = performance.now();
    element("play").textContent = this.playing ? "Pause" : "Play";
    this.redraw();
  }

  advance() {
    const now = performance.now();
    this.time += (Math.min(now - this.then, 500) / 1000) * this.stage.pace * element("rate").value;
    this.then = now;
    let frame = this.frame;
    while (this.take.times[frame + 1] <= this.time) frame++;
    this.show(frame);
    if (frame === this.frames - 1) this.play(false);
  }

  redraw() {
    if (this.due) return;
    this.due = true;
    requestAnimationFrame(() => {
      if (this.playing) this.advance();
      this.draw();
      this.due = false;
      document.body.dataset.drawn = this.frame;
      if (this.playing) this.redraw();
    });
  }

  now(array) {
    return rowOf(array, this.frames, this.frame);
  }

  show(frame) {
    const { take, compared } = this, number = take.numbers?.[frame];
    element("scrubber").value = this.frame = frame;
    const label = number === undefined ? "" : number < 0 ? "\nstart" : `\nframe ${number}`;
    element("clock").textContent = take.clock.replace("{}", Number(take.times[frame].toPrecision(7))) + label;
    element("caption").textContent = Object.entries(take.captions).findLast(([at]) => at <= frame)?.[1] ?? "";
    const heads = compared.map((each) => make("td", { style: `color: ${css(each.colour)}` }, each.name));
    const rows = Object.keys(compared[0]?.readings ?? {}).map((name) => {
      const exact = (name !== "speed" && compared.length > 1) || !compared[0].sights;
      const cells = compared.map(({ readings }) => make("td", {}, reading(readings[name], this.now(readings[name]), exact)));
      const row = make("tr", {}, make("th", {}, name), ...cells);
      row.dataset.name = name;
      return row;
    });
    element("readings").replaceChildren(...(compared.length > 1 ? [make("tr", {}, make("th", {}), ...heads)] : []), ...rows);
    const keys = Object.entries(compared[0]?.keys ?? {});
    element("keys").replaceChildren(...keys.map(([word, down]) => make("kbd", { className: down[frame] ? "down" : "" }, word)));
    this.redraw();
  }

  colourOf(track, frame) {
    if (track.colour) return track.colour;
    const { ramp } = this.stage.look, at = clamp(track.speeds[frame] / this.stage.scale[1] || 0, 0, 0.9999) * (ramp.length - 1);
    const [below, above] = ramp.slice(Math.floor(at));
    return plus(below, plus(above, below, -1), at % 1).map(Math.round);
  }

  drawGraph() {
    const graph = element("graph"), pen = graph.getContext("2d"), { frames, take } = this;
    graph.hidden = !(this.tracks.length && this.stage.scale);
    if (graph.hidden) return;
    const [width, height] = [graph.clientWidth, graph.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    Object.assign(graph, { width, height });
    const top = this.tracks[0].speeds.reduce((most, each) => (each > most && each < Infinity ? each : most), 1e-300);
    this.compared.forEach((track, order) => {
      for (let x = 0; x < width; x++) {
        const frame = Math.round((x / width) * (frames - 1));
        pen.fillStyle = css(this.colourOf(track, frame));
        pen.fillRect(x, (height - 2) * (1 - track.speeds[frame] / top), 1, order ? 2 : height);
      }
    });
    pen.fillStyle = "yellow";
    if (take.parting !== null) pen.fillRect((take.parting / (frames - 1)) * (width - 2), 0, 2, height);
  }

  linesOf(track, places, isBroken) {
    const corners = new Float32Array(6 * this.frames), colours = new Uint8Array(4 * this.frames);
    let count = 0;
    for (let frame = 1; frame < this.frames; frame++) {
      const ends = places.subarray(3 * frame - 3, 3 * frame + 3);
      if (track.jumps[frame] || ends.some(Number.isNaN) || isBroken(ends)) continue;
      corners.set(ends, 6 * count);
      colours.set(this.colourOf(track, frame), 4 * count++);
    }
    return { kind: "lines", corners: corners.subarray(0, 6 * count), colours };
  }

  trace() {
    for (const each of [...this.paths, ...this.shadows]) this.painter.forget(each);
    this.paths = this.compared.map((track) => this.linesOf(track, track.places, () => false));
    this.shadows = this.compared.filter((track) => track.floors).map((track) => {
      const below = track.places.map((each, at) => (at % 3 < 2 ? each : track.floors[(at - 2) / 3]));
      return this.linesOf(track, below, (ends) => Math.abs(ends[5] - ends[2]) > STEP);
    });
  }

  draw() {
    const { painter, camera, stage, frame } = this, [lead] = this.tracks, mode = element("camera").value;
    const place = lead ? this.now(lead.places) : [NaN], there = !place.some(Number.isNaN), inside = there && mode === "eyes";
    if (there && mode === "follow") camera.target = place;
    painter.begin(stage.look.background, inside ? camera.inside(place, this.now(lead.sights)) : camera.outside());
    const slider = element("cut"), uncut = inside || slider.valueAsNumber >= slider.max - 1e-3;
    const cuts = { cut: uncut ? 1e30 : slider.valueAsNumber, hole: there && !inside && lead.boxes ? [...place, stage.reach / 4] : [0, 0, 0, 0] };
    const drawLayers = (wanted, more) => {
      for (const layer of stage.layers.filter((each) => each.shown && wanted(each))) {
        const range = layer.ranges && [...layer.ranges.subarray(2 * frame, 2 * frame + 2)];
        painter.draw(layer, { range, opacity: layer.opacity, width: layer.radii ? 5 : 1.5, ...(layer.scenery && cuts), ...more });
      }
    };
    drawLayers((each) => each.opacity === 1 && each.scenery);
    if (!uncut) this.drawSections(cuts.cut);
    if (!inside) drawLayers((each) => !each.scenery, { where: "behind", opacity: 0.3 });
    this.drawPaths(inside);
    drawLayers((each) => each.opacity === 1 && !each.scenery);
    drawLayers((each) => each.opacity < 1);
    for (const track of this.tracks.slice(Number(inside))) this.drawMarker(track, inside ? "before" : "anywhere");
    if (this.take.parting !== null) this.drawRing(rowOf(lead.places, this.frames, this.take.parting), [255, 255, 0], 14);
  }

  drawSections(height) {
    for (const layer of this.stage.layers.filter((each) => each.shown && each.kind === "faces" && each.opacity === 1)) {
      if (layer.height !== height) {
        this.painter.forget(layer.section);
        Object.assign(layer, { height, section: section(layer, height, this.stage.look.section) });
      }
      this.painter.draw(layer.section, { width: 1.5, hides: false });
    }
  }

  // The first of two paths is the wider, so that both show where they are the same.
  drawPaths(inside) {
    const widths = this.compared.length > 1 ? [6, 2.5] : [3.5], { paths } = this;
    for (const shadow of this.shadows) this.painter.draw(shadow, { width: 2, brightness: 0.3, opacity: 0.3 });
    for (const path of inside ? [] : paths) this.painter.draw(path, { where: "behind", width: 1.5, opacity: 0.7 });
    paths.forEach((path, order) => this.painter.draw(path, { width: widths[order] + 1.5, brightness: 0, hides: false }));
    paths.forEach((path, order) => this.painter.draw(path, { width: widths[order], hides: paths.length < 2 }));
  }

  // Its box, with a line for where it looks; and a ring, if that is too small to find.
  drawMarker(track, where) {
    const { painter, stage } = this, place = this.now(track.places), isLead = track === this.tracks[0];
    if (place.some(Number.isNaN)) return;
    const colour = track.colour ?? (isLead ? stage.look.player : OTHERS), box = track.boxes ? this.now(track.boxes) : [];
    if (isLead && !(painter.pixels(place, box[3] - box[0]) > 12)) this.drawRing(place, colour, 40);
    if (!track.boxes) return;
    if (track.sights) {
      const { eye, axes } = this.camera.inside(place, this.now(track.sights));
      const gaze = shapesOf("lines", [...eye, ...plus(eye, axes[2], 64)], colour);
      painter.draw(gaze, { where, width: 4, brightness: 0 });
      painter.draw(gaze, { where, width: 2 });
      painter.forget(gaze);
    }
    const corners = stage.cube.corners.map((far, at) => place[at % 3] + box[3 * far + (at % 3)]);
    const colours = stage.cube.colours.map((each, at) => (at % 4 < 3 ? (each * colour[at % 4]) / 255 : each));
    const body = { kind: "faces", corners, colours };
    painter.draw(body, { where, opacity: track.colour ? 0.6 : 0.92 });
    painter.forget(body);
  }

  drawRing(place, colour, width) {
    for (const [paint, outer, inner] of [[[0, 0, 0], width + 2, width - 6], [colour, width, width - 4]]) {
      const ring = shapesOf("balls", place, paint, [0]);
      this.painter.draw(ring, { where: "anywhere", width: outer, hollow: inner / outer });
      this.painter.forget(ring);
    }
  }
}

try {
  new Player(await unpack(element("data").textContent));
} catch (error) {
  Object.assign(element("trouble"), { hidden: false, textContent: `It cannot be shown: ${error.message}.` });
  throw error;
}
