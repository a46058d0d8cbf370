"""One chat completion from an OpenAI-compatible endpoint: timed, retried a little, and with the key kept secret."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from textwrap import shorten
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.agent.address import OPENAI_HOST, Address
from sim.durations import parse_duration
from sim.errors import EpisodeError, InputError, OutageError, inside
from sim.extras import require_extra
from sim.tools import Payload

if TYPE_CHECKING:
    import openai

DEFAULT_TIMEOUT = "30s"
DEFAULT_OPTIONS = {"temperature": 0}
RETRY_WAITS_S = (0.5, 1.0, 2.0)
LONGEST_RETRY_WAIT_S = 30
CONNECT_TIMEOUT_S = 5
LONGEST_SILENCE_S = 120
"""An endpoint is down once time-outs in a row add up to this."""
SHORTEST_SECRET = 8
"""A shorter key is a stand-in such as EMPTY, and hiding it would garble answers."""

_OUR_FIELDS = ("model", "messages", "tools", "stream")
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class Reply(NamedTuple):
    message: Payload | None
    """The assistant's. None after a time-out."""
    took_s: float
    """The try that answered, without those before it and the waits between them."""
    cut_off: bool = False


class Endpoint:
    """It can be pickled: the client is made, and the key read, in the process that asks."""

    def __init__(
        self, url: str, model: str, key_env: str | None, timeout: str | timedelta, options: Mapping[str, Any] | None
    ) -> None:
        require_extra("model", "openai", "A model")
        self.address, self.model = Address.of(url, key_env), model
        if not model:
            raise InputError("expected the name by which the endpoint knows the model", field="model")
        with inside("timeout"):
            self.timeout_ms = parse_duration(timeout)
            if not self.timeout_ms:
                raise InputError("expected a duration above 0")
        self.options = {name: it for name, it in {**DEFAULT_OPTIONS, **(options or {})}.items() if it is not None}
        if taken := [name for name in _OUR_FIELDS if name in self.options]:
            raise InputError(f"das-sim sets `{taken[0]}` itself", field="options")
        self._silent_s = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_client"}

    def ask(self, messages: Sequence[Payload], tools: Sequence[Payload], spent_s: float = 0.0) -> Reply:
        """`spent_s` of the time-out are gone already. Raises EpisodeError if the endpoint is down or refuses."""
        import openai

        body = {"model": self.model, "messages": messages, "tools": tools, **self.options}
        waits_s = iter(RETRY_WAITS_S)
        while True:
            try:
                return self._try(body, self.timeout_ms / 1000 - spent_s)
            except openai.APIStatusError as error:
                status, asked = error.status_code, error.response.headers.get("retry-after", "")
                if (status != 429 and status < 500) or (wait_s := next(waits_s, None)) is None:
                    raise self._fail(self._refusal(error), of_this_request=status in (400, 413, 422)) from None
                sleep(min(int(asked), LONGEST_RETRY_WAIT_S) if asked.isdecimal() else wait_s)
            except openai.APIConnectionError as error:
                if (wait_s := next(waits_s, None)) is None:
                    raise self._fail(f"cannot be reached: {self._quote(error.__cause__ or error)}") from None
                sleep(wait_s)

    def _try(self, body: Payload, allowed_s: float) -> Reply:
        import openai

        client, limits = self._client, openai.Timeout(allowed_s, connect=CONNECT_TIMEOUT_S)
        began_s = monotonic()
        try:
            text = client.post("/chat/completions", body=body, cast_to=str, options={"timeout": limits})
        except openai.APITimeoutError as error:
            if type(error.__cause__).__name__ == "ConnectTimeout":  # No model was slow: nobody is there.
                raise
            self._silent_s += allowed_s
            if self._silent_s >= LONGEST_SILENCE_S and self._silent_s > allowed_s:
                raise self._fail(f"has answered nothing for {self._silent_s:.0f} s") from None
            return Reply(None, allowed_s)
        self._silent_s, took_s = 0.0, monotonic() - began_s
        if took_s >= allowed_s:  # The client's limit is on each read, not on them all.
            return Reply(None, allowed_s)
        try:
            choice = json.loads(self._hide_key(text))["choices"][0]
            return Reply({**choice["message"], "role": "assistant"}, took_s, choice.get("finish_reason") == "length")
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._fail(f"answered with something that is no chat completion: {self._quote(text)}") from None

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        key, host = self.address.key(), self.address.host

        def set_headers(request: Any) -> None:
            # The client takes an organisation, a project and any headers from the environment. They are OpenAI's.
            for name in set(request.headers) - _PLAIN_HEADERS if host != OPENAI_HOST else ():
                del request.headers[name]
            if key:
                request.headers["authorization"] = f"Bearer {key}"

        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            event_hooks={"request": [set_headers]},
            trust_env=host not in ("localhost", "127.0.0.1", "::1"),  # A proxy cannot reach this machine's own ports.
        )
        return openai.OpenAI(base_url=self.address.url, api_key="none", max_retries=0, http_client=http)

    def _refusal(self, error: "openai.APIStatusError") -> str:
        status, variable = error.status_code, self.address.key_env
        if status in (401, 403):  # Such a body often quotes a part of the key.
            no_key = "no key was sent; name the environment variable that holds it with --key-env"
            return f"answered {status}: {f'it refuses the key in {variable}' if variable else no_key}"
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        hint = " (check the model's name, and whether the address should end in /v1)" if status == 404 else ""
        return f"answered {status}: {self._quote(said or error.response.reason_phrase)}{hint}"

    def _fail(self, problem: str, of_this_request: bool = False) -> EpisodeError:
        return (EpisodeError if of_this_request else OutageError)(f"the endpoint {self.address.url} {problem}")

    def _quote(self, said: object) -> str:
        return shorten("".join(it if it.isprintable() else " " for it in self._hide_key(str(said))[:1000]), 300)

    def _hide_key(self, text: str) -> str:
        key = self.address.key() or ""
        secret = len(key) >= SHORTEST_SECRET
        return text.replace(key, "[key]").replace(key.replace("/", r"\/"), "[key]") if secret else text
