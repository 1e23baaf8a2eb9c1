// The controls, playback, and what is drawn in each frame. render/animation.py says what the data means.
// Names come from users' files, so they are only ever set as text.

const element = (id) => document.getElementById(id);
const css = (colour) => `rgb(${colour})`;
const OTHER_PLAYER_COLOUR = [90, 220, 255];
const DIFFERENCE_COLOUR = [255, 255, 0];
const MAX_SHADOW_STEP = 24; // a shadow breaks at a greater drop
const MIN_BOX_PIXELS = 12; // a smaller box gets a ring, so that it can be found
const AIM_LINE_LENGTH = 64;
const MAX_TICK_MSEC = 500; // playback does not leap after a longer wait, as in a hidden tab

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The inverse of `_serialise` in render/page.py.
async function deserialise(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).arrayBuffer();
  const json = new TextDecoder().decode(new Uint8Array(data, 8 + new DataView(data).getUint32(0, true)));
  return JSON.parse(json, (_, each) => (each?.array ? new window[`${each.array}Array`](data, each.at, each.length) : each));
}

// The fewest digits that give a binary32 back, so that one wrong bit shows.
function formatExactly(value) {
  const digits = [6, 7, 8, 9].find((count) => Math.fround(value.toPrecision(count)) === value);
  return Object.is(value, -0) ? "-0" : String(Number(value.toPrecision(digits)));
}

// Some values of an array, in the format for its type.
function formatReadout(array, values, exact) {
  if (array instanceof Uint8Array) return values[0] ? "yes" : "no";
  if (array instanceof Int32Array) return values.join(", ");
  if (array instanceof Float64Array) return values.map((each) => Number(each.toPrecision(5))).join(", ");
  return exact ? values.map(formatExactly).join("\n") : values.map((each) => each.toFixed(1)).join(", ");
}

function plainMesh(kind, vertices, colour, radii = []) {
  const colours = new Uint8Array(vertices.length / 3 * 4).map((_, at) => colour[at % 4]);
  return { kind, vertices: Float32Array.from(vertices), colours, radii: Float32Array.from(radii) };
}

// The lines along which a mesh of triangles crosses a height.
function sectionMesh({ vertices }, height, colour) {
  const ends = [];
  for (let at = 0; at < vertices.length; at += 3) {
    const next = at % 9 < 6 ? at + 3 : at - 6; // the next vertex of the same triangle
    const [here, there] = [vertices[at + 2], vertices[next + 2]];
    if (here > height === there > height) continue;
    const [a, b] = [at, next].map((first) => [...vertices.subarray(first, first + 3)]);
    ends.push(...lerp(a, b, (height - here) / (there - here)));
  }
  return plainMesh("lines", ends, colour);
}

// `tracks` are those of the chosen clip, and the first is the `subject`. `compared` has it and any that differs from it.
class Viewer {
  constructor(animation) {
    Object.assign(this, { animation, paths: [], shadows: [], playing: false, redrawPending: false });
    this.renderer = new Renderer(element("scene"));
    this.camera = new OrbitCamera(element("scene"), () => this.requestRedraw());
    this.fillSidebar();
    this.bindControls();
    this.selectClip(animation.initial_clip);
  }

  fillSidebar() {
    const { title, clips, layers, scale, colour_map, notices } = this.animation;
    document.title = title;
    element("title").textContent = title;
    const labels = clips.map((clip) => (clip.first_difference === null ? clip.name : `${clip.name} (differs)`));
    element("clip").append(...labels.map((label, at) => new Option(label, at)));
    element("clip").parentNode.hidden = clips.length < 2;
    element("notices").textContent = notices.map((each) => `${each[0].toUpperCase()}${each.slice(1)}.`).join("\n");
    element("colour-bar").style.background = `linear-gradient(to right, ${colour_map.map(css)})`;
    if (scale) {
      element("scale-label").textContent = scale.label;
      element("scale-maximum").textContent = Number(scale.maximum.toPrecision(3));
    }
    for (const [name, layer] of new Map(layers.map((each) => [each.name, each]))) {
      const checkbox = make("input", { type: "checkbox", checked: layer.visible });
      checkbox.style.accentColor = css(layer.colour);
      checkbox.onchange = () => {
        for (const each of layers) if (each.name === name) each.visible = checkbox.checked;
        this.requestRedraw();
      };
      element("layers").append(make("label", {}, checkbox, name));
    }
  }

  bindControls() {
    element("clip").onchange = (event) => this.selectClip(Number(event.target.value));
    element("camera").onchange = () => this.resetCamera();
    element("cut").oninput = () => this.requestRedraw();
    element("play").onclick = () => this.setPlaying(!this.playing);
    element("scrubber").oninput = (event) => this.seek(event.target.valueAsNumber);
    element("first-difference").onclick = () => {
      this.seek(this.clip.first_difference);
      element("camera").value = "follow";
      this.resetCamera();
    };
    const graph = element("graph");
    graph.onpointerdown = (event) => {
      if (event.buttons) this.seek(Math.round((event.offsetX / graph.clientWidth) * (this.frameCount - 1)));
    };
    graph.onpointermove = graph.onpointerdown;
    onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!(step || event.key === " ") || event.altKey || event.target.matches("#cut, [type=checkbox]")) return;
      event.preventDefault();
      document.activeElement.blur();
      if (step) this.seek(this.frame + step * (event.shiftKey ? 10 : 1));
      else this.setPlaying(!this.playing);
    };
    onresize = () => {
      this.drawSpeedGraph();
      this.requestRedraw();
    };
  }

  selectClip(number) {
    const { animation } = this;
    const clip = animation.clips[number];
    const { low, yaw, pitch, cut_height: cut } = clip.viewpoint;
    this.clip = clip;
    this.tracks = clip.tracks.map((each) => animation.tracks[each]);
    this.subject = this.tracks[0];
    this.compared = this.tracks.slice(0, clip.first_difference === null ? 1 : 2);
    this.frameCount = clip.times.length;
    element("clip").value = number;
    element("scrubber").max = this.frameCount - 1;
    element("playback").hidden = this.frameCount < 2;
    element("camera").parentNode.hidden = !this.subject;
    element("camera").options[2].hidden = !this.subject?.eyes;
    element("scale").hidden = !animation.scale || Boolean(this.subject?.colour);
    element("differences").hidden = !clip.notes.length;
    element("first-difference").hidden = clip.first_difference === null;
    element("notes").textContent = clip.notes.join("\n");
    Object.assign(element("cut"), { min: low[2], max: cut + Math.max(cut - low[2], animation.follow_size), value: cut });
    Object.assign(this.camera, { yaw, pitch });
    this.buildPaths();
    this.seek(clip.first_difference ?? clip.initial_frame);
    this.drawSpeedGraph();
    this.resetCamera();
  }

  resetCamera() {
    const { low, high } = this.clip.viewpoint;
    if (element("camera").value === "whole") this.camera.frameBox([...low], [...high]);
    else this.camera.distance = ORBIT_FOCAL_LENGTH * this.animation.follow_size * 0.6;
    this.requestRedraw();
  }

  seek(frame) {
    this.setPlaying(false);
    this.setFrame(clamp(frame, 0, this.frameCount - 1));
    this.time = this.clip.times[this.frame];
  }

  setPlaying(playing) {
    if (playing && this.frame === this.frameCount - 1) this.seek(0);
    this.playing = playing && this.frameCount > 1;
    this.lastTick = performance.now();
    element("play").textContent = this.playing ? "Pause" : "Play";
    this.requestRedraw();
  }

  tick() {
    const now = performance.now();
    this.time += (Math.min(now - this.lastTick, MAX_TICK_MSEC) / 1000) * this.animation.playback_rate * element("rate").value;
    this.lastTick = now;
    let frame = this.frame;
    while (this.clip.times[frame + 1] <= this.time) frame++;
    this.setFrame(frame);
    if (frame === this.frameCount - 1) this.setPlaying(false);
  }

  requestRedraw() {
    if (this.redrawPending) return;
    this.redrawPending = true;
    requestAnimationFrame(() => {
      if (this.playing) this.tick();
      this.draw();
      this.redrawPending = false;
      document.body.dataset.drawn = this.frame; // for the tests
      if (this.playing) this.requestRedraw();
    });
  }

  // One frame's row of a track's array.
  row(array, frame = this.frame) {
    const width = array.length / this.frameCount;
    return [...array.subarray(frame * width, (frame + 1) * width)];
  }

  setFrame(frame) {
    const { clip } = this;
    this.frame = frame;
    element("scrubber").value = frame;
    const clock = [clip.time_format.replace("{}", Number(clip.times[frame].toPrecision(7)))];
    if (clip.frame_numbers) clock.push(clip.frame_numbers[frame] < 0 ? "start" : `frame ${clip.frame_numbers[frame]}`);
    element("clock").textContent = clock.join("\n");
    element("caption").textContent = Object.entries(clip.captions).findLast(([at]) => at <= frame)?.[1] ?? "";
    element("readouts").replaceChildren(...this.readoutRows());
    const keys = Object.entries(this.subject?.keys ?? {});
    element("keys").replaceChildren(...keys.map(([name, held]) => make("kbd", { className: held[frame] ? "down" : "" }, name)));
    this.requestRedraw();
  }

  // A player's values are rounded, unless two players are compared.
  readoutRows() {
    const { compared, subject } = this;
    const rows = Object.keys(subject?.readouts ?? {}).map((name) => {
      const exact = (name !== "speed" && compared.length > 1) || !subject.eyes;
      const texts = compared.map(({ readouts }) => formatReadout(readouts[name], this.row(readouts[name]), exact));
      const row = make("tr", {}, make("th", {}, name), ...texts.map((text) => make("td", {}, text)));
      row.dataset.name = name;
      return row;
    });
    if (compared.length < 2) return rows;
    const headings = compared.map((each) => make("td", { style: `color: ${css(each.colour)}` }, each.name));
    return [make("tr", {}, make("th", {}), ...headings), ...rows];
  }

  colourOf(track, frame) {
    if (track.colour) return track.colour;
    const { colour_map, scale } = this.animation;
    const at = clamp(track.speeds[frame] / scale.maximum || 0, 0, 0.9999) * (colour_map.length - 1);
    const [below, above] = colour_map.slice(Math.floor(at));
    return lerp(below, above, at % 1).map(Math.round);
  }

  // The subject's speed is filled, and that of a second track is a line.
  drawSpeedGraph() {
    const { frameCount, clip } = this;
    const graph = element("graph");
    const context = graph.getContext("2d");
    graph.hidden = !(this.subject && this.animation.scale);
    if (graph.hidden) return;
    const [width, height] = [graph.clientWidth, graph.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    Object.assign(graph, { width, height });
    const top = this.subject.speeds.reduce((most, each) => (each > most && each < Infinity ? each : most), 1e-300);
    for (const track of this.compared) {
      for (let x = 0; x < width; x++) {
        const frame = Math.round((x / width) * (frameCount - 1));
        context.fillStyle = css(this.colourOf(track, frame));
        context.fillRect(x, (height - 2) * (1 - track.speeds[frame] / top), 1, track === this.subject ? height : 2);
      }
    }
    context.fillStyle = css(DIFFERENCE_COLOUR);
    if (clip.first_difference !== null) context.fillRect((clip.first_difference / (frameCount - 1)) * (width - 2), 0, 2, height);
  }

  // A segment for each frame, but for teleports and changes of height by more than `maxStep`.
  pathMesh(track, positions, maxStep = Infinity) {
    const vertices = new Float32Array(6 * this.frameCount);
    const colours = new Uint8Array(4 * this.frameCount);
    let count = 0;
    for (let frame = 1; frame < this.frameCount; frame++) {
      const ends = positions.subarray(3 * frame - 3, 3 * frame + 3);
      if (track.teleports[frame] || ends.some(Number.isNaN) || Math.abs(ends[5] - ends[2]) > maxStep) continue;
      vertices.set(ends, 6 * count);
      colours.set(this.colourOf(track, frame), 4 * count);
      count++;
    }
    return { kind: "lines", vertices: vertices.subarray(0, 6 * count), colours };
  }

  buildPaths() {
    for (const each of [...this.paths, ...this.shadows]) this.renderer.release(each);
    this.paths = this.compared.map((track) => this.pathMesh(track, track.positions));
    this.shadows = this.compared.filter((track) => track.shadow_heights).map((track) => {
      const onFloor = track.positions.map((each, at) => (at % 3 < 2 ? each : track.shadow_heights[(at - 2) / 3]));
      return this.pathMesh(track, onFloor, MAX_SHADOW_STEP);
    });
  }

  draw() {
    const { renderer, camera, animation, subject } = this;
    const position = subject ? this.row(subject.positions) : [NaN];
    const present = !position.some(Number.isNaN);
    const firstPerson = present && element("camera").value === "eyes";
    if (present && element("camera").value === "follow") camera.target = position;
    const view = firstPerson ? camera.firstPersonView(position, this.row(subject.eyes)) : camera.orbitView();
    renderer.beginFrame(animation.palette.background, view);

    const slider = element("cut");
    const isCut = !firstPerson && slider.valueAsNumber < slider.max - 1e-3;
    const cuts = isCut ? { cutHeight: slider.valueAsNumber } : {};
    if (present && !firstPerson && subject.boxes) cuts.hole = [...position, animation.follow_size / 4];
    this.drawLayers((each) => each.opacity === 1 && each.cuttable, cuts);
    if (isCut) this.drawSections(cuts.cutHeight);
    if (!firstPerson) this.drawLayers((each) => !each.cuttable, cuts, { depthTest: "occluded", opacity: 0.3 });
    this.drawPaths(firstPerson);
    this.drawLayers((each) => each.opacity === 1 && !each.cuttable, cuts);
    this.drawLayers((each) => each.opacity < 1, cuts);
    for (const track of this.tracks.slice(firstPerson ? 1 : 0)) this.drawMarker(track, firstPerson ? "visible" : "always");
    const { first_difference } = this.clip;
    if (first_difference !== null) this.drawRing(this.row(subject.positions, first_difference), DIFFERENCE_COLOUR, 14);
  }

  drawLayers(isWanted, cuts, options) {
    for (const layer of this.animation.layers.filter((each) => each.visible && isWanted(each))) {
      const range = layer.draw_ranges && this.row(layer.draw_ranges);
      const width = layer.radii ? 5 : 1.5;
      this.renderer.draw(layer, { range, width, opacity: layer.opacity, ...(layer.cuttable && cuts), ...options });
    }
  }

  // Each layer keeps its section until the height changes.
  drawSections(height) {
    for (const layer of this.animation.layers.filter((each) => each.visible && each.kind === "triangles" && each.opacity === 1)) {
      if (layer.sectionHeight !== height) {
        this.renderer.release(layer.section);
        layer.sectionHeight = height;
        layer.section = sectionMesh(layer, height, this.animation.palette.section);
      }
      this.renderer.draw(layer.section, { width: 1.5, depthWrite: false });
    }
  }

  // Shadows, occluded parts, black outlines, and then the paths. The first of two is the wider, so that both show.
  drawPaths(firstPerson) {
    const { renderer, paths } = this;
    const widths = paths.length > 1 ? [6, 2.5] : [3.5];
    for (const shadow of this.shadows) renderer.draw(shadow, { width: 2, brightness: 0.3, opacity: 0.3 });
    if (!firstPerson) for (const path of paths) renderer.draw(path, { depthTest: "occluded", width: 1.5, opacity: 0.7 });
    paths.forEach((path, order) => renderer.draw(path, { width: widths[order] + 1.5, brightness: 0, depthWrite: false }));
    paths.forEach((path, order) => renderer.draw(path, { width: widths[order], depthWrite: paths.length < 2 }));
  }

  // A track's box, with a line for where it aims; and a ring, if the box is missing or too small to find.
  drawMarker(track, depthTest) {
    const { renderer, animation } = this;
    const position = this.row(track.positions);
    if (position.some(Number.isNaN)) return;
    const isSubject = track === this.subject;
    const colour = track.colour ?? (isSubject ? animation.palette.player : OTHER_PLAYER_COLOUR);
    const box = track.boxes ? this.row(track.boxes) : [];
    if (isSubject && !(renderer.screenLength(position, box[3] - box[0]) > MIN_BOX_PIXELS)) this.drawRing(position, colour, 40);
    if (!track.boxes) return;
    if (track.eyes) {
      const { eye, axes } = this.camera.firstPersonView(position, this.row(track.eyes));
      const aim = plainMesh("lines", [...eye, ...addScaled(eye, axes[2], AIM_LINE_LENGTH)], colour);
      renderer.drawTemporary(aim, { depthTest, width: 4, brightness: 0 }, { depthTest, width: 2 });
    }
    const vertices = animation.unit_cube.vertices.map((side, at) => position[at % 3] + box[3 * side + (at % 3)]);
    const colours = animation.unit_cube.colours.map((each, at) => (at % 4 < 3 ? (each * colour[at % 4]) / 255 : each));
    renderer.drawTemporary({ kind: "triangles", vertices, colours }, { depthTest, opacity: track.colour ? 0.6 : 0.92 });
  }

  // A black ring, and a narrower one of the colour over it.
  drawRing(position, colour, width) {
    for (const [paint, outer, inner] of [[[0, 0, 0], width + 2, width - 6], [colour, width, width - 4]]) {
      const options = { depthTest: "always", width: outer, innerRadius: inner / outer };
      this.renderer.drawTemporary(plainMesh("spheres", position, paint, [0]), options);
    }
  }
}

try {
  new Viewer(await deserialise(element("data").textContent));
} catch (error) {
  Object.assign(element("error"), { hidden: false, textContent: `It cannot be shown: ${error.message}.` });
  throw error;
}
