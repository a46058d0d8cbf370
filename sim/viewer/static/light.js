// Daylight, headlights and fog: what they make of a colour. A colour is [red, green, blue], up to 255.

import { clamp } from "./track.js";

/** A recording does not say where it is. These are Seoul's. */
const [LATITUDE_DEG, NOON_H] = [37.5, 12.5];
/** Koschmieder's law: at the visibility, 5% of a contrast is left. */
const EXTINCTION = -Math.log(0.05);
const BEAM_M = 70;
const [DAY_MS, RADIANS] = [86_400_000, Math.PI / 180];

// Each by night, at dusk and by day.
const ZENITH = ["#060a18", "#3a4a86", "#8fc0f2"];
const HORIZON = ["#182238", "#f2a974", "#e6f1fb"];
const FOG = ["#343b49", "#9795a0", "#d9dde1"];
const AMBIENT = ["#2b3450", "#ab9ca4", "#ffffff"];

export const rgb = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
export const mix = (from, to, share) => from.map((it, at) => it + (to[at] - it) * share);
export const css = (colour, opacity = 1) => `rgb(${colour.map(Math.round).join(" ")} / ${opacity.toFixed(3)})`;

/** The sun's height in degrees. `clock` is a Date whose UTC fields are the local time. */
export function sunHeightDeg(clock) {
  const days = (clock - Date.UTC(clock.getUTCFullYear(), 0)) / DAY_MS;
  const declination = -23.44 * RADIANS * Math.cos((2 * Math.PI * (days + 10)) / 365);
  const [hourAngle, latitude] = [2 * Math.PI * ((days % 1) - NOON_H / 24), LATITUDE_DEG * RADIANS];
  const sine =
    Math.sin(latitude) * Math.sin(declination) + Math.cos(latitude) * Math.cos(declination) * Math.cos(hourAngle);
  return Math.asin(sine) / RADIANS;
}

/** 0 at night, a half as the sun rises or sets, and 1 by day. */
export const daylightOf = (heightDeg) => clamp(0.5 + heightDeg / 20, 0, 1);

export class Light {
  /** With `reveals` above 0, that share of what is on the road shows through darkness and fog. */
  constructor({ daylight, visibility_m, weather }, reveals = 0) {
    const now = (colours) => {
      const [night, dusk, day] = colours.map(rgb);
      return daylight < 0.5 ? mix(night, dusk, 2 * daylight) : mix(dusk, day, 2 * daylight - 1);
    };
    Object.assign(this, { visibilityM: visibility_m, reveals, darkness: clamp(1.5 - 2 * daylight, 0, 1) });
    this.overcast = Math.max(["rain", "snow", "fog"].includes(weather) ? 0.8 : 0, 1 - this.clearness(200));
    this.haze = mix(now(HORIZON), now(FOG), this.overcast);
    this.zenith = mix(now(ZENITH), now(FOG), this.overcast);
    this.ambient = mix(now(AMBIENT), [255, 255, 255], reveals / 2).map((it) => it / 255);
  }

  /** The share of a contrast that is left at that distance. */
  clearness(metres) {
    return Math.exp((-EXTINCTION * Math.max(metres, 0)) / this.visibilityM);
  }

  /** How much our headlights add at a point. */
  beam([x, , z]) {
    return z > 2 ? this.darkness * clamp(1 - z / BEAM_M, 0, 1) * clamp(3 + z / 5 - Math.abs(x), 0, 1) : 0;
  }

  /** The colour before any fog. */
  lit(colour, beam = 0) {
    return colour.map((it, at) => it * (this.ambient[at] + (1 - this.ambient[at]) * beam));
  }

  /** What a colour looks like at a point. A `lamp` needs no light. */
  at(point, reveals = this.reveals) {
    const beam = Math.max(0.85 * this.beam(point), 1.8 * reveals * this.darkness);
    const left = this.clearness(Math.hypot(point[0], point[2]));
    const fogged = (colour) => mix(this.haze, colour, Math.max(left, reveals));
    return {
      paint: (colour, shade = 1) => css(fogged(this.lit(colour, beam).map((it) => it * shade))),
      lamp: (colour) => css(fogged(colour)),
      veil: (colour, opacity) => css(colour, opacity * left),
    };
  }
}
