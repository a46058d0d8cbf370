// The road view: the scene from above and behind our car, and the places of the overlays that lie on it.

import { Camera } from "./camera.js";
import { partsOf, place, setAttribute, setShown, setText } from "./dom.js";
import { Scene } from "./scene.js";
import { valueText } from "./words.js";
import { LANE_M } from "./world.js";

const LENS = { eye: [0, 15, -15], pitch: 0.62, focal: 500, centre: [150, 275] };
/** This view is the analyst's, so what fog or darkness hides from the driver still shows faintly. */
const REVEALS = 0.35;
/** The overlays around our car are drawn from above at this scale, and lie at this height. */
const [UNITS_A_METRE, OVERLAY_HEIGHT_M] = [40, 0.6];
const OUT_OF_VIEW_M = 9;
const CONTACTS = { front: [0, -92], rear: [0, 92], left: [-36, 0], right: [36, 0] };

export class RoadView {
  constructor(root, repaint) {
    this.part = partsOf(root);
    this.camera = new Camera(root.querySelector("canvas"), root.querySelector("svg"), LENS, repaint);
  }

  paint(world) {
    const { camera, part } = this;
    if (!camera.begin()) return;
    const scene = new Scene(camera, world, REVEALS);
    scene.drawGround();
    this.#ringPeople(scene, world);
    scene.drawStanding([world.ego, ...(world.trailer ? [world.trailer] : []), ...world.others]);
    this.#placeOverlays(scene, world);
    this.#measureGap(scene, world);
    place(part("contact"), ...(world.crash ? (CONTACTS[world.crash.side] ?? CONTACTS.front) : [NaN, NaN]));
    setText(part("crash-note"), crashText(world.crash));
    setText(part("behind"), world.crash ? "" : behindText(world));
  }

  /** From up here a person is a few pixels. */
  #ringPeople(scene, { others }) {
    for (const { s_m, d_m } of others.filter((it) => ["pedestrian", "cyclist"].includes(it.kind))) {
      const around = Array.from({ length: 16 }, (_, at) => (at * Math.PI) / 8);
      const ring = around.map((angle) => scene.point(s_m + 1.4 * Math.cos(angle), d_m + 1.1 * Math.sin(angle)));
      this.camera.fill([ring], "#ffffff99");
    }
  }

  #placeOverlays(scene, { ego }) {
    const { camera, part } = this;
    const [[x, y, scale], [, noseY]] = [0, 2.3].map((aheadM) => camera.project([0, OVERLAY_HEIGHT_M, aheadM]));
    const squeeze = [scale, (y - noseY) / 2.3].map((it) => (it / UNITS_A_METRE).toFixed(3));
    place(part("with-car"), x, y, `scale(${squeeze})`);
    // They end short of what is ahead of us, since they lie over it.
    const [laneM, stations] = [Math.round(ego.d_m / LANE_M) * LANE_M, [-12, -4, 2, 6, 10].map((it) => ego.s_m + it)];
    const pathOf = (leftM, rightM) => {
      const corners = camera.outline(scene.band(laneM + leftM, laneM + rightM, stations));
      return `M${corners.flatMap(([across, down]) => [across.toFixed(1), down.toFixed(1)])}Z`;
    };
    const beside = (fromM, toM) => pathOf(-toM, -fromM) + pathOf(fromM, toM);
    setAttribute(part("lane-guides"), "d", beside(1.45, 1.58));
    setAttribute(part("lane-lines"), "d", beside(1.62, 1.88));
    setAttribute(part("lane-grip"), "d", beside(1.05, 1.4));
  }

  /** The label stands beside the road, where it hides nobody. */
  #measureGap(scene, { ego, gap_m, crash }) {
    const { camera, part } = this;
    const shown = gap_m !== undefined && !crash;
    setShown(part("gap"), shown);
    if (!shown) return;
    const [x, y] = camera.project(scene.point(ego.s_m + ego.length_m / 2 + Math.min(gap_m, 130), ego.d_m)) ?? [0, 0];
    const left = camera.frame.x + 32;
    place(part("gap-label"), left, Math.max(y, camera.frame.y + 14));
    setAttribute(part("gap-line"), "d", `M${left.toFixed(1)} ${y.toFixed(1)}H${x.toFixed(1)}`);
    setText(part("gap-text"), `${gap_m.toFixed(gap_m < 10 ? 1 : 0)} m`);
  }
}

export function crashText(crash) {
  if (!crash) return "";
  return typeof crash.impact_kph === "number" ? `Crash at ${valueText(Math.round(crash.impact_kph), "km/h")}` : "Crash";
}

/** Of what is below the picture's edge: an emergency vehicle, or else the nearest in our lane. */
function behindText({ ego, others }) {
  const gapOf = (it) => ego.s_m - it.s_m - (ego.length_m + it.length_m) / 2;
  const behind = others.filter((it) => ego.s_m - it.s_m - it.length_m / 2 > OUT_OF_VIEW_M && !it.heading_deg);
  const following = behind.filter((it) => Math.abs(it.d_m - ego.d_m) < LANE_M / 2 && it.speed_mps && gapOf(it) < 100);
  const told = behind.find((it) => it.siren) ?? following.sort((first, second) => second.s_m - first.s_m)[0];
  return told ? `↓ ${told.siren ? told.actor : told.kind}, ${gapOf(told).toFixed(0)} m` : "";
}
