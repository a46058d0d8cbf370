"""The messages that follow a prompt, as OpenAI's API takes them: a model's calls, and their results."""

from collections.abc import Sequence

from sim.dataset.prompt.prompter import Prompt
from sim.tools import Call, Payload, to_json


def calling(calls: Sequence[Call], first: int) -> Payload:
    """The assistant's message that makes the calls, numbered from `first`. Mistral demands ids of 9 characters."""
    listed = [
        {"id": f"call{at:05}", "type": "function", "function": {"name": it.tool, "arguments": to_json(it.arguments)}}
        for at, it in enumerate(calls, first)
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed}  # Some templates fail on a null content.


def turn(calls: Sequence[Call], prompt: Prompt, earlier: Sequence[Payload]) -> list[Payload]:
    """The calls and their results, to follow the `earlier` messages. An Action's result is an empty object."""
    asking = calling(calls, sum(message["role"] == "tool" for message in earlier))
    results = [
        {"role": "tool", "name": call.tool, "content": prompt.result(call.tool) or "{}", "tool_call_id": listed["id"]}
        for call, listed in zip(calls, asking["tool_calls"], strict=True)
    ]
    return [asking, *results]
