// A client of `sim replay` and `sim serve`, for a browser or Node. Node 20 needs --experimental-websocket.
// Run as `node client.mjs ws://127.0.0.1:8765 [LOG]`, it follows the stream and prints its state at the end.

const RETRY_MS = 250;

/** `state` is up to date with each message, and a lost connection is made again. */
export class Client {
  state = { context: {}, actions: {}, animations: {} };
  tMs = 0;
  #options;
  #socket;
  #originMs = Infinity;
  #loggedMs = 0;

  /** `log` gets each line of `shown`. `done` settles when the stream ends, or cannot be reached for `patienceMs`. */
  constructor(url, { onMessage = () => {}, log, token, patienceMs = 30_000 } = {}) {
    this.#options = { url, onMessage, log, token, patienceMs };
    this.done = this.#follow();
  }

  /** Sends a control, such as send("advance", { to_ms: 500 }). Returns false if there is no connection. */
  send(type, fields = {}) {
    // It is not kept for later: a warning that comes seconds late is a wrong one.
    if (this.#socket.readyState !== WebSocket.OPEN) return false;
    if (type === "advance") this.#originMs = Infinity; // The drive's clock has stood still.
    this.#socket.send(JSON.stringify({ type, ...fields, token: this.#options.token }));
    return true;
  }

  /** Calls an Action, for what was seen at `observedMs`, or else in the latest message. */
  call(tool, args, observedMs = this.tMs) {
    return this.send("action", { tool, arguments: args, observed_ms: observedMs });
  }

  /** Logs a message once it is on the screen, for `sim import LOG --against REC`. */
  shown(message) {
    this.#loggedMs = Math.max(this.#loggedMs, this.tMs, performance.now() - this.#originMs);
    this.#options.log?.(JSON.stringify({ ...message, t_ms: Math.round(this.#loggedMs) }));
  }

  async #follow() {
    const { url, onMessage, patienceMs } = this.#options;
    let lostMs = performance.now();
    let ended = false;
    while (true) {
      this.#socket = new WebSocket(url);
      this.#socket.onmessage = ({ data }) => {
        const message = JSON.parse(data);
        this.#apply(message);
        ended = message.type === "end";
        lostMs = undefined;
        onMessage(message);
      };
      const { code } = await new Promise((resolve) => {
        this.#socket.onclose = this.#socket.onerror = resolve;
      });
      if (ended || code === 1000) return this.state;
      lostMs ??= performance.now();
      if (performance.now() - lostMs > patienceMs) throw new Error(`no connection to ${url}`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  #apply(message) {
    const { type, t_ms, tool, layer, event, severity, emphasis } = message;
    const state = this.state;
    this.tMs = t_ms ?? this.tMs;
    // The quickest message so far tells when the drive's time 0 was, so a backlog shows in the log as lateness.
    const originMs = performance.now() - this.tMs;
    this.#originMs = type === "snapshot" || type === "status" ? originMs : Math.min(this.#originMs, originMs);
    if (type === "snapshot") {
      state.context = { ...message.context };
      state.actions = { ...message.actions };
      state.animations = Object.fromEntries(message.animations.map((running) => [running.tool, running]));
    } else if (type === "context") {
      state.context[tool] = message.state;
    } else if (type === "action" && !("error" in message)) {
      state.actions[tool] = message.arguments;
    } else if (type === "animation" && event === "stop") {
      delete state.animations[tool];
    } else if (type === "animation") {
      const started_ms = event === "start" ? t_ms : state.animations[tool].started_ms;
      state.animations[tool] = { tool, layer, severity, emphasis, started_ms };
    }
  }
}

if (globalThis.process?.argv[1]?.endsWith("client.mjs")) {
  const [url, path] = process.argv.slice(2);
  const file = path && (await import("node:fs")).createWriteStream(path);
  const client = new Client(url, {
    onMessage: (message) => client.shown(message),
    log: (line) => file?.write(`${line}\n`),
  });
  console.log(JSON.stringify(await client.done));
}
