// The base layer of the top view.

import { byId, place, setAttribute, setShown, setText } from "./dom.js";
import { reducedMotion } from "./effects.js";

const UNITS_A_METRE = 40;
const [LANE_X, PASSING_X] = [190, 52];
const [NOSE_Y, TAIL_Y, HALF_CAR] = [262, 446, 92];
/** Badges lie beyond these, so the view follows a car that pulls over, and a pedestrian keeps to the shoulder. */
const [RIGHTMOST_X, RIGHTMOST_WALKER_X] = [240, 282];
const BRAKING_MPS2 = -1;
const SWAY_PERIOD_MS = 1500;
const FALL_PERIOD = 120;

/** Distances along the road shrink as they grow, so that a car 100 m ahead is still in the picture. */
const shrunk = (metres) => (metres < 0 ? metres * UNITS_A_METRE : (235 * metres) / (metres + 22));

export function paintRoad(world, ms) {
  const still = reducedMotion.matches;
  const carX = LANE_X + world.lane_offset_m * UNITS_A_METRE;
  place(byId("road"), Math.min(RIGHTMOST_X - carX, 0), 0);
  place(byId("ground"), 0, still ? 0 : world.rolled_m * UNITS_A_METRE);
  setAttribute(byId("asphalt"), "class", ["wet", "icy"].includes(world.road) ? world.road : "");
  for (const layer of document.querySelectorAll(".with-car")) place(layer, carX, NOSE_Y + HALF_CAR);
  setShown(byId("braking"), world.accel_mps2 < BRAKING_MPS2);
  setShown(byId("crash"), world.crashed);
  setShown(byId("trailer"), world.towing);
  const swing = still ? 0 : Math.sin((2 * Math.PI * ms) / SWAY_PERIOD_MS);
  place(byId("trailer-body"), 0, HALF_CAR + 4, `rotate(${((world.sway_deg ?? 0) * swing).toFixed(2)})`);
  paintLead(world);
  paintOthers(world);
  for (const fall of document.querySelectorAll("[data-weather]")) {
    const falling = fall.dataset.weather === world.weather;
    place(fall, falling ? 0 : NaN, still ? 0 : (ms * fall.dataset.pace) % FALL_PERIOD);
  }
}

function paintLead(world) {
  const gap = shrunk(Math.max(world.gap_m, 0));
  place(byId("lead"), LANE_X, NOSE_Y - gap - HALF_CAR);
  setShown(byId("lead-braking"), world.lead_accel_mps2 < BRAKING_MPS2);
  place(byId("gap"), LANE_X, NOSE_Y - gap);
  if (Number.isFinite(gap)) {
    setAttribute(byId("gap-line"), "d", `M-40 0H-52V${gap.toFixed(1)}H-40`);
    place(byId("gap-label"), -80, gap / 2);
    setText(byId("gap-text"), `${world.gap_m.toFixed(world.gap_m < 10 ? 1 : 0)} m`);
  }
}

function paintOthers(world) {
  const walkerX = Math.min(LANE_X + world.pedestrian_aside_m * UNITS_A_METRE, RIGHTMOST_WALKER_X);
  place(byId("pedestrian"), walkerX, NOSE_Y - 12 - shrunk(world.pedestrian_ahead_m));
  setShown(byId("passing"), world.blind_spot_occupied);
  const away = shrunk(world.siren_distance_m);
  const sirenY = { rear: TAIL_Y - HALF_CAR + away, front: NOSE_Y + HALF_CAR - 1.5 * away }[world.siren_direction];
  place(byId("ambulance"), PASSING_X, world.siren_near ? sirenY : NaN);
}
