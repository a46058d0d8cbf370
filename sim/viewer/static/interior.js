// The base layer of the interior: the scene through the windscreen, the dashboard, the driver and the cabin.

import { Camera } from "./camera.js";
import { partsOf, place, setAttribute, setShown, setText } from "./dom.js";
import { reducedMotion } from "./effects.js";
import { css, Light } from "./light.js";
import { Scene } from "./scene.js";
import { clamp } from "./track.js";
import { valueText } from "./words.js";

const LENS = { eye: [0, 1.3, 0], pitch: 0, focal: 440, centre: [320, 88] };
const GLANCES = { left: [-5, 0], right: [5, 0], down: [0, 5] };
const FALL_PERIOD = 120;
const [WARM_C, HOTTEST_C] = [26, 45];

export class Interior {
  constructor(root, repaint) {
    const cockpit = root.querySelector(".cockpit");
    Object.assign(this, { root, part: partsOf(root), falls: root.querySelectorAll("[data-weather]") });
    this.camera = new Camera(cockpit.querySelector("canvas"), cockpit.querySelector("svg"), LENS, repaint);
  }

  paint(world, ms, speed) {
    if (this.camera.begin()) {
      const scene = new Scene(this.camera, world);
      scene.drawGround();
      scene.drawStanding(world.others);
    }
    for (const fall of this.falls) {
      const falling = fall.dataset.weather === world.weather;
      place(fall, falling ? 0 : NaN, reducedMotion.matches ? 0 : (ms * fall.dataset.pace) % FALL_PERIOD);
    }
    const { part } = this;
    setShown(part("cracks"), world.crash);
    setText(part("speed"), typeof speed === "number" ? speed.toFixed(0) : "–");
    setText(part("time-of-day"), world.clock ? world.clock.toISOString().slice(11, 16) : "");
    setAttribute(part("wheel"), "transform", `rotate(${clamp(world.steering_deg ?? 0, -60, 60).toFixed(1)} 190 314)`);
    this.#paintDriver(world);
    this.#paintCabin(world);
  }

  #paintDriver(world) {
    const { part } = this;
    setShown(part("hands"), world.hands_on && world.driver_present);
    setShown(part("driver"), world.driver_present);
    setShown(part("eyes-open"), !world.eyes_closed);
    setShown(part("eyes-closed"), world.eyes_closed);
    place(part("face"), ...(GLANCES[world.gaze] ?? [0, 0]));
    place(part("head"), 76, world.unresponsive ? 80 : 74, world.unresponsive ? "rotate(16)" : "");
  }

  #paintCabin(world) {
    const { part } = this;
    const [light, heat] = [new Light(world), clamp(((world.cabin_c ?? 0) - WARM_C) / (HOTTEST_C - WARM_C), 0, 1)];
    // On the drawings alone, since a change restyles all that is below.
    for (const drawing of [part("cockpit-drawing"), part("cabin-drawing")]) {
      drawing.style.setProperty("--dark", light.darkness.toFixed(2));
      drawing.style.setProperty("--outside", css(light.zenith));
    }
    setAttribute(part("windows"), "data-opening", world.windows ?? "close");
    setAttribute(part("sunroof"), "data-opening", world.sunroof ?? "close");
    setAttribute(part("heat"), "opacity", (0.4 * heat).toFixed(2));
    setAttribute(part("temperature"), "data-hot", heat > 0);
    setText(part("temperature"), world.cabin_c === undefined ? "" : valueText(Math.round(world.cabin_c), "°C"));
  }
}
