"""The files of static/ as one page that asks the network for nothing, with or without an episode inside."""

import gzip
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from sim.errors import InputError
from sim.files.durations import MINUTE_MS, format_duration
from sim.playback.messages import Messages
from sim.tools import to_json
from sim.viewer.documents import EpisodeDocuments, excerpt_overview

LONGEST_MS = 120 * MINUTE_MS
CLIP_MS = MINUTE_MS
"""A file's clips are longer than a server's, since long clips compress better."""
MOST_LEVELS = 4

STATIC = Path(__file__).parent / "static"

_INCLUDE = re.compile(r"<!-- include (\S+) -->")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)


def write(path: Path, messages: Messages, _frames: object) -> None:
    """Write the viewer with one episode as a single file. Each document is compressed by itself."""
    if (length_ms := messages.until_ms - messages.from_ms) > LONGEST_MS:
        raise InputError(
            f"a page holds up to {format_duration(LONGEST_MS)}, and this is {format_duration(length_ms)}. "
            "Choose a part with --from and --until, or watch all of it with `sim view`"
        )
    episode, documents = messages.episode.episode, EpisodeDocuments(messages, CLIP_MS, MOST_LEVELS)
    elements = [_element("recordings", to_json([excerpt_overview(messages)]))]
    elements += (_element(f"{episode}/{name}", documents.read(name) or "") for name in documents.paths())
    path.write_bytes(assemble("\n".join(elements)).encode())


def _element(path: str, text: str) -> str:
    packed = b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
    return f'<script type="application/gzip" id="data/{path}">{packed}</script>'


def assemble(documents: str = "") -> str:
    """The page with the elements that hold its documents or, with none, the page that asks its server for them."""
    style = "".join(path.read_text(encoding="utf-8") for path in sorted(STATIC.glob("*.css")))
    script = _linked("main.js")
    policy = [
        "default-src 'none'",
        f"script-src {_digest(script)}",
        f"style-src {_digest(style)}",
        "img-src data:",
        f"connect-src {'none' if documents else 'self'!r}",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    generated = {
        "policy": f'<meta http-equiv="Content-Security-Policy" content="{"; ".join(policy)}">',
        "style": f"<style>{style}</style>",
        "documents": documents,
        "script": f'<script type="module">{script}</script>',
    }

    def included(name: str) -> str:
        return generated[name] if name in generated else _INCLUDE.sub(lambda found: included(found[1]), _text(name))

    return included("index.html")


def _linked(entry: str) -> str:
    """A module after all that it imports, each in a scope of its own: a page opened as a file cannot import others."""
    scopes: dict[str, str] = {}

    def add(name: str) -> None:
        source = _text(name)
        for _, needed in _IMPORT.findall(source):
            if needed not in scopes:
                add(needed)
        body = _EXPORT.sub("", _IMPORT.sub(r'const \1 = modules["\2"];', source))
        scopes[name] = (
            f'modules["{name}"] = (() => {{\n{body}return {{ {", ".join(_EXPORT.findall(source))} }};\n}})();\n'
        )

    add(entry)
    return "const modules = {};\n" + "".join(scopes.values())


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
