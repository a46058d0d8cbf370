// Vehicles, people and objects as simple solids. A point of a body is [across, up, along]: its height in metres, and
// the others as shares of its width and length from its centre.

import { rgb } from "./light.js";

const [GLASS, TYRE, WHITE, RED, AMBER, BLUE] = "#26303f #1b2029 #f7f9fb #ff3b30 #ffb300 #2f7bff".split(" ").map(rgb);
const [SKIN, TROUSERS, COAT, TAIL_LAMP, HEADLAMP] = "#e8b994 #2b3442 #ff7a1a #a3231c #fff6d8".split(" ").map(rgb);
const PAINTS = "#5b7ba6 #a9b4c2 #3f4b5c #7fa39a #b99a72 #8c7fa8".split(" ").map(rgb);
/** Of the faces around a solid, from its back by its right side. */
const SHADES = [0.84, 0.77, 0.7, 0.77, 0.84, 0.9, 0.92, 0.9];
const STRIDE_M = 1.4;

class Body {
  constructor(camera, light, actor, { x, z, turn }) {
    Object.assign(this, { camera, light, actor, x, z }, light.at([x, 0, z]));
    const facing = turn + actor.yaw + (actor.heading_deg * Math.PI) / 180;
    [this.sin, this.cos] = [Math.sin(facing), Math.cos(facing)];
    const name = [...actor.actor].reduce((sum, letter) => sum + letter.charCodeAt(0), 0);
    this.colour = actor.ours || actor.siren ? WHITE : PAINTS[name % PAINTS.length];
    this.fromBehind = (x - camera.eye[0]) * this.sin + (z - camera.eye[2]) * this.cos > 0;
  }

  point([across, up, along]) {
    const [right, ahead] = [across * this.actor.width_m, along * this.actor.length_m];
    return [this.x + right * this.cos + ahead * this.sin, up, this.z + ahead * this.cos - right * this.sin];
  }

  /** A level outline with cut corners. */
  ring([up, back, front, half], cutM) {
    const [inward, short] = [half - cutM / this.actor.width_m, cutM / this.actor.length_m];
    const right = [
      [inward, back],
      [half, back + short],
      [half, front - short],
      [inward, front],
    ];
    const left = right.map(([across, along]) => [-across, along]).reverse();
    return [...right, ...left].map(([across, along]) => this.point([across, up, along]));
  }

  /** From one level to another. Each is its height, its back, its front and half its width. */
  solid(colour, low, high, cutM = 0.16, roof = colour) {
    const [under, over] = [this.ring(low, cutM), this.ring(high, cutM)];
    for (const [at, shade] of SHADES.entries()) {
      this.camera.face([under.at(at - 1), over.at(at - 1), over[at], under[at]], this.paint(colour, shade));
    }
    this.camera.face(over.reverse(), this.paint(roof));
  }

  rod(colour, thickM, ...points) {
    this.camera.rod(
      points.map((it) => this.point(it)),
      thickM,
      this.paint(colour),
    );
  }

  shadow() {
    this.camera.fill([this.ring([0, -0.53, 0.53, 0.57], 0.15)], this.veil(TYRE, 0.35));
  }

  wheels(...axles) {
    for (const along of axles) {
      for (const side of [-0.41, 0.41]) this.rod(TYRE, 0.32, [side, 0.15, along], [side, 0.45, along]);
    }
  }

  shine(colour, glow, ...points) {
    const line = points.map((it) => this.point(it));
    if (glow) for (const thickM of [0.6, 0.36]) this.camera.rod(line, thickM, this.veil(colour, 0.22 * glow));
    this.camera.rod(line, 0.14, this.lamp(colour));
  }

  /** The pair at the end that is seen. */
  lamps(up) {
    const { darkness } = this.light;
    for (const side of [-1, 1]) {
      const lamp = (along) => [0.24, 0.39].map((across) => [side * across, up, along]);
      if (!this.fromBehind) this.shine(HEADLAMP, darkness, ...lamp(0.5));
      else if (this.actor.braking) this.shine(RED, 1.4, ...lamp(-0.5));
      else this.shine(TAIL_LAMP, darkness, ...lamp(-0.5));
    }
  }

  /** Draws parts that stand one behind another, given from back to front, so that the nearest comes last. */
  inDepth(...parts) {
    for (const draw of this.fromBehind ? parts.reverse() : parts) draw();
  }
}

function rider(body, tyreM) {
  const { actor } = body;
  const wheel = (centre) =>
    Array.from({ length: 13 }, (_, at) => {
      const angle = (at * Math.PI) / 6;
      return [0, 0.34 + 0.3 * Math.sin(angle), centre + (0.3 * Math.cos(angle)) / actor.length_m];
    });
  for (const centre of [-0.32, 0.32]) body.rod(TYRE, tyreM, ...wheel(centre));
  body.rod(body.colour, 2 * tyreM, [0, 0.4, -0.3], [0, 0.75, -0.1], [0, 0.8, 0.2], [0, 0.4, 0.32]);
  if (actor.struck) return fallen(body, 1.7);
  for (const side of [-0.3, 0.3]) {
    body.rod(TROUSERS, 0.14, [side / 2, 0.95, -0.12], [side, 0.7, 0.06], [side, 0.3, -0.02]);
    body.rod(COAT, 0.1, [side, 1.35, 0.04], [1.5 * side, 1, 0.22]);
  }
  body.rod(COAT, 0.34, [0, 1.02, -0.12], [0, 1.3, 0.02]);
  body.rod(WHITE, 0.24, [0, 1.6, 0.07]);
}

function fallen(body, tallM) {
  const at = (share, along = 0) => [((share - 0.5) * tallM) / body.actor.width_m, 0.15, along / body.actor.length_m];
  body.rod(TROUSERS, 0.09 * tallM, at(0, -0.2), at(0.5), at(0.05, 0.25));
  body.rod(COAT, 0.18 * tallM, at(0.55), at(0.75));
  body.rod(SKIN, 0.14 * tallM, at(0.93));
}

const MODELS = {
  car(body) {
    body.wheels(0.3, -0.3);
    body.solid(body.colour, [0.22, -0.49, 0.49, 0.48], [0.6, -0.5, 0.5, 0.5], 0.2);
    body.solid(body.colour, [0.6, -0.5, 0.5, 0.5], [0.92, -0.485, 0.45, 0.47], 0.2);
    body.solid(GLASS, [0.92, -0.4, 0.24, 0.44], [1.45, -0.25, 0.07, 0.35], 0.1, body.colour);
    body.lamps(0.74);
  },
  van(body) {
    body.wheels(0.3, -0.3);
    body.solid(body.colour, [0.28, -0.5, 0.5, 0.5], [1.25, -0.5, 0.47, 0.5], 0.1);
    body.inDepth(
      () => body.solid(body.colour, [1.25, -0.5, 0.16, 0.5], [2.35, -0.49, 0.16, 0.46], 0.1),
      () => body.solid(GLASS, [1.25, 0.16, 0.38, 0.48], [2.1, 0.16, 0.27, 0.44], 0.05, body.colour),
    );
    if (body.fromBehind) body.rod(GLASS, 0.03, [0, 0.45, -0.5], [0, 2.25, -0.49]);
    body.lamps(0.95);
    if (!body.actor.siren) return;
    body.rod(RED, 0.22, [-0.25, 1.65, -0.5], [0.25, 1.65, -0.5]);
    body.rod(RED, 0.22, [0, 1.15, -0.5], [0, 2.1, -0.5]);
    body.shine(RED, 2, [-0.35, 2.45, 0.1], [-0.1, 2.45, 0.1]);
    body.shine(BLUE, 2, [0.35, 2.45, 0.1], [0.1, 2.45, 0.1]);
  },
  lorry(body) {
    body.wheels(0.4, -0.26, -0.38);
    body.inDepth(
      () => {
        body.solid(TYRE, [0.4, -0.5, 0.32, 0.46], [1, -0.5, 0.32, 0.46], 0.02);
        body.solid(rgb("#dfe4ea"), [1, -0.5, 0.3, 0.5], [3.8, -0.5, 0.3, 0.5], 0.03);
      },
      () => {
        body.solid(body.colour, [0.5, 0.32, 0.5, 0.48], [1.9, 0.32, 0.5, 0.48]);
        body.solid(GLASS, [1.9, 0.32, 0.5, 0.48], [2.9, 0.32, 0.48, 0.46], 0.16, body.colour);
      },
    );
    body.lamps(0.75);
  },
  trailer(body) {
    body.rod(TYRE, 0.1, [0, 0.5, 0.2], [0, 0.5, 0.5]);
    body.wheels(-0.12);
    body.solid(rgb("#e4e0d6"), [0.35, -0.5, 0.26, 0.5], [1.5, -0.5, 0.24, 0.5], 0.12);
    body.lamps(0.6);
  },
  motorcycle: (body) => rider(body, 0.16),
  cyclist: (body) => rider(body, 0.05),
  pedestrian(body) {
    const { width_m, length_m, s_m, d_m, speed_mps, struck } = body.actor;
    // A recording has no heights, so a narrow person is taken for a child.
    const tallM = 1.7 * Math.min(width_m / 0.5, 1) ** 0.7;
    if (struck) return fallen(body, tallM);
    // The legs never quite close, so that a paused person is no post.
    const stride = 0.4 + 0.6 * Math.min(speed_mps, 1) * Math.abs(Math.sin((2 * Math.PI * (s_m + d_m)) / STRIDE_M));
    const swing = (0.2 * tallM * stride) / length_m;
    for (const side of [-1, 1]) {
      body.rod(TROUSERS, 0.09 * tallM, [0.15 * side, 0.5 * tallM, 0], [0.2 * side, 0.05, side * swing]);
      body.rod(COAT, 0.06 * tallM, [0.4 * side, 0.78 * tallM, 0], [0.5 * side, 0.5 * tallM, -side * swing]);
    }
    body.rod(COAT, 0.19 * tallM, [0, 0.56 * tallM, 0], [0, 0.75 * tallM, 0]);
    body.rod(TROUSERS, 0.15 * tallM, [0, 0.94 * tallM, -0.04]);
    body.rod(SKIN, 0.12 * tallM, [0, 0.92 * tallM, 0.02]);
  },
  object(body) {
    for (const [at, colour] of [COAT, WHITE, COAT].entries()) {
      const level = (step) => [0.2 * step, -0.5 + 0.04 * step, 0.5 - 0.04 * step, 0.5 - 0.04 * step];
      body.solid(colour, level(at), level(at + 1), 0.04);
    }
    body.shine(AMBER, body.light.darkness, [0, 0.66, 0]);
  },
};

export function drawBody(camera, light, actor, place) {
  const body = new Body(camera, light, actor, place);
  body.shadow();
  (MODELS[actor.kind] ?? MODELS.object)(body);
}
