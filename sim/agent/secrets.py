"""Keeping keys out of what is recorded: a model's settings, and errors."""

import json
import re
from urllib.parse import urlsplit

from sim.errors import InputError
from sim.tools import Payload

SHORTEST_KEY = 8
"""A shorter one is often a stand-in such as EMPTY, and hiding it would garble answers."""

_SECRET_VALUE = re.compile(
    r"\b(?:sk-|gsk_|hf_|xai-|nvapi-|AIza)(?=[\w-]{0,99}[a-zA-Z\d*]{16})[\w*-]+"  # as providers issue them
    r"|\beyJ[\w-]{8,}\.[\w.-]+"  # a JSON Web Token
    r"|(?<=Bearer )[\w.~+/=-]+"
    r"|(?<=://)[^\s/@]+(?=@)"
)
_SECRET_FIELD = re.compile(
    r"(?<!cache_)(?<![be]os_)(?<!pad_)(?<!stop_)(?<!max_)"  # as in prompt_cache_key and eos_token
    r"(?:key|token|secret|password|passwd|auth|authorization|credentials?|cookie|signature|\bsig)"
    r"""[\\"']*+[:=]\s*+(?![{\[]|true|false|null)""",
    re.IGNORECASE,
)


def refuse_secrets(url: str, model: str, options: Payload, key: str | None) -> None:
    """Raise InputError if one of them holds `key`, another like it, or a field that is named as a secret."""
    for field, text in {"url": urlsplit(url).path, "model": model, "options": json.dumps(options, default=str)}.items():
        is_named = field != "model" and _SECRET_FIELD.search(text)  # Ollama's names have a colon: monkey:7b
        if is_named or _SECRET_VALUE.search(text) or without_key(text, key) != text:
            problem = "this would be recorded, and seems to hold a secret; put a key in an environment variable"
            raise InputError(f"{problem}, and name that with --key-env", field=field)


def without_key(text: str, key: str | None) -> str:
    if not key or len(key) < SHORTEST_KEY:
        return text
    return text.replace(key, "[key]").replace(key.replace("/", r"\/"), "[key]")


def without_secrets(error: str, key: str | None) -> str:
    """For what a server or proxy says in an error, where a short key and other people's keys are hidden too."""
    if key:
        error = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", without_key(error, key))
    return _SECRET_VALUE.sub("[key]", error)
