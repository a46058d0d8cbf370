// What the pictures show at one instant: the truth where it was recorded, and otherwise what the tools reported.

import { reducedMotion } from "./effects.js";
import { daylightOf, sunHeightDeg } from "./light.js";

export const LANE_M = 3.5;
/** A dash of a lane line and the gap after it. */
export const DASH_PERIOD_M = 8;
export const SCENERY_PERIOD_M = 2 * DASH_PERIOD_M;

const ONE_LANE = { lanes: 1, oncoming_lanes: 0, curves: [] };
const CAR = { kind: "car", length_m: 4.5, width_m: 1.8, heading_deg: 0, yaw: 0, speed_mps: 0 };
const VISIBILITIES_M = { good: 10_000, moderate: 500, poor: 100 };
const BRAKING_MPS2 = -1;
const [TRAILER_M, SWAY_PERIOD_MS] = [4, 1500];
const ALONGSIDE_M = 10;

/** `about` describes the episode. An import's distance is reckoned over `stretch`, the times of the clip. */
export function worldAt(clip, ms, about, stretch) {
  const reported = (tool) => clip.payloads(tool).at(ms) ?? {};
  const [truth, environment] = [clip.truthAt(ms), reported("get_driving_environment")];
  const clock = about.start && new Date(Date.parse(`${about.start.slice(0, 19)}Z`) + ms);
  const { target, action } = reported("control_window_and_sunroof");
  const world = {
    driver_present: true,
    weather: environment.weather,
    visibility_m: VISIBILITIES_M[environment.visibility_level] ?? VISIBILITIES_M.good,
    gaze: reported("get_driver_gaze_direction").direction,
    hands_on: reported("get_steering_grip_status").value ?? true,
    windows: target === "sunroof" ? undefined : action,
    sunroof: target === "window" ? undefined : action,
    ...truth,
    surface: truth.road ?? environment.road_condition,
    road: about.road ?? ONE_LANE,
    clock,
    daylight: clock ? daylightOf(sunHeightDeg(clock)) : 1,
    crash: truth.crashed ? (about.crashes.findLast((it) => it.t_ms <= ms) ?? {}) : undefined,
  };
  const frontM = truth.distance_m ?? reckonedM(clip.payloads("get_vehicle_speed"), ms, ...stretch);
  const recorded = clip.actorsAt(ms);
  const actors = (recorded.length ? recorded : impliedActors(truth, frontM)).map((actor) => ({
    ...actor,
    ours: actor.actor === "ego",
    braking: (actor.actor === "ego" ? truth.accel_mps2 : actor.accel_mps2) < BRAKING_MPS2,
    struck: actor.actor === world.crash?.actor,
  }));
  const ego = actors.find((it) => it.ours);
  const others = actors.filter((it) => it !== ego);
  const swaying = "sway_deg" in truth ? truth.sway_deg > 0 : reported("get_trailer_sway_status").value;
  return {
    ...world,
    ego,
    others: truth.siren_near ? [...others, ambulance(clip, ms, truth, ego)] : others,
    trailer: about.towing || swaying ? trailerOf(ego, truth.sway_deg ?? 0, ms) : undefined,
    /** How far the scenery is moved along with us, so that it stands still. */
    unrolled_m: reducedMotion.matches ? -ego.s_m : 0,
  };
}

/** With no table of actors, those that the truth places. */
function impliedActors({ lane_offset_m = 0, gap_m, lead_accel_mps2, pedestrian_ahead_m, pedestrian_aside_m }, frontM) {
  const person = { kind: "pedestrian", length_m: 0.5, width_m: 0.5, heading_deg: 270, speed_mps: 1 };
  return [
    { ...CAR, actor: "ego", s_m: frontM - CAR.length_m / 2, d_m: lane_offset_m },
    { ...CAR, actor: "lead", s_m: frontM + gap_m + CAR.length_m / 2, d_m: 0, accel_mps2: lead_accel_mps2 },
    { ...CAR, ...person, actor: "pedestrian", s_m: frontM + pedestrian_ahead_m + 0.25, d_m: pedestrian_aside_m },
  ].filter((it) => Number.isFinite(it.s_m));
}

function trailerOf(ego, swayDeg, ms) {
  const swing = reducedMotion.matches ? 1 : Math.sin((2 * Math.PI * ms) / SWAY_PERIOD_MS);
  const yaw = (swayDeg * swing * Math.PI) / 180;
  const s_m = ego.s_m - ego.length_m / 2 - (Math.cos(yaw) * TRAILER_M) / 2;
  return { ...ego, kind: "trailer", length_m: TRAILER_M, yaw, s_m, d_m: ego.d_m - (Math.sin(yaw) * TRAILER_M) / 2 };
}

/** It is no actor: the truth has only its distance and direction. Along the road, it passes on our left. */
function ambulance(clip, ms, { siren_distance_m: awayM, siren_direction: direction }, ego) {
  const van = { ...CAR, actor: "emergency vehicle", kind: "van", length_m: 5.5, width_m: 2, siren: true };
  const aside = { left: -1, right: 1 }[direction];
  if (aside && awayM >= ALONGSIDE_M)
    return { ...van, heading_deg: 90, s_m: ego.s_m + 20, d_m: ego.d_m + aside * awayM };
  const behind = aside ? awayM < clip.truthAt(ms - 100).siren_distance_m : direction === "rear";
  return { ...van, s_m: ego.s_m + (behind ? -awayM : awayM), d_m: (Math.round(ego.d_m / LANE_M) - 1) * LANE_M };
}

/** From the reported speed. It is stretched to whole periods of the scenery, so that one clip runs into the next. */
function reckonedM(speeds, ms, fromMs, untilMs) {
  const upTo = (endMs) =>
    speeds.times.reduce((sum, sinceMs, index) => {
      const heldMs = Math.min(speeds.times[index + 1] ?? endMs, endMs) - Math.max(sinceMs, fromMs);
      return sum + (Math.max(heldMs, 0) * (Number(speeds.values[index]?.value) || 0)) / 3600;
    }, 0);
  const wholeM = upTo(untilMs);
  return wholeM && (upTo(ms) / wholeM) * Math.round(wholeM / SCENERY_PERIOD_M) * SCENERY_PERIOD_M;
}
