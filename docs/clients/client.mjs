// Follows a replay, and prints its state at the end: node client.mjs ws://127.0.0.1:8765
// Node 20 needs --experimental-websocket. In a browser, only the address and the last line differ.

const state = {};

function apply(message) {
  const { type, t_ms, tool, layer, event, severity, emphasis } = message;
  if (type === "snapshot") {
    state.context = message.context;
    state.actions = message.actions;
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

const socket = new WebSocket(process.argv[2]);
socket.onmessage = ({ data }) => apply(JSON.parse(data));
socket.onclose = () => console.log(JSON.stringify(state));
