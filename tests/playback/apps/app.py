"""An app on the Python client. It warns at the beginning of a live drive, and finishes it once it has reconnected."""

import json
import sys
from pathlib import Path

from client import Client

url, log, token = sys.argv[1:]
with Path(log).open("w", encoding="utf-8") as file:
    client = Client(url, log=file, token=token)
    for message in client:
        client.shown(message)
        if token and message.get("reason") == "begin":
            client.call("trigger_hud_warning", {"message": "제동", "level": "danger"})
        if message.get("reason") == "connect":
            client.send("finish")
print(json.dumps(client.state))
