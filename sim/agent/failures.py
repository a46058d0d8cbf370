"""What a server's errors and token counts say about the cause of a failure."""

import re
from collections.abc import Iterable

FAILED_ANSWER = re.compile(
    r"error parsing tool call|XML syntax error|expected element type <"  # Ollama
    r"|Failed to parse (?:input at pos|tool call)|output that does not match the expected"  # llama.cpp
    r"|tool_use_failed"  # Groq
    r"|content_filter|invalid_prompt"  # Azure and OpenAI
)
"""In the body of an error that stands for one answer, which was malformed or withheld."""
TOO_LONG = re.compile(r"context (?:size|length|window)|maximum model length")
LARGER_CONTEXT = (
    "serve the model with a larger context: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, "
    "--max-model-len for vLLM"
)

SMALLEST_WINDOW = 256
MOST_BYTES_A_TOKEN = 7
"""A whole request has 3 to 6 bytes for each token, by the chat template."""


def hint(status: int, said: str, options: Iterable[str]) -> str | None:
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


def may_be_cut(prompt_tokens: int, request_bytes: int) -> bool:
    """Ollama cuts a prompt to its window or half of it, give or take a few tokens, and windows are round numbers."""
    is_round = any((prompt_tokens + 4) % step <= 8 for step in (500, 512))
    return prompt_tokens >= SMALLEST_WINDOW and (is_round or request_bytes > MOST_BYTES_A_TOKEN * prompt_tokens)
