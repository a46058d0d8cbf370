"""Which key may go to which address, and keeping keys out of recordings and error messages."""

import json
import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from sim.errors import InputError
from sim.tools import Payload

OPENAI_HOST = "api.openai.com"
OPENAI_KEY = "OPENAI_API_KEY"
SHORTEST_KEY = 8
"""A shorter key is often a placeholder such as EMPTY, and hiding it would garble answers."""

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


@dataclass(frozen=True)
class Address:
    """An endpoint's URL, and where its key comes from. No error of this class repeats what may be a secret."""

    url: str
    key_env: str | None
    """The environment variable that holds the key. Each process reads its own."""

    @classmethod
    def parse(cls, url: str, key_env: str | None) -> "Address":
        """Unless a variable is named, OpenAI's key goes to OpenAI, and no key to anyone else."""
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        if re.search(r"[@?#]", url):
            problem = "the address is recorded, so it may hold no user, password or query; give a key with --key-env"
            raise InputError(problem, field="url")
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not re.fullmatch(r"[!-~]+", url):
            raise InputError("expected an address such as http://127.0.0.1:8080/v1", field="url")
        if key_env is None and (parts.scheme, parts.netloc.lower()) == ("https", OPENAI_HOST):
            key_env = OPENAI_KEY
        address = cls(url, key_env)
        address.key()
        return address

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def key(self) -> str | None:
        if self.key_env is None:
            return None
        if not (key := os.environ.get(self.key_env, "").strip()):
            # What was given as a name may be the key itself.
            name = self.key_env if re.fullmatch(r"[A-Z]+(_[A-Z]+)+", self.key_env) else "of that name"
            raise InputError(f"the environment variable {name} is not set; it should hold the key", field="key_env")
        if not re.fullmatch(r"[!-~]+", key):
            raise InputError(f"{self.key_env} holds a space or a character that no key has", field="key_env")
        return key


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
    """A server's or proxy's error text with the key hidden, however short, and anything else that looks like one."""
    if key:
        error = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", without_key(error, key))
    return _SECRET_VALUE.sub("[key]", error)
