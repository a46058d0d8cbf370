"""Where an endpoint is, and which key may go there. No message here repeats what may be a secret."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from sim.errors import InputError

OPENAI_HOST = "api.openai.com"
OPENAI_KEY = "OPENAI_API_KEY"


@dataclass(frozen=True)
class Address:
    url: str
    key_env: str | None
    """The environment variable that holds the key. Each process reads its own."""

    @classmethod
    def of(cls, url: str, key_env: str | None) -> "Address":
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
