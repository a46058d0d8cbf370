import json
from concurrent.futures import Future, wait
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest


class ScriptedEndpoint(ThreadingHTTPServer):
    """Answers with `script(request, number)`: an assistant's message, (status, body[, headers]), None to hang,
    or bytes to begin a response with, which blanks then follow until the client hangs up."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.headers, self.over = script, [], [], Event()
        self.stalling, self.hung_up = Event(), Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def stop(self):
        self.over.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.requests.append(request)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        answer = server.script(request, len(server.requests) - 1) if self.path == "/v1/chat/completions" else (404, "")
        if answer is None:
            server.stalling.set()
            server.over.wait()
            return
        if isinstance(answer, bytes):
            self._trickle(answer)
            return
        status, body, *headers = (200, {"choices": [{"message": answer}]}) if isinstance(answer, dict) else answer
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for header in {"content-type": "application/json", "content-length": len(content), **dict(*headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def _trickle(self, beginning):
        try:
            self.wfile.write(beginning)
            self.server.stalling.set()
            while not self.server.over.wait(0.02):
                self.wfile.write(b"\n" if beginning.endswith(b"\r\n\r\n") else b" ")
        except OSError:
            self.server.hung_up.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    """Starts a ScriptedEndpoint on loopback. Retries do not wait."""
    monkeypatch.setattr("sim.agent.endpoint.RETRY_WAITS_S", (0, 0, 0))
    started = []

    def start(script):
        started.append(ScriptedEndpoint(script))
        Thread(target=started[-1].serve_forever, args=(0.01,), daemon=True).start()
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def stalling_endpoint(endpoint, monkeypatch):
    """As `endpoint`, but a time-out passes as soon as the server stalls, and never otherwise. Give a long one."""

    def start(script):
        class Answer(Future):
            def result(self, timeout):
                server.waits_s.append(timeout)
                while not (server.stalling.is_set() or wait([self], 0.005).done):
                    pass
                server.stalling.clear()
                return super().result(0)

        server = endpoint(script)
        server.waits_s = []
        monkeypatch.setattr("sim.agent.endpoint.Future", Answer)
        return server

    return start
