"""A client of `sim replay` and `sim serve`, to copy into your program. It needs only `websockets`.

Run as `python client.py ws://127.0.0.1:8765 [LOG]`, it follows the stream and prints its state at the end.
"""

import json
import math
import os
import sys
import time

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

RETRY_S = 0.25


class Client:
    """Iterate over it for the messages. `state` is up to date with each, and a lost connection is made again."""

    def __init__(self, url, *, log=None, token=None, patience_s=30):
        """`log` is a text file for `shown`."""
        self.state = {"context": {}, "actions": {}, "animations": {}}
        self.t_ms = 0
        self._url, self._log, self._token, self._patience_s = url, log, token, patience_s
        self._connection, self._origin_ms, self._logged_ms = None, math.inf, 0

    def __iter__(self):
        heard_s, ended = time.monotonic(), False
        while True:
            try:
                with connect(self._url, proxy=None, max_queue=None) as self._connection:
                    for text in self._connection:
                        self._apply(message := json.loads(text))
                        ended = message["type"] == "end"
                        yield message
                        heard_s = None
                return
            except (OSError, WebSocketException):
                if ended:
                    return
                heard_s = heard_s or time.monotonic()
                if time.monotonic() - heard_s > self._patience_s:
                    raise
                time.sleep(RETRY_S)

    def send(self, type_, **fields):
        """Send a control, such as send("advance", to_ms=500). Returns False if there is no connection."""
        if type_ == "advance":
            self._origin_ms = math.inf  # The drive's clock has stood still.
        message = {"type": type_, **fields, **({"token": self._token} if self._token else {})}
        try:
            self._connection.send(json.dumps(message))
        except (AttributeError, WebSocketException):
            return False  # It is not kept for later: a warning that comes seconds late is a wrong one.
        return True

    def call(self, tool, arguments, observed_ms=None):
        """Call an Action, for what was seen at `observed_ms`, or else in the latest message."""
        seen_ms = self.t_ms if observed_ms is None else observed_ms
        return self.send("action", tool=tool, arguments=arguments, observed_ms=seen_ms)

    def shown(self, message):
        """Log a message once it is on the screen, for `sim import LOG --against REC`."""
        if self._log:
            self._logged_ms = max(self._logged_ms, self.t_ms, time.monotonic() * 1000 - self._origin_ms)
            print(json.dumps(message | {"t_ms": round(self._logged_ms)}), file=self._log, flush=True)

    def _apply(self, message):
        state, tool = self.state, message.get("tool")
        self.t_ms = message.get("t_ms", self.t_ms)
        # The quickest message so far tells when the drive's time 0 was, so a backlog shows in the log as lateness.
        origin_ms = time.monotonic() * 1000 - self.t_ms
        self._origin_ms = origin_ms if message["type"] in ("snapshot", "status") else min(self._origin_ms, origin_ms)
        match message["type"], message.get("event"):
            case "snapshot", _:
                animations = {running["tool"]: running for running in message["animations"]}
                state.update(context=dict(message["context"]), actions=dict(message["actions"]), animations=animations)
            case "context", _:
                state["context"][tool] = message["state"]
            case "action", _ if "error" not in message:
                state["actions"][tool] = message["arguments"]
            case "animation", "stop":
                del state["animations"][tool]
            case "animation", event:
                started_ms = message["t_ms"] if event == "start" else state["animations"][tool]["started_ms"]
                looks = {key: message[key] for key in ("tool", "layer", "severity", "emphasis")}
                state["animations"][tool] = {**looks, "started_ms": started_ms}


if __name__ == "__main__":
    with open(sys.argv[2] if sys.argv[2:] else os.devnull, "w", encoding="utf-8") as file:  # noqa: PTH123
        client = Client(sys.argv[1], log=file)
        for received in client:
            client.shown(received)
    print(json.dumps(client.state))
