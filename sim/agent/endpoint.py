"""A client for one OpenAI-compatible endpoint: it times requests, retries them, and names the cause of a failure."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from datetime import timedelta
from functools import cached_property
from textwrap import shorten
from threading import Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.agent.credentials import OPENAI_HOST, Address, refuse_secrets, without_key, without_secrets
from sim.errors import EpisodeError, InputError, OutageError, inside, require_extra
from sim.files.durations import parse_duration
from sim.tools import Payload, to_json

if TYPE_CHECKING:
    import openai

FAILED_ANSWER = re.compile(
    r"error parsing tool call|XML syntax error|expected element type <"  # Ollama
    r"|Failed to parse (?:input at pos|tool call)|output that does not match the expected"  # llama.cpp
    r"|tool_use_failed"  # Groq
    r"|content_filter|invalid_prompt"  # Azure and OpenAI
)
"""Matches an error which says that one answer was malformed or withheld, though the server is well."""
TOO_LONG = re.compile(r"context (?:size|length|window)|maximum model length")
LARGER_CONTEXT = (
    "serve the model with a larger context: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, "
    "--max-model-len for vLLM"
)

SMALLEST_WINDOW = 256
MOST_BYTES_A_TOKEN = 7
"""A whole request has 3 to 6 bytes for each token, depending on the chat template."""

DEFAULT_TIMEOUT = "30s"
DEFAULT_OPTIONS = {"temperature": 0}
RETRY_WAITS_S = (0.5, 1.0, 2.0)
LONGEST_RETRY_WAIT_S = 30
CONNECT_TIMEOUT_S = 5
LONGEST_SILENCE_S = 120
"""An endpoint is down once time-outs in a row add up to this."""

_OUR_FIELDS = ("model", "messages", "tools", "stream")
_GREETING = ({"role": "user", "content": "Say hello."},)
_PADDING = "\nThat is all there is to say."
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class Reply(NamedTuple):
    choice: Payload | None
    """For `parse_answer`: the assistant's `message`, with its `finish_reason` or an `error`. None after a time-out."""
    took_s: float
    """The time of the attempt that was answered, without earlier attempts and the waits between them."""
    prompt_tokens: int = 0
    """As the server counts them, if it does."""
    by_ollama: bool = False


class _TransientError(Exception):
    """A failure that is worth a retry. The status is None if there was no connection."""

    def __init__(self, problem: str, status: int | None = None, retry_after: str = "") -> None:
        super().__init__(problem)
        self.status, self.retry_after = status, retry_after


class Endpoint:
    """One model at one address. It can be pickled: each process makes its own client and reads the key itself."""

    _silent_s = 0.0

    def __init__(
        self, url: str, model: str, key_env: str | None, timeout: str | timedelta, options: Mapping[str, Any] | None
    ) -> None:
        require_extra("model", "openai", "A model")
        self.address, self.model = Address.parse(url, key_env), model
        if not model:
            raise InputError("expected the name by which the endpoint knows the model", field="model")
        with inside("timeout"):
            self.timeout_ms = parse_duration(timeout)
            if not self.timeout_ms:
                raise InputError("expected a duration above 0")
        self.options = {name: it for name, it in {**DEFAULT_OPTIONS, **(options or {})}.items() if it is not None}
        if taken := [name for name in _OUR_FIELDS if name in self.options]:
            raise InputError(f"das-sim sets `{taken[0]}` itself", field="options")
        refuse_secrets(self.address.url, model, self.options, self.address.key())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def request(self, messages: Sequence[Payload], tools: Sequence[Payload]) -> Payload:
        return {"model": self.model, "messages": messages, "tools": tools, **self.options}

    def ask(self, messages: Sequence[Payload], tools: Sequence[Payload], spent_s: float = 0.0) -> Reply:
        """The model's reply, within what is left of the time-out after `spent_s`.

        Raises OutageError if other requests would fare no better, and EpisodeError if only this one fails.
        """
        request = self.request(messages, tools)
        reply = self._retry(request, self.timeout_ms / 1000 - spent_s)
        if self._was_cut(request, reply):
            raise self._outage(f"cut the prompt to {reply.prompt_tokens:,} tokens ({LARGER_CONTEXT})")
        return reply

    def _was_cut(self, request: Payload, reply: Reply) -> bool:
        """Whether the server cut the prompt. None says so, but it then counts a longer prompt as no more tokens."""
        system, user, *later = request["messages"]
        may_drop_turns = reply.by_ollama and later  # It drops the oldest messages, which leaves any count.
        size = len(to_json([request["messages"], request["tools"]]))
        if not (may_drop_turns or _may_be_cut(reply.prompt_tokens, size)):
            return False
        longer = self._probe(request, [system, {**user, "content": f"{user['content']}{_PADDING}"}, *later])
        return longer is not None and longer.prompt_tokens == reply.prompt_tokens > 0

    def _probe(self, request: Payload, messages: Sequence[Payload]) -> Reply | None:
        """One try of the request with other messages. None if it is not answered."""
        try:
            reply = self._attempt({**request, "messages": messages}, self.timeout_ms / 1000)
        except (_TransientError, EpisodeError):
            return None
        return reply if reply.choice else None

    def _retry(self, request: Payload, allowed_s: float) -> Reply:
        waits_s, is_up = iter(RETRY_WAITS_S), False
        while True:
            try:
                return self._attempt(request, allowed_s)
            except _TransientError as error:
                if (wait_s := next(waits_s, None)) is not None:
                    if error.retry_after.isdecimal():
                        wait_s = min(int(error.retry_after), LONGEST_RETRY_WAIT_S)
                    sleep(wait_s)
                elif is_up and error.status == 500:
                    raise EpisodeError(f"the endpoint {self.address.url} {error}, though it answers others") from None
                elif error.status == 500 and self._probe(request, _GREETING):
                    is_up = True  # Or it has just come back, which one more try shows.
                else:
                    raise self._outage(str(error)) from None

    def _attempt(self, request: Payload, allowed_s: float) -> Reply:
        import openai

        client, began_s = self._client, monotonic()
        try:
            text = self._post(client, request, allowed_s)
        except openai.APIStatusError as error:
            return self._read_error(request, error, monotonic() - began_s)
        except (TimeoutError, openai.APIConnectionError) as error:
            timed_out = isinstance(error, TimeoutError | openai.APITimeoutError)
            if not timed_out or type(error.__cause__).__name__ == "ConnectTimeout":  # No model was slow.
                raise _TransientError(f"cannot be reached: {self._quote(error.__cause__ or error)}") from None
            self._silent_s += allowed_s
            if self._silent_s >= LONGEST_SILENCE_S and self._silent_s > allowed_s:
                raise self._outage(f"has answered nothing for {self._silent_s:.0f} s") from None
            return Reply(None, allowed_s)
        self._silent_s, took_s = 0.0, monotonic() - began_s
        return self._read_completion(text, took_s) if took_s < allowed_s else Reply(None, allowed_s)

    def _post(self, client: "openai.OpenAI", request: Payload, allowed_s: float) -> str:
        """The response's body. Fetched in a thread, as the client's time-out misses a server that trickles bytes."""
        import openai

        # Connecting gives up first, so that an absent server is not taken for a slow model.
        limits = openai.Timeout(allowed_s, connect=min(CONNECT_TIMEOUT_S, 0.9 * self.timeout_ms / 1000))
        answer: Future[str] = Future()

        def post() -> None:
            try:
                answer.set_result(
                    client.post("/chat/completions", body=request, cast_to=str, options={"timeout": limits})
                )
            except Exception as error:
                answer.set_exception(error)

        Thread(target=post, daemon=True).start()
        try:
            return answer.result(allowed_s)
        finally:
            if not answer.done():  # Hanging up ends the thread, and frees the server.
                vars(self).pop("_client", None)
                client.close()

    def _read_completion(self, text: str, took_s: float) -> Reply:
        try:
            completion = json.loads(without_key(text, self.address.key()))
            first, tokens = completion["choices"][0], (completion.get("usage") or {}).get("prompt_tokens")
            choice = {"message": {**first["message"], "role": "assistant"}, "finish_reason": first.get("finish_reason")}
            return Reply(choice, took_s, int(tokens or 0), completion.get("system_fingerprint") == "fp_ollama")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = f"answered with something that is no chat completion: {self._quote(text)}"
        # A server that has begun to send keep-alive bytes can no longer give its error a status.
        raise _TransientError(problem) if '"error"' in text else self._outage(problem)

    def _read_error(self, request: Payload, error: "openai.APIStatusError", took_s: float) -> Reply:
        """The Reply for an error that is about this one answer. Any other error is raised, with its cause."""
        status, variable = error.status_code, self.address.key_env
        if status in (401, 403):  # Such a body often quotes a part of the key.
            no_key = "no key was sent; name the environment variable that holds it with --key-env"
            why = f"it refuses the key in {variable}" if variable else no_key
            raise self._outage(f"answered {status}: {why}") from None
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        problem = f"answered {status}: {self._quote(said or error.response.reason_phrase)}"
        if status in (400, 500) and FAILED_ANSWER.search(str(error.body)):
            self._silent_s = 0.0
            return Reply({"message": {}, "error": f"the server {problem}"}, took_s)
        if TOO_LONG.search(said) and sum(it["role"] == "assistant" for it in request["messages"]) > 1:
            raise EpisodeError(f"the model read on until its context was full: the endpoint {problem}") from None
        if advice := _advice(status, said, self.options):
            raise self._outage(f"{problem} ({advice})") from None
        if status in (408, 429) or status >= 500:
            raise _TransientError(problem, status, error.response.headers.get("retry-after", ""))
        raise self._outage(problem) from None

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

    def _outage(self, problem: str) -> OutageError:
        return OutageError(f"the endpoint {self.address.url} {problem}")

    def _quote(self, said: object) -> str:
        hidden = without_secrets(str(said), self.address.key())
        return shorten("".join(it if it.isprintable() else " " for it in hidden[:1000]), 300)


def _advice(status: int, said: str, options: Iterable[str]) -> str | None:
    """What to change, for an error that a setting of ours or the server's has caused."""
    if TOO_LONG.search(said):
        return LARGER_CONTEXT
    if "--tool-call-parser" in said:
        return "start vLLM with --enable-auto-tool-choice and the --tool-call-parser of your model"
    if "--jinja" in said:
        return "start llama-server with --jinja"
    if "does not support tools" in said:
        return "choose a model whose chat template supports tools"
    if status == 404:
        return "check the model's name, and whether the address should end in /v1"
    if status not in (400, 422):
        return None
    if named := [name for name in options if re.search(rf"\b{re.escape(name)}\b", said)]:
        return f"change {named[0]}, or leave it out with --model-option {named[0]}=null"
    return "check --model-option, and that the server is set up for tool calls"


def _may_be_cut(prompt_tokens: int, request_bytes: int) -> bool:
    """Ollama cuts a prompt to its window or half of it, give or take a few tokens, and windows are round numbers."""
    is_round = any((prompt_tokens + 4) % step <= 8 for step in (500, 512))
    return prompt_tokens >= SMALLEST_WINDOW and (is_round or request_bytes > MOST_BYTES_A_TOKEN * prompt_tokens)
