"""Which requests a server on the user's machine answers, given that any web page they open can send it one."""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from sim.errors import InputError

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origins:
    """Allows programs that are no browser, the server's own pages, pages from localhost, and the origins given."""

    def __init__(self, listening_on: str, allowed: Iterable[str] = ()) -> None:
        self._allowed = set(map(_normalised, allowed))
        self._names = {listening_on.lower(), *(_host_of(origin) for origin in self._allowed)} - {""}

    def refusal(self, hosts: list[str], origins: list[str]) -> str | None:
        """Why a request with these Host and Origin headers is refused, if it is."""
        # A stranger's page can make its own name resolve to this machine. It then is of the same origin as the
        # server, and only Host gives it away. That cannot be done with an address, or with localhost.
        name = _host_of(f"//{hosts[0]}") if len(hosts) == 1 else ""
        if not (_is_local(name) or _is_address(name) or name in self._names):
            return "This server is not known by that name. Use its address, or name it with --allow-origin http://NAME."
        for origin in map(str.lower, origins):
            own = origin == f"http://{hosts[0].lower()}"
            if not (own or _is_local(_host_of(origin)) or {origin, "*"} & self._allowed):
                return "Pages of that origin may not connect. Allow it with --allow-origin."
        return None


def _normalised(origin: str) -> str:
    """As a browser spells it."""
    if origin in ("*", "null"):
        return origin
    try:
        parts = urlsplit(origin.strip().lower())
        if parts.scheme and parts.hostname:
            return f"{parts.scheme}://{parts.netloc.removesuffix(f':{_DEFAULT_PORTS.get(parts.scheme)}')}"
    except ValueError:
        pass
    raise InputError(f"expected an origin such as https://example.com:8080; got {origin!r}", field="allow-origin")


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _is_local(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost") or (_is_address(name) and ip_address(name).is_loopback)
