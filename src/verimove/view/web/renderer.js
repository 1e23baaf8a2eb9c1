// Draws triangles, lines and spheres with WebGL 2.

const SHADER_PRELUDE = `#version 300 es
precision highp float;
uniform mat3 axes; // right, up and forward
uniform vec3 eye;
uniform vec2 focal, pixelSize;
uniform float near, opacity;
vec3 toView(vec3 point) { return (point - eye) * axes; }
vec4 toClip(vec3 at) { return vec4(at.xy * focal, at.z - 2. * near, at.z); } // with no far plane
`;
// A line or a sphere is a quad of two triangles, with its data at all six vertices, since instancing is slow without
// a graphics card. This is the vertex's corner of the quad, from -1 to 1: the two numbers have a bit for each vertex.
const QUAD_CORNER = "vec2(ivec2(50, 44) >> gl_VertexID % 6 & 1) * 2. - 1.";
const QUAD_VERTICES = 6;
const VERTEX_COUNTS = { spheres: 1, lines: 2, triangles: 3 };

// For each kind of primitive, its vertex shader and its fragment shader. A `width` is in pixels.
const SHADERS = {
  // Flagged edges are darkened. All above `cutHeight` is discarded, and so is a cylinder of radius `hole.w` from the
  // point `hole.xyz` toward the eye.
  triangles: [
    `in vec3 vertex; in vec4 colour;
    out vec3 point, barycentric; flat out vec4 paint;
    void main() {
      point = vertex;
      paint = colour;
      barycentric = vec3(equal(ivec3(gl_VertexID % 3), ivec3(0, 1, 2)));
      gl_Position = toClip(toView(vertex));
    }`,
    `uniform float cutHeight; uniform vec4 hole;
    in vec3 point, barycentric; flat in vec4 paint; out vec4 result;
    void main() {
      vec3 unflagged = vec3(equal(int(paint.a) & ivec3(1, 2, 4), ivec3(0)));
      vec3 toEdges = barycentric / max(fwidth(barycentric), 1e-9) + 9. * unflagged; // in pixels
      vec3 toEye = normalize(eye - hole.xyz);
      vec3 offset = point - hole.xyz;
      bool inHole = offset.z > 0. && dot(offset, toEye) > 0. && length(cross(offset, toEye)) < hole.w;
      if (point.z > cutHeight || inHole) discard;
      result = vec4(paint.rgb / 255. * mix(.76, 1., min(min(toEdges.x, toEdges.y), min(toEdges.z, 1.))), opacity);
    }`,
  ],
  // A segment is clipped to the near plane, and then widened on the screen.
  lines: [
    `uniform float width;
    in vec3 vertex, otherEnd; in vec4 colour; flat out vec3 paint;
    void main() {
      vec3 a = toView(vertex), b = toView(otherEnd);
      vec2 corner = ${QUAD_CORNER};
      paint = colour.rgb / 255.;
      gl_Position = vec4(0, 0, 2, 1); // out of view
      if (!(max(a.z, b.z) > near)) return;
      if (a.z < near) a = mix(a, b, (near - a.z) / (b.z - a.z));
      if (b.z < near) b = mix(b, a, (near - b.z) / (a.z - b.z));
      vec2 along = normalize((b.xy / b.z - a.xy / a.z) * focal / pixelSize + vec2(1e-6, 0));
      gl_Position = toClip(corner.x < 0. ? a : b);
      gl_Position.xy += (along * corner.x * .6 + vec2(-along.y, along.x) * corner.y) * width / 2. * pixelSize * gl_Position.w;
    }`,
    `uniform float brightness;
    flat in vec3 paint; out vec4 result;
    void main() { result = vec4(paint * brightness, opacity); }`,
  ],
  // A sphere is an impostor: a disc with a sphere's shading and depth, at least `width` across. With an `innerRadius`,
  // which is a share of the whole, it is a flat ring.
  spheres: [
    `uniform float width;
    in vec3 vertex; in float radius; in vec4 colour;
    out vec2 corner; flat out vec3 paint; flat out float centreDepth, trueRadius;
    void main() {
      vec3 at = toView(vertex);
      corner = ${QUAD_CORNER};
      paint = colour.rgb / 255.;
      centreDepth = at.z;
      trueRadius = radius;
      at.xy += corner * max(radius, width / 2. * at.z * pixelSize.y / focal.y);
      gl_Position = toClip(at);
    }`,
    `uniform float innerRadius;
    in vec2 corner; flat in vec3 paint; flat in float centreDepth, trueRadius; out vec4 result;
    void main() {
      float r = length(corner);
      if (r > 1. || r < innerRadius) discard;
      vec3 normal = vec3(corner, sqrt(max(1. - r * r, 0.)));
      float light = innerRadius > 0. ? 1. : .5 + .55 * max(dot(normal, vec3(-.35, .5, .79)), 0.);
      result = vec4(paint * light, opacity);
      gl_FragDepth = 1. - near / max(centreDepth - trueRadius * normal.z, near);
    }`,
  ],
};
const DEFAULT_UNIFORMS = { opacity: 1, brightness: 1, innerRadius: 0, width: 5, cutHeight: 1e30, hole: [0, 0, 0, 0] };

// The first `size` numbers of each `stride`, so many times over.
function repeatEach(array, size, times, stride = size) {
  const result = new array.constructor(Math.ceil(array.length / stride) * size * times);
  for (let from = 0, to = 0; to < result.length; from += stride) {
    for (let at = 0; at < size * times; at++) result[to++] = array[from + (at % size)];
  }
  return result;
}

// A mesh has a `kind`, `vertices`, a colour of four bytes for each primitive in `colours`, and for spheres `radii`.
class Renderer {
  constructor(canvas) {
    const gl = canvas.getContext("webgl2", { alpha: false });
    if (!gl) throw new Error("this browser has no WebGL 2; --out view.png needs none");
    this.gl = gl;
    this.programs = Object.fromEntries(Object.entries(SHADERS).map(([kind, pair]) => [kind, this.link(pair)]));
    this.buffers = new WeakMap(); // by mesh
    for (const each of [gl.DEPTH_TEST, gl.CULL_FACE]) gl.enable(each);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
  }

  link(sources) {
    const { gl } = this;
    const program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((type, index) => {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, SHADER_PRELUDE + sources[index]);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    return { program, vertexArray: gl.createVertexArray() };
  }

  beginFrame(background, view) {
    const { gl } = this;
    const { canvas } = gl;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.view = { ...view, pixelSize: [2 / canvas.clientWidth, 2 / canvas.clientHeight] };
    gl.viewport(0, 0, width, height);
    gl.clearColor(...background.map((each) => each / 255), 1);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  }

  // `range` is the first primitive and the one after the last. `depthTest` says where the mesh is drawn: where it is
  // "visible", where it is "occluded", or "always".
  draw(mesh, { range, depthTest = "visible", depthWrite = true, ...uniforms } = {}) {
    const { gl } = this;
    const { program, vertexArray } = this.programs[mesh.kind];
    const [first, end] = range ?? [0, mesh.vertices.length / 3 / VERTEX_COUNTS[mesh.kind]];
    if (end <= first) return;
    gl.useProgram(program);
    gl.bindVertexArray(vertexArray);
    this.setUniforms(program, { ...DEFAULT_UNIFORMS, ...this.view, ...uniforms });
    const opaque = (uniforms.opacity ?? 1) === 1;
    gl[opaque ? "disable" : "enable"](gl.BLEND);
    gl.depthFunc({ visible: gl.LEQUAL, occluded: gl.GREATER, always: gl.ALWAYS }[depthTest]);
    gl.depthMask(opaque && depthTest === "visible" && depthWrite);
    if (!this.buffers.has(mesh)) this.buffers.set(mesh, this.upload(mesh));
    for (const { name, buffer, size, type } of this.buffers.get(mesh)) {
      const location = gl.getAttribLocation(program, name);
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, false, 0, 0);
    }
    const verticesEach = mesh.kind === "triangles" ? 3 : QUAD_VERTICES;
    gl.drawArrays(gl.TRIANGLES, verticesEach * first, verticesEach * (end - first));
  }

  // Draw a mesh that is made anew for each frame, once with each set of options.
  drawTemporary(mesh, ...passes) {
    for (const options of passes) this.draw(mesh, options);
    this.release(mesh);
  }

  setUniforms(program, uniforms) {
    for (const [name, value] of Object.entries(uniforms)) {
      const location = this.gl.getUniformLocation(program, name);
      const values = [value].flat(2);
      if (name === "axes") this.gl.uniformMatrix3fv(location, false, values);
      else this.gl[`uniform${values.length}fv`](location, values);
    }
  }

  upload({ kind, vertices, colours, radii }) {
    const { gl } = this;
    const perQuad = (array, size, stride) => repeatEach(array, size, QUAD_VERTICES, stride);
    const attributes = {
      triangles: () => ({ vertex: vertices, colour: repeatEach(colours, 4, 3) }),
      lines: () => ({ vertex: perQuad(vertices, 3, 6), otherEnd: perQuad(vertices.subarray(3), 3, 6), colour: perQuad(colours, 4) }),
      spheres: () => ({ vertex: perQuad(vertices, 3), radius: perQuad(radii, 1), colour: perQuad(colours, 4) }),
    }[kind]();
    return Object.entries(attributes).map(([name, array]) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, array, gl.STATIC_DRAW);
      return { name, buffer, size: { radius: 1, colour: 4 }[name] ?? 3, type: name === "colour" ? gl.UNSIGNED_BYTE : gl.FLOAT };
    });
  }

  // How many pixels a length at some position takes on the screen.
  screenLength(position, length) {
    const { axes, eye, focal, pixelSize } = this.view;
    return (length * focal[1]) / pixelSize[1] / dot(subtract(position, eye), axes[2]);
  }

  release(mesh) {
    for (const { buffer } of this.buffers.get(mesh) ?? []) this.gl.deleteBuffer(buffer);
    this.buffers.delete(mesh);
  }
}
