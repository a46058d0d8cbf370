// What the base layer shows: the truth where it was recorded, and otherwise what the tools reported.

/** A dash of a lane line and the gap after it. */
export const DASH_PERIOD_M = 8;
const SCENERY_PERIOD_M = 2 * DASH_PERIOD_M;

export function worldAt(clip, ms, clipFromMs, clipUntilMs) {
  const reported = (tool) => clip.payloads(tool).at(ms) ?? {};
  const truth = clip.truthAt(ms);
  const distanceM = truth.distance_m ?? reckonedM(clip.payloads("get_vehicle_speed"), ms, clipFromMs, clipUntilMs);
  return {
    lane_offset_m: 0,
    driver_present: true,
    weather: reported("get_driving_environment").weather,
    gaze: reported("get_driver_gaze_direction").direction,
    hands_on: reported("get_steering_grip_status").value ?? true,
    ...truth,
    towing: truth.sway_deg > 0 || reported("get_trailer_sway_status").value === true,
    rolled_m: distanceM % SCENERY_PERIOD_M,
  };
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
