// As app.py, on the JavaScript client.

import { createWriteStream } from "node:fs";
import { Client } from "../../../docs/clients/client.mjs";

const [url, path, token] = process.argv.slice(2);
const file = createWriteStream(path);
const client = new Client(url, {
  token,
  log: (line) => file.write(`${line}\n`),
  onMessage(message) {
    client.shown(message);
    if (token && message.reason === "begin") client.call("trigger_hud_warning", { message: "제동", level: "danger" });
    if (message.reason === "connect") client.send("finish");
  },
});
console.log(JSON.stringify(await client.done));
