// Where documents come from: the page itself if it was exported, and otherwise its server.

import { byId, complain } from "./dom.js";

const RETRY_MS = 1000;

async function unpacked(path) {
  const bytes = Uint8Array.from(atob(byId(path).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** It waits for a server that is away, and says so meanwhile. */
async function fetched(path) {
  for (let tries = 0; ; tries++) {
    const answer = await fetch(path)
      .then(async (response) => ({ ok: response.ok, text: await response.text() }))
      .catch(() => undefined);
    if (answer) {
      if (tries) complain();
      if (!answer.ok) throw new Error(answer.text);
      return JSON.parse(answer.text);
    }
    complain(new Error("The server does not answer. If it has stopped, run its command again with this --port."));
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export const isFile = Boolean(byId("data/recordings"));

export const read = (path) => (isFile ? unpacked : fetched)(`data/${path}`);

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
