"""One HTML file that needs no other, and runs no script."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from sim import __version__
from sim.analysis.report.tables import Table

SIGNATURE = rb'<meta name="generator" content="das-sim [^"]* report">'


def page(title: str, sections: Iterable[str]) -> str:
    """`sections` are HTML, as the functions below make it."""
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    body = "\n".join(sections)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="das-sim {__version__} report">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>
<h1>{escape(title)}</h1>
{body}
</body>
</html>
"""


def notes(texts: Iterable[str]) -> str:
    return "".join(f'<p class="note">{escape(text)}</p>' for text in texts)


def table(shown: Table) -> str:
    numeric = [any(type(value) in (int, float) for value in column) for column in zip(*shown.rows, strict=True)]

    def cells(tag: str, row: Iterable[Any]) -> Iterator[str]:
        for value, is_number in zip(row, numeric, strict=True):
            text = "-" if value is None else f"{value:,}" if type(value) in (int, float) else escape(str(value))
            yield f'<{tag} class="number">{text}</{tag}>' if is_number else f"<{tag}>{text}</{tag}>"

    rows = [cells("th", shown.header)] if shown.header else []
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in (*rows, *(cells("td", row) for row in shown.rows)))
    return _section(shown.title, f'<div class="wide"><table>\n{body}\n</table></div>', shown.remark)


def worst(title: str, episodes: list[dict[str, Any]]) -> str:
    items = [
        f"<li>Episode {it['episode']} of {escape(it['scenario'])}: {escape(it['why'])}"
        f"<code>{escape(it['command'])}</code></li>"
        for it in episodes
    ]
    return _section(title, f"<ul>{''.join(items)}</ul>") if items else ""


def picture(title: str, figure: Figure, remark: str) -> str:
    png = BytesIO()
    figure.savefig(png, format="png")
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return _section(title, f'<img alt="{escape(title)}" src="{source}">', remark)


def _section(title: str, content: str, remark: str = "") -> str:
    heading = f"<h2>{escape(title)}</h2>" if title else ""
    return heading + content + (f'<p class="remark">{escape(remark)}</p>' if remark else "")
