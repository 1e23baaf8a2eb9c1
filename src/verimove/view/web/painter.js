// Draws faces, lines and balls with WebGL 2.

const COMMON = `#version 300 es
precision highp float;
uniform mat3 axes; // right, up and ahead
uniform vec3 eye;
uniform vec2 zoom, pixel;
uniform float near, opacity;
vec3 seen(vec3 point) { return (point - eye) * axes; }
vec4 projected(vec3 at) { return vec4(at.xy * zoom, at.z - 2. * near, at.z); }
`;
// A line or a ball is two triangles, with its data at all six corners: without a graphics card, instances are slow.
const QUAD = "vec2(ivec2(50, 44) >> gl_VertexID % 6 & 1) * 2. - 1.";

const SHADERS = {
  faces: [
    `in vec3 corner; in vec4 colour;
    out vec3 point, shares; flat out vec4 paint;
    void main() {
      point = corner, paint = colour;
      shares = vec3(equal(ivec3(gl_VertexID % 3), ivec3(0, 1, 2)));
      gl_Position = projected(seen(corner));
    }`,
    `uniform float cut; uniform vec4 hole;
    in vec3 point, shares; flat in vec4 paint; out vec4 result;
    void main() {
      vec3 gaps = shares / max(fwidth(shares), 1e-9) + 9. * vec3(equal(int(paint.a) & ivec3(1, 2, 4), ivec3(0)));
      vec3 sight = normalize(eye - hole.xyz), arm = point - hole.xyz;
      bool inTheWay = arm.z > 0. && dot(arm, sight) > 0. && length(cross(arm, sight)) < hole.w;
      if (point.z > cut || inTheWay) discard;
      result = vec4(paint.rgb / 255. * mix(.76, 1., min(min(gaps.x, gaps.y), min(gaps.z, 1.))), opacity);
    }`,
  ],
  lines: [
    `uniform float width;
    in vec3 corner, other; in vec4 colour; flat out vec3 paint;
    void main() {
      vec3 a = seen(corner), b = seen(other);
      vec2 side = ${QUAD};
      paint = colour.rgb / 255.;
      gl_Position = vec4(0, 0, 2, 1);
      if (!(max(a.z, b.z) > near)) return;
      if (a.z < near) a = mix(a, b, (near - a.z) / (b.z - a.z));
      if (b.z < near) b = mix(b, a, (near - b.z) / (a.z - b.z));
      vec2 along = normalize((b.xy / b.z - a.xy / a.z) * zoom / pixel + vec2(1e-6, 0));
      gl_Position = projected(side.x < 0. ? a : b);
      gl_Position.xy += (along * side.x * .6 + vec2(-along.y, along.x) * side.y) * width / 2. * pixel * gl_Position.w;
    }`,
    `uniform float brightness;
    flat in vec3 paint; out vec4 result;
    void main() { result = vec4(paint * brightness, opacity); }`,
  ],
  balls: [
    `uniform float width;
    in vec3 corner; in float radius; in vec4 colour;
    out vec2 side; flat out vec3 paint; flat out vec2 depths;
    void main() {
      vec3 at = seen(corner);
      side = ${QUAD}, paint = colour.rgb / 255., depths = vec2(at.z, radius);
      at.xy += side * max(radius, width / 2. * at.z * pixel.y / zoom.y);
      gl_Position = projected(at);
    }`,
    `uniform float hollow;
    in vec2 side; flat in vec3 paint; flat in vec2 depths; out vec4 result;
    void main() {
      float far = length(side), bulge = sqrt(max(1. - far * far, 0.));
      if (far > 1. || far < hollow) discard;
      float light = hollow > 0. ? 1. : .5 + .55 * max(dot(vec3(side, bulge), vec3(-.35, .5, .79)), 0.);
      result = vec4(paint * light, opacity);
      gl_FragDepth = 1. - near / max(depths.x - depths.y * bulge, near);
    }`,
  ],
};
const UNIFORMS = { opacity: 1, brightness: 1, hollow: 0, width: 5, cut: 1e30, hole: [0, 0, 0, 0] };

// The first `size` numbers of each `step`, so many times over.
function repeated(array, size, times, step = size) {
  const result = new array.constructor(Math.ceil(array.length / step) * size * times);
  for (let from = 0, to = 0; to < result.length; from += step) {
    for (let at = 0; at < size * times; at++) result[to++] = array[from + (at % size)];
  }
  return result;
}

class Painter {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { alpha: false }));
    if (!gl) throw new Error("this browser has no WebGL 2; --out view.png needs none");
    this.programs = Object.fromEntries(Object.entries(SHADERS).map(([kind, pair]) => [kind, this.link(pair)]));
    this.buffers = new WeakMap();
    for (const each of [gl.DEPTH_TEST, gl.CULL_FACE]) gl.enable(each);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
  }

  link(sources) {
    const { gl } = this, program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((type, index) => {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, COMMON + sources[index]);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    return { program, attributes: gl.createVertexArray() };
  }

  begin(background, view) {
    const { gl } = this, { canvas } = gl;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.view = { ...view, pixel: [2 / canvas.clientWidth, 2 / canvas.clientHeight] };
    gl.viewport(0, 0, width, height);
    gl.clearColor(...background.map((each) => each / 255), 1);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  }

  // Shapes have `kind`, `corners`, `colours` and, for balls, `radii`. `where` is "before", "behind" or "anywhere".
  draw(shapes, { range, where = "before", hides = true, ...uniforms } = {}) {
    const { gl } = this, { program, attributes } = this.programs[shapes.kind];
    const corners = { balls: 1, lines: 2, faces: 3 }[shapes.kind];
    const [first, end] = range ?? [0, shapes.corners.length / 3 / corners];
    if (end <= first) return;
    gl.useProgram(program);
    gl.bindVertexArray(attributes);
    this.set(program, { ...UNIFORMS, ...this.view, ...uniforms });
    const opaque = (uniforms.opacity ?? 1) === 1;
    gl[opaque ? "disable" : "enable"](gl.BLEND);
    gl.depthFunc({ before: gl.LEQUAL, behind: gl.GREATER, anywhere: gl.ALWAYS }[where]);
    gl.depthMask(opaque && where === "before" && hides);
    if (!this.buffers.has(shapes)) this.buffers.set(shapes, this.upload(shapes));
    for (const { name, buffer, size, type } of this.buffers.get(shapes)) {
      const place = gl.getAttribLocation(program, name);
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(place);
      gl.vertexAttribPointer(place, size, type, false, 0, 0);
    }
    const each = shapes.kind === "faces" ? 3 : 6;
    gl.drawArrays(gl.TRIANGLES, each * first, each * (end - first));
  }

  set(program, uniforms) {
    for (const [name, value] of Object.entries(uniforms)) {
      const place = this.gl.getUniformLocation(program, name), values = [value].flat(2);
      if (name === "axes") this.gl.uniformMatrix3fv(place, false, values);
      else this.gl[`uniform${values.length}fv`](place, values);
    }
  }

  upload({ kind, corners, colours, radii }) {
    const { gl } = this;
    const arrays = {
      faces: () => ({ corner: corners, colour: repeated(colours, 4, 3) }),
      lines: () => ({ corner: repeated(corners, 3, 6, 6), other: repeated(corners.subarray(3), 3, 6, 6), colour: repeated(colours, 4, 6) }),
      balls: () => ({ corner: repeated(corners, 3, 6), radius: repeated(radii, 1, 6), colour: repeated(colours, 4, 6) }),
    }[kind]();
    return Object.entries(arrays).map(([name, array]) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, array, gl.STATIC_DRAW);
      return { name, buffer, size: { radius: 1, colour: 4 }[name] ?? 3, type: name === "colour" ? gl.UNSIGNED_BYTE : gl.FLOAT };
    });
  }

  // How long on the screen a length at some place is.
  pixels(place, length) {
    const { axes, eye, zoom, pixel } = this.view;
    return (length * zoom[1]) / pixel[1] / dot(plus(place, eye, -1), axes[2]);
  }

  forget(shapes) {
    for (const { buffer } of this.buffers.get(shapes) ?? []) this.gl.deleteBuffer(buffer);
    this.buffers.delete(shapes);
  }
}
