"""Reading the calls in a model's answer, in any of the usual shapes."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from sim.tools import Call

_CALLING_ENDS = ("tool_calls", "function_call", "tool_use")
_PROPER_ENDS = ("stop", "eos", "eos_token", "stop_sequence", "end_turn", *_CALLING_ENDS)
_TOKEN_LIMITS = ("length", "model_length", "max_tokens", "max_output_tokens")

_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_FENCED = re.compile(r"\A```\w*(.*)```\Z", re.DOTALL)
_JSON_CALLS = re.compile(r'\A\[?\{|(?:\[\s*)?\{\s*"(?:name|arguments)"\s*:')
_OTHER_SYNTAX = re.compile(
    r'\b[a-z0-9]++_\w++(?:\(|\s*\{)|Action Input:|"arguments"\s*:|to=functions\.|\[TOOL_CALLS\]'
    r"|<[^<>\s]{0,20}(?:tool|function|invoke|python_tag)"
)
_SPECIAL_TOKEN = re.compile(r"<\|im_start\|>assistant|<[^<>\s]{1,40}>|\[/?[A-Z_]{3,20}\]")
# A server that stops at the closing tag leaves it out.
_TAGGED = re.compile(r"<(tool_call|start_function_call)>(.*?)(?=</tool_call>|<end_function_call>|<\1>|\Z)", re.DOTALL)
_GEMMA_CALL = re.compile(r"\s*call:\s*([\w.-]+)\s*(\{.*\})\s*", re.DOTALL)
_GEMMA_TOKEN = re.compile(r'<escape>(.*?)<escape>|"(?:[^"\\]|\\.)*"|\b([A-Za-z_]\w*+)(?=\s*:)', re.DOTALL)
_STRAY_CALL = re.compile(r"</tool_call>|<end_function_call>|<escape>|\bcall:\w+\{|<function=|\[TOOL_CALLS\]\s*\w")
WRAPPERS = ("prediction", "response", "output", "completion", "generated_text", "answer", "body", "message")


class ModelAnswer(NamedTuple):
    """What a model said, as calls and text."""

    calls: list[Call]
    """Not yet checked against any schema. Arguments that are not JSON stay as their text."""
    text: str = ""
    problem: str | None = None
    """Why the answer, or a part of it, could not be read. An unreadable answer is no abstention."""


def parse_answer(answer: Any, actions: Collection[str] = ()) -> ModelAnswer:
    """Reads an OpenAI message or response (a dict or the client's object), a conversation's last message, a list of
    calls, or text with calls in FunctionGemma's syntax, in Qwen's and Hermes's, or as JSON. Never raises.

    An answer with no call and no problem is an abstention: a finished reply that names none of the `actions`.
    """
    try:
        read = _read(answer.model_dump() if hasattr(answer, "model_dump") else answer)
    except RecursionError:
        return ModelAnswer([], problem="the answer is nested too deeply")
    if not read.calls:
        return read._replace(problem=read.problem or _why_no_abstention(read.text, actions))
    return read._replace(calls=[_without_nulls(call) if call.tool in actions else call for call in read.calls])


def _without_nulls(call: Call) -> Call:
    """Models write null for an argument that they leave out."""
    if not isinstance(call.arguments, dict):
        return call
    return call._replace(arguments={name: value for name, value in call.arguments.items() if value is not None})


def _why_no_abstention(text: str, actions: Collection[str]) -> str | None:
    if _OTHER_SYNTAX.search(text):
        return "a call is in a syntax that is not read"
    if not _SPECIAL_TOKEN.sub("", text).strip():
        return "the answer has neither a call nor a reply"
    for name in actions:
        spelt = re.escape(name).replace("_", r"(?:\\?_|-)?")  # Also in camel case, or escaped for Markdown.
        if re.search(rf"(?<![a-z]){spelt}(?![a-z])", text, re.IGNORECASE):
            return f"the answer names {name}, but makes no call that can be read"
    return None


def _why_unfinished(answer: dict[str, Any], read: ModelAnswer) -> str | None:
    """What a server says beside the answer, in OpenAI's, Ollama's or Anthropic's fields."""
    if error := answer.get("error"):
        return f"the request failed: {error}"
    if answer.get("refusal") or "refusal" in (answer.get("type"), answer.get("stop_reason")):
        return "the model refused to answer"
    end = str(answer.get("finish_reason") or answer.get("done_reason") or "stop").lower()
    if end in _TOKEN_LIMITS or answer.get("stop_reason") in _TOKEN_LIMITS:
        return "the answer was cut off at the token limit"
    if end not in _PROPER_ENDS:
        return f"the server ended the answer with {end!r}"
    if answer.get("done") is False or answer.get("status") == "incomplete":
        return "the server did not finish the answer"
    if end in _CALLING_ENDS and not read.calls and not read.problem:
        return "the server reports a call, but gives none"
    return None


def _read(answer: Any) -> ModelAnswer:
    read = _read_content(answer)
    unfinished = _why_unfinished(answer, read) if isinstance(answer, dict) else None
    return read._replace(problem=unfinished or read.problem)


def _read_content(answer: Any) -> ModelAnswer:
    match answer:
        case str():
            return _read_text(answer)
        case {"choices": [first, *_]}:
            return _read(first)
        # Before `messages`: a row with the model's answer added to it still holds its label there.
        case dict() if keys := [key for key in WRAPPERS if key in answer]:
            return _read(answer[keys[0]])
        case {"messages": [*_, {"role": "assistant" | "model"} as last]} | [_, *_, {"role": "assistant"} as last]:
            return _read(last)
        case {"tool_calls": [_, *_] as calls}:
            return _merged([_read_call(call) for call in calls])._replace(text=str(answer.get("content") or ""))
        case {"function_call": dict() as call}:
            return _read_call(call)
        case {"function": dict()} | {"name": str(), "arguments": _} | {"name": str(), "parameters": _}:
            return _read_call(answer)
        case {"type": "reasoning" | "thinking"}:
            return ModelAnswer([])
        case {"role": "assistant" | "model"} | {"content": _} | {"tool_calls": [] | None}:
            return _read(answer.get("content") or "")
        case list():
            return _merged([_read(part) for part in answer])
        case {"text": str() as text}:
            return _read_text(text)
    return ModelAnswer([], problem="expected an assistant's message, a response, or text")


def _read_text(text: str) -> ModelAnswer:
    text = _THINKING.sub("", text).strip()
    if text.startswith("<think>"):
        return ModelAnswer([], text, "the answer ends while the model is still thinking")
    if tagged := _TAGGED.findall(text):
        calls = [_read_json_call(body) if tag == "tool_call" else _read_gemma_call(body) for tag, body in tagged]
        return _merged(calls)._replace(text=text.partition(f"<{tagged[0][0]}>")[0].strip())
    if _STRAY_CALL.search(text):
        return ModelAnswer([], text, "a call lacks its opening tag")
    try:
        return _read_json_among(_FENCED.sub(r"\1", text).strip())
    except ValueError as error:
        return ModelAnswer([], text, f"not valid JSON: {error}")


def _read_json_among(text: str) -> ModelAnswer:
    parts, end = [], 0
    while found := _JSON_CALLS.search(text, end):
        value, end = _decoder.raw_decode(text, found.start())
        parts.append(_read(value))
    return _merged(parts)._replace(text=text)


def _read_json_call(body: str) -> ModelAnswer:
    try:
        return _read_call(_decoder.decode(body))
    except ValueError as error:
        return ModelAnswer([], problem=f"a call is not valid JSON: {error}")


def _read_gemma_call(body: str) -> ModelAnswer:
    def quoted(token: re.Match[str]) -> str:
        return json.dumps(token[token.lastindex]) if token.lastindex else token[0]

    if not (call := _GEMMA_CALL.fullmatch(body)):
        return ModelAnswer([], problem="expected call:NAME{...} after <start_function_call>")
    return _read_call({"name": call[1], "arguments": _GEMMA_TOKEN.sub(quoted, call[2])})


def _read_call(call: Any) -> ModelAnswer:
    match call:
        case {"function": dict() as function}:
            return _read_call(function)
        case {"name": str() as name}:
            arguments = call.get("arguments", call.get("parameters")) or {}
            try:
                arguments = _decoder.decode(arguments) if isinstance(arguments, str) else arguments
            except ValueError as error:
                return ModelAnswer(
                    [Call(name, arguments)], problem=f"the arguments of {name} are not valid JSON: {error}"
                )
            return ModelAnswer([Call(name, arguments)])
    return ModelAnswer([], problem="a call has no name")


def _merged(parts: list[ModelAnswer]) -> ModelAnswer:
    problem = next((part.problem for part in parts if part.problem), None)
    return ModelAnswer([call for part in parts for call in part.calls], "".join(part.text for part in parts), problem)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)
