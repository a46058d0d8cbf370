// The world as a camera sees it: the sky, the road with its lanes and curves, and all that stands on it.

import { drawBody } from "./bodies.js";
import { css, Light, mix, rgb } from "./light.js";
import { DASH_PERIOD_M, LANE_M, SCENERY_PERIOD_M } from "./world.js";

const [SIGHT_M, BEHIND_M, DETAIL_M] = [600, 40, 200];
const [DASH_M, LINE_M] = [3, 0.15];
/** From the centre of the outermost lane to the verge. */
const PAVED_M = 4.5;
const TREES_APART_M = 24;
const SURFACES = { dry: "#858d99", wet: "#68727f", icy: "#a3b8cc" };
const SIGNALS = { red: "#ff3b30", yellow: "#ffcc00", green: "#19d98b" };
const [WHITE, DARK, LEAVES, BARK] = ["#ffffff", "#222a35", "#7fae8b", "#7a6a58"].map(rgb);

/** The multiples of `stepM` between two distances. */
function every(stepM, fromM, toM) {
  const first = Math.ceil(fromM / stepM);
  return Array.from({ length: Math.max(Math.floor(toM / stepM) - first + 1, 0) }, (_, at) => (first + at) * stepM);
}

/** From 0 to 1, and always the same for a number. */
const scattered = (number) => Math.abs(Math.sin(number * 12.9898) * 43_758.5453) % 1;

export class Scene {
  constructor(camera, world, reveals) {
    Object.assign(this, { camera, world, light: new Light(world, reveals) });
    const { ego, road } = world;
    this.curves = road.curves.filter((it) => Math.abs(it.at_m - ego.s_m) < SIGHT_M + it.length_m);
    this.bounds = this.curves.flatMap((it) => [it.at_m, it.at_m + it.length_m]);
    const all = [...every(4, -BEHIND_M, 100), ...every(20, 101, SIGHT_M)].map((it) => ego.s_m + it);
    // Past a half turn, the road would come back across itself.
    const turned = all.findIndex((it) => it > ego.s_m && Math.abs(this.place(it, 0).turn) > Math.PI);
    this.stations = turned < 0 ? all : all.slice(0, turned);
    this.detailM = Math.min(ego.s_m + DETAIL_M, this.stations.at(-1));
    this.leftmostM = (1 - road.lanes - road.oncoming_lanes) * LANE_M;
  }

  /** Where a place on the road lies from our car, and by how much the road has turned there. */
  place(sM, dM) {
    let [x, z, turn, fromM] = [-this.world.ego.d_m, 0, 0, this.world.ego.s_m];
    const between = this.bounds.filter((it) => (it - fromM) * (sM - it) > 0);
    for (const toM of [...(sM < fromM ? between.reverse() : between), sM]) {
      const curve = this.curves.find((it) => Math.abs(fromM + toM - 2 * it.at_m - it.length_m) < it.length_m);
      const half = curve ? ((curve.to === "left" ? -1 : 1) * (toM - fromM)) / curve.radius_m / 2 : 0;
      const chordM = (toM - fromM) * (half ? Math.sin(half) / half : 1);
      x += chordM * Math.sin(turn + half);
      z += chordM * Math.cos(turn + half);
      [turn, fromM] = [turn + 2 * half, toM];
    }
    return { x: x + dM * Math.cos(turn), z: z - dM * Math.sin(turn), turn };
  }

  point(sM, dM, upM = 0) {
    const { x, z } = this.place(sM, dM);
    return [x, upM, z];
  }

  /** A polygon on the road. */
  band(leftM, rightM, stations = this.stations) {
    return [...stations.map((it) => this.point(it, leftM)), ...stations.map((it) => this.point(it, rightM)).reverse()];
  }

  drawGround() {
    this.#sky();
    this.#road();
    this.#headlights();
    const { camera, light } = this;
    const stops = [2000, 600, 300, 200, 140, 100, 70, 50, 35, 25, 17, 11, 6, 2].map((aheadM) => [
      camera.project([0, 0, aheadM])[1],
      css(light.haze, 1 - light.clearness(aheadM)),
    ]);
    camera.wash(camera.horizon - 0.5, stops);
  }

  /** Draws the actors and what stands by the road, the nearest last. */
  drawStanding(actors) {
    const { camera, light } = this;
    const things = [...this.#roadside(), ...this.#signal()];
    for (const actor of actors) {
      const place = this.place(actor.s_m, actor.d_m);
      const halfM = actor.heading_deg % 180 ? 0 : actor.length_m / 2;
      things.push({ at: [place.x, 0, place.z], halfM, draw: () => drawBody(camera, light, actor, place) });
    }
    const away = ({ at: [x, , z], halfM = 0 }) => Math.hypot(x, Math.max(Math.abs(z - camera.eye[2]) - halfM, 0));
    const seen = things.filter(({ at, halfM = 0 }) => camera.sees(at, halfM + 5));
    for (const { draw } of seen.sort((first, second) => away(second) - away(first))) draw();
  }

  #sky() {
    const { camera, light } = this;
    const { pen, frame, horizon } = camera;
    camera.wash(frame.y, [
      [horizon - 120, css(light.zenith)],
      [horizon, css(light.haze)],
    ]);
    pen.fillStyle = css(WHITE, 0.8 * light.darkness ** 3 * Math.max(1 - 2 * light.overcast, 0));
    for (const star of every(1, 1, 40)) {
      pen.fillRect(frame.x + frame.across * scattered(star), horizon - 30 - 110 * scattered(star + 99), 1.2, 1.2);
    }
    pen.fillStyle = light.at([0, 0, 2500], 0).paint(mix(LEAVES, rgb("#6c8fb3"), 0.5));
    pen.beginPath();
    for (const x of every(8, frame.x - 8, frame.x + frame.across + 8)) {
      pen.lineTo(x, horizon - 13 - 7 * Math.sin(x / 47) - 5 * Math.sin(x / 83 + 2));
    }
    pen.lineTo(frame.x + frame.across + 8, horizon + 1);
    pen.lineTo(frame.x - 8, horizon + 1);
    pen.fill();
    pen.fillStyle = css(light.lit(rgb(this.world.weather === "snow" ? "#eef2f6" : "#c3d9bf")));
    pen.fillRect(frame.x, horizon, frame.across, frame.y + frame.down - horizon);
  }

  #road() {
    const { camera, light, world, leftmostM } = this;
    const { ego, road, stop_line_m } = world;
    const surface = rgb(SURFACES[world.surface] ?? SURFACES.dry);
    const [leftM, rightM] = [leftmostM - LANE_M / 2, LANE_M / 2];
    camera.fill([this.band(leftmostM - PAVED_M, PAVED_M)], css(light.lit(mix(surface, WHITE, 0.25))));
    camera.fill([this.band(leftM, rightM)], css(light.lit(surface)));

    const line = (dM, stations) => this.band(dM - LINE_M / 2, dM + LINE_M / 2, stations);
    const [lines, middleM] = [[line(leftM), line(rightM)], rightM - road.lanes * LANE_M];
    const dashes = every(DASH_PERIOD_M, ego.s_m - BEHIND_M + world.unrolled_m, this.detailM + world.unrolled_m);
    for (let dM = rightM - LANE_M; dM > leftM; dM -= LANE_M) {
      if (dM === middleM) camera.fill([line(dM - LINE_M), line(dM + LINE_M)], css(light.lit(rgb("#ffd23f"), 0.3)));
      else lines.push(...dashes.map((it) => line(dM, [it - world.unrolled_m, it - world.unrolled_m + DASH_M])));
    }
    const stopM = ego.s_m + ego.length_m / 2 + stop_line_m;
    if (Number.isFinite(stopM)) lines.push(this.band(middleM, rightM, [stopM, stopM + 0.6]));
    camera.fill(lines, css(light.lit(WHITE, 0.3)));
  }

  #headlights() {
    const { camera, light } = this;
    if (!light.darkness) return;
    const [near, far] = [2.3, 60].map((aheadM) => camera.project([0, 0, aheadM])[1]);
    const beam = camera.pen.createLinearGradient(0, near, 0, far);
    beam.addColorStop(0, css(rgb("#fff3cf"), 0.13 * light.darkness));
    beam.addColorStop(0.75, css(rgb("#fff3cf"), 0.07 * light.darkness));
    beam.addColorStop(1, css(rgb("#fff3cf"), 0));
    for (const halfM of [16, 13, 10, 7]) {
      const corner = (side, aheadM) => [side * (0.8 + (halfM * (aheadM - 2.3)) / 60), 0, aheadM];
      camera.fill([[corner(-1, 2.3), corner(-1, 60), corner(1, 60), corner(1, 2.3)]], beam);
    }
  }

  /** Posts and trees, by which the eye tells speed and distance. */
  *#roadside() {
    const { camera, light, world } = this;
    const [fromM, toM] = [world.ego.s_m - BEHIND_M, this.detailM].map((it) => it + world.unrolled_m);
    for (const [side, edgeM] of [
      [-1, this.leftmostM - PAVED_M],
      [1, PAVED_M],
    ]) {
      const standing = (sM, offM, draw) => {
        const at = this.point(sM - world.unrolled_m, edgeM + side * offM);
        return { at, draw: () => draw((upM) => [at[0], upM, at[2]], light.at(at, 0)) };
      };
      for (const sM of every(SCENERY_PERIOD_M, fromM, toM)) {
        yield standing(sM, 0.2, (up, { paint }) => camera.rod([up(0), up(0.8)], 0.09, paint(WHITE)));
      }
      for (const sM of world.distance_m === undefined ? [] : every(TREES_APART_M, fromM, toM)) {
        const size = 0.8 + 0.5 * scattered(sM + side);
        yield standing(sM + 12 * size, 7 + 9 * scattered(sM - side), (up, { paint }) => {
          camera.rod([up(0), up(2)], 0.3, paint(BARK));
          camera.rod([up(2.8 * size), up(3.6 * size)], 2.8 * size, paint(LEAVES, 1.3 - 0.35 * size));
        });
      }
    }
  }

  /** It stands a little past its line, so that a driver who waits there sees it. */
  *#signal() {
    const { camera, light } = this;
    const { ego, signal, stop_line_m } = this.world;
    if (stop_line_m === undefined) return;
    const at = this.point(ego.s_m + ego.length_m / 2 + stop_line_m + 9, 3.2);
    const [up, { paint, lamp, veil }] = [(upM) => [at[0], upM, at[2]], light.at(at)];
    const draw = () => {
      camera.rod([up(0), up(2)], 0.14, paint(DARK));
      camera.rod([up(1.9), up(3.1)], 0.75, paint(DARK));
      for (const [index, [name, hex]] of Object.entries(SIGNALS).entries()) {
        const centre = [up(3.1 - 0.6 * index)];
        if (name === signal) camera.rod(centre, 1.3, veil(rgb(hex), 0.35));
        camera.rod(centre, 0.5, name === signal ? lamp(rgb(hex)) : paint(rgb("#4b5665")));
      }
    };
    yield { at, draw };
  }
}
