// Perspective on a canvas. A point is [x, y, z] in metres from the ground under our car: right, up and ahead.

const NEAREST_M = 0.4;

export class Camera {
  /** The `eye` looks ahead, `pitch` radians down. `focal` and `centre` are in the units of the drawing over it. */
  constructor(canvas, drawing, lens, onResize) {
    Object.assign(this, { canvas, box: drawing.viewBox.baseVal, pen: canvas.getContext("2d"), ...lens });
    [this.sin, this.cos] = [Math.sin(lens.pitch), Math.cos(lens.pitch)];
    new ResizeObserver(([{ contentRect }]) => {
      this.size = contentRect;
      onResize();
    }).observe(canvas);
  }

  /** Clears the canvas and lines it up with the drawing. False if it has no size. */
  begin() {
    const { canvas, box, pen } = this;
    const { width, height } = this.size ?? canvas.getBoundingClientRect();
    if (!width || !height) return false;
    const pixels = [width, height].map((it) => Math.round(it * devicePixelRatio));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
    const scale = Math.min(canvas.width / box.width, canvas.height / box.height);
    const [across, down] = [canvas.width / scale, canvas.height / scale];
    this.frame = { x: box.x + (box.width - across) / 2, y: box.y + (box.height - down) / 2, across, down };
    pen.reset();
    pen.setTransform(scale, 0, 0, scale, -this.frame.x * scale, -this.frame.y * scale);
    pen.lineCap = pen.lineJoin = "round";
    return true;
  }

  get horizon() {
    return this.centre[1] - (this.focal * this.sin) / this.cos;
  }

  /** Where the point is in the drawing, and how many of its units a metre takes there. Nothing if it is behind. */
  project(point) {
    const seen = this.#seen(point);
    return seen[2] < NEAREST_M ? undefined : this.#flat(seen);
  }

  /** Whether anything within `reachM` of the point can be in the picture. */
  sees(point, reachM) {
    const [right, , depth] = this.#seen(point);
    return depth > -reachM && (Math.abs(right) - reachM) * this.focal < ((depth + reachM) * this.frame.across) / 2;
  }

  /** A polygon in the drawing, less its part behind the camera. */
  outline(points) {
    const seen = points.map((point) => this.#seen(point));
    const kept = [];
    for (const [index, from] of seen.entries()) {
      const to = seen[(index + 1) % seen.length];
      if (from[2] >= NEAREST_M) kept.push(from);
      if (from[2] >= NEAREST_M !== to[2] >= NEAREST_M) {
        const share = (NEAREST_M - from[2]) / (to[2] - from[2]);
        kept.push(from.map((it, axis) => it + share * (to[axis] - it)));
      }
    }
    return kept.map((it) => this.#flat(it));
  }

  fill(polygons, colour) {
    this.#fill(
      polygons.map((it) => this.outline(it)),
      colour,
    );
  }

  /** A face of a solid, whose corners go clockwise as seen from outside. It is not drawn from behind. */
  face(points, colour) {
    const corners = this.outline(points);
    const area = corners.reduce((sum, [x, y], at) => sum + corners.at(at - 1)[0] * y - x * corners.at(at - 1)[1], 0);
    if (area > 0) this.#fill([corners], colour);
  }

  /** A line with round ends. Through one point, it is a ball. */
  rod(points, thickM, colour) {
    const seen = points.map((point) => this.project(point));
    if (!seen.every(Boolean)) return;
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: thickM * seen[0][2] }).beginPath();
    this.pen.moveTo(seen[0][0] + 0.01, seen[0][1]);
    for (const [x, y] of seen) this.pen.lineTo(x, y);
    this.pen.stroke();
  }

  /** Fills the picture's width from `top` down, with colours that are given for some heights in rising order. */
  wash(top, stops) {
    const { x, y, across, down } = this.frame;
    const [first, last] = [stops[0][0], stops.at(-1)[0]];
    const gradient = this.pen.createLinearGradient(0, first, 0, last);
    for (const [at, colour] of stops) gradient.addColorStop((at - first) / (last - first), colour);
    this.pen.fillStyle = gradient;
    this.pen.fillRect(x, top, across, y + down - top);
  }

  #fill(outlines, colour) {
    this.pen.fillStyle = colour;
    this.pen.beginPath();
    for (const corners of outlines) {
      for (const [index, [x, y]] of corners.entries()) this.pen[index ? "lineTo" : "moveTo"](x, y);
    }
    this.pen.fill();
  }

  #seen([x, y, z]) {
    const [up, ahead] = [y - this.eye[1], z - this.eye[2]];
    return [x - this.eye[0], up * this.cos + ahead * this.sin, ahead * this.cos - up * this.sin];
  }

  #flat([right, up, depth]) {
    const scale = this.focal / depth;
    return [this.centre[0] + right * scale, this.centre[1] - up * scale, scale];
  }
}
