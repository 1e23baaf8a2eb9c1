// A camera that circles a target, with z up.

const plus = (a, b, times = 1) => a.map((each, axis) => each + b[axis] * times);
const dot = (a, b) => a.reduce((sum, each, axis) => sum + each * b[axis], 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const NARROW = 3.2, WIDE = 4 / 3; // the cotangent of half the angle from bottom to top; the second is the game's

// Right, up and ahead. A positive pitch looks down, as in the game.
function axesOf(heading, pitch) {
  const [x, y, level, down] = [Math.cos(heading), Math.sin(heading), Math.cos(pitch), Math.sin(pitch)];
  return [[y, -x, 0], [x * down, y * down, level], [x * level, y * level, -down]];
}

class Camera {
  constructor(canvas, moved) {
    this.canvas = canvas;
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      (event.shiftKey || event.buttons > 1 ? this.slide : this.turn).call(this, event.movementX, event.movementY);
      moved();
    };
    const zoom = (event) => {
      event.preventDefault();
      this.distance = clamp(this.distance * Math.exp(clamp(event.deltaY, -120, 120) / 600), 0.01, 1e6);
      moved();
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
  }

  turn(right, down) {
    this.heading -= right / 200;
    this.pitch = clamp(this.pitch + down / 200, -Math.PI / 2, Math.PI / 2);
  }

  slide(right, down) {
    const [across, up] = axesOf(this.heading, this.pitch), step = (2 * this.distance) / NARROW / this.canvas.clientHeight;
    this.target = plus(plus(this.target, across, -right * step), up, down * step);
  }

  zoom(cotangent) {
    return [(cotangent * this.canvas.clientHeight) / this.canvas.clientWidth, cotangent];
  }

  // Go just far enough back to see all of a box.
  frame(low, high) {
    const half = plus(high, low, -1).map((each) => each / 2), [right, up, ahead] = axesOf(this.heading, this.pitch);
    const [across, down] = this.zoom(NARROW);
    const corners = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => half.map((each, axis) => ((bits >> axis) & 1 ? each : -each)));
    const needs = (at) => Math.max(Math.abs(dot(at, right)) * across, Math.abs(dot(at, up)) * down) - dot(at, ahead);
    this.target = plus(low, half);
    this.distance = Math.max(...corners.map(needs));
  }

  outside() {
    const axes = axesOf(this.heading, this.pitch);
    return { axes, eye: plus(this.target, axes[2], -this.distance), zoom: this.zoom(NARROW), near: this.distance / 20 };
  }

  inside(place, [pitch, yaw, height]) {
    const axes = axesOf((yaw * Math.PI) / 180, (pitch * Math.PI) / 180);
    return { axes, eye: plus(place, [0, 0, height]), zoom: this.zoom(WIDE), near: 4 };
  }
}
