// Where documents come from: the page itself if it was exported, and otherwise its server.

import { byId } from "./dom.js";

async function unpacked(path) {
  const bytes = Uint8Array.from(atob(byId(path).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function fetched(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("The server has stopped. Run sim view again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const read = (path) => (byId("data/recording") ? unpacked : fetched)(`data/${path}`);

/** Keeps the documents that were read last. It reads one at a time, so that a drag leaves no queue behind. */
export class Shelf {
  #kept = new Map();
  #reading = false;

  constructor({ size, unpack = (it) => it, onArrival, onError }) {
    Object.assign(this, { size, unpack, onArrival, onError });
  }

  /** The document if it is here. If not, ask again after the next arrival. */
  get(path) {
    const found = this.#kept.get(path);
    if (found) {
      this.#kept.delete(path);
      this.#kept.set(path, found);
    } else if (!this.#reading) {
      this.#fetch(path).then(this.onArrival, this.onError);
    }
    return found;
  }

  async #fetch(path) {
    this.#reading = true;
    try {
      this.#kept.set(path, this.unpack(await read(path)));
    } finally {
      this.#reading = false;
    }
    if (this.#kept.size > this.size) this.#kept.delete(this.#kept.keys().next().value);
  }
}
