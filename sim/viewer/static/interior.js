// The base layer of the interior: the road through the windscreen, the driver's hands and the driver's face.

import { byId, place, setAttribute, setShown, setText } from "./dom.js";
import { reducedMotion } from "./effects.js";
import { DASH_PERIOD_M } from "./world.js";

const [HORIZON_X, HORIZON_Y] = [320, 84];
const [FOCAL_LENGTH, EYE_HEIGHT_M, EYE_TO_NOSE_M] = [430, 1.5, 5];
const [HALF_LANE_M, DASH_M, LINE_M] = [1.75, 3, 0.14];
const [NEAREST_M, FURTHEST_M] = [5, 120];
const GLANCES = { left: [-5, 0], right: [5, 0], down: [0, 5] };

export function paintInterior(world, speed) {
  paintWindscreen(world);
  setText(byId("speed"), typeof speed === "number" ? speed.toFixed(0) : "–");
  setShown(byId("hands"), world.hands_on && world.driverpresent);
  setShown(byId("driver"), world.driverpresent);
  setShown(byId("eyes-open"), !world.eyes_closed);
  setShown(byId("eyes-closed"), world.eyes_closed);
  place(byId("face"), ...(GLANCES[world.gaze] ?? [0, 0]));
  place(byId("head"), 76, world.unresponsive ? 80 : 74, world.unresponsive ? "rotate(16)" : "");
}

function paintWindscreen(world) {
  const seen = (asideM, aheadM) => [
    HORIZON_X + (FOCAL_LENGTH * (asideM - world.lane_offset_m)) / aheadM,
    HORIZON_Y + (FOCAL_LENGTH * EYE_HEIGHT_M) / aheadM,
  ];
  const patch = (leftM, rightM, nearM, farM) => {
    const corners = [seen(leftM, nearM), seen(rightM, nearM), seen(rightM, farM), seen(leftM, farM)];
    return `M${corners.flat().map((it) => it.toFixed(1))}Z`;
  };
  const line = (asideM, nearM, farM) => patch(asideM - LINE_M / 2, asideM + LINE_M / 2, nearM, farM);
  let lines = line(HALF_LANE_M, NEAREST_M, 1000) + line(-3 * HALF_LANE_M, NEAREST_M, 1000);
  const rolledM = reducedMotion.matches ? 0 : world.rolled_m % DASH_PERIOD_M;
  for (let aheadM = DASH_PERIOD_M - rolledM; aheadM < FURTHEST_M; aheadM += DASH_PERIOD_M) {
    lines += line(-HALF_LANE_M, Math.max(aheadM, NEAREST_M), Math.max(aheadM + DASH_M, NEAREST_M));
  }
  setAttribute(byId("road-ahead"), "d", patch(-6, 4, NEAREST_M, 1000));
  setAttribute(byId("lines-ahead"), "d", lines);

  // These are drawn in centimetres.
  const stand = (id, asideM, fromNoseM) => {
    const aheadM = Math.max(fromNoseM, 0) + EYE_TO_NOSE_M;
    place(byId(id), ...seen(asideM, aheadM), `scale(${(FOCAL_LENGTH / aheadM / 100).toFixed(4)})`);
  };
  stand("lead-ahead", 0, world.gap_m);
  stand("pedestrian-ahead", world.pedestrian_aside_m, world.pedestrian_ahead_m);
}
