// An orbit camera with z up, and the vector arithmetic that the page's scripts share.

const addScaled = (a, b, factor = 1) => a.map((each, axis) => each + b[axis] * factor);
const subtract = (a, b) => addScaled(a, b, -1);
const lerp = (a, b, fraction) => addScaled(a, subtract(b, a), fraction);
const dot = (a, b) => a.reduce((sum, each, axis) => sum + each * b[axis], 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// A focal length is the cotangent of half the vertical field of view.
const ORBIT_FOCAL_LENGTH = 3.2;
const FIRST_PERSON_FOCAL_LENGTH = 4 / 3; // the game's
const PIXELS_PER_RADIAN = 200; // of dragging

// Right, up and forward. A positive pitch looks down, as in the game.
function viewAxes(yaw, pitch) {
  const [x, y] = [Math.cos(yaw), Math.sin(yaw)];
  const [level, down] = [Math.cos(pitch), Math.sin(pitch)];
  return [[y, -x, 0], [x * down, y * down, level], [x * level, y * level, -down]];
}

// It looks at `target` from `distance` away, along `yaw` and `pitch` in radians.
class OrbitCamera {
  constructor(canvas, onMove) {
    this.canvas = canvas;
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      if (event.shiftKey || event.buttons > 1) this.pan(event.movementX, event.movementY);
      else this.orbit(event.movementX, event.movementY);
      onMove();
    };
    const dolly = (event) => {
      event.preventDefault();
      this.distance = clamp(this.distance * Math.exp(clamp(event.deltaY, -120, 120) / 600), 0.01, 1e6);
      onMove();
    };
    canvas.addEventListener("wheel", dolly, { passive: false });
  }

  orbit(dx, dy) {
    this.yaw -= dx / PIXELS_PER_RADIAN;
    this.pitch = clamp(this.pitch + dy / PIXELS_PER_RADIAN, -Math.PI / 2, Math.PI / 2);
  }

  pan(dx, dy) {
    const [right, up] = viewAxes(this.yaw, this.pitch);
    const unitsPerPixel = (2 * this.distance) / ORBIT_FOCAL_LENGTH / this.canvas.clientHeight;
    this.target = addScaled(addScaled(this.target, right, -dx * unitsPerPixel), up, dy * unitsPerPixel);
  }

  // The horizontal and the vertical one, for the canvas's aspect ratio.
  focalLengths(vertical) {
    return [(vertical * this.canvas.clientHeight) / this.canvas.clientWidth, vertical];
  }

  // Go just far enough back to see all of a box.
  frameBox(low, high) {
    const half = subtract(high, low).map((each) => each / 2);
    const [right, up, forward] = viewAxes(this.yaw, this.pitch);
    const [focalX, focalY] = this.focalLengths(ORBIT_FOCAL_LENGTH);
    const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => half.map((each, axis) => ((bits >> axis) & 1 ? each : -each)));
    const distanceFor = (at) => Math.max(Math.abs(dot(at, right)) * focalX, Math.abs(dot(at, up)) * focalY) - dot(at, forward);
    this.target = addScaled(low, half);
    this.distance = Math.max(...corners.map(distanceFor));
  }

  // A view is what the renderer needs of a camera. `near` is the distance of the near clipping plane.
  orbitView() {
    const axes = viewAxes(this.yaw, this.pitch);
    const eye = addScaled(this.target, axes[2], -this.distance);
    return { axes, eye, focal: this.focalLengths(ORBIT_FOCAL_LENGTH), near: this.distance / 20 };
  }

  firstPersonView(position, [pitch, yaw, eyeHeight]) {
    const axes = viewAxes((yaw * Math.PI) / 180, (pitch * Math.PI) / 180);
    return { axes, eye: addScaled(position, [0, 0, eyeHeight]), focal: this.focalLengths(FIRST_PERSON_FOCAL_LENGTH), near: 4 };
  }
}
