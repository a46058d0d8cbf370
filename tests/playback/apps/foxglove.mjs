// Foxglove's own client: subscribes to every topic, and prints each message until the server closes.

import protocol from "@foxglove/ws-protocol";
import { WebSocket } from "ws";

// The package's own name for the protocol is the older one, which the SDK refuses.
const client = new protocol.FoxgloveClient({ ws: new WebSocket(process.argv[2], ["foxglove.sdk.v1"]) });
const channels = new Map();
client.on("advertise", (advertised) => {
  for (const channel of advertised) channels.set(client.subscribe(channel.id), channel);
});
client.on("message", ({ subscriptionId, timestamp, data }) => {
  const { topic, encoding, schemaName } = channels.get(subscriptionId);
  const payload = encoding === "json" ? JSON.parse(new TextDecoder().decode(data)) : schemaName;
  console.log(JSON.stringify({ topic, ns: `${timestamp}`, payload }));
});
