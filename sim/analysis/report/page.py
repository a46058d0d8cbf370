"""The parts of an HTML report, which needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim import __version__
from sim.analysis.report.tables import Table
from sim.errors import InputError, unknown
from sim.files.outputs import check_replaceable, new_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAUTION = "Crashes and driver responses follow from the driver model's assumptions. They are not road statistics."
_SIGNATURE = rb'<meta name="generator" content="das-sim [^"]* report">'


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse what `save` would refuse, before any work is done."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(unknown("ending of a report", path.suffix, [".html"]), path)
    check_replaceable(path, _SIGNATURE, overwrite)


def save(html: str, path: Path, overwrite: bool) -> Path:
    check_target(path, overwrite)
    with new_file(path, _SIGNATURE, overwrite) as staged:
        staged.write_text(html, encoding="utf-8", errors="replace")
    return path


def page(title: str, sections: Iterable[str]) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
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
    return section(shown.title, f'<div class="wide"><table>\n{body}\n</table></div>', shown.remark)


def findings(sentences: Iterable[str]) -> str:
    return section("What was found", f"<ul>{''.join(f'<li>{escape(it)}</li>' for it in sentences)}</ul>")


def cases(title: str, shown: Iterable[tuple[str, ...]]) -> str:
    """Each is a sentence, and the commands that show it."""
    items = [
        f"<li>{escape(text)}{''.join(f'<code>{escape(it)}</code>' for it in commands)}</li>"
        for text, *commands in shown
    ]
    return section(title, f"<ul>{''.join(items)}</ul>") if items else ""


def picture(figure: "Figure", title: str, remark: str = "") -> str:
    png = BytesIO()
    figure.savefig(png, format="png")
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return section(title, f'<img alt="{escape(title)}" src="{source}">', remark)


def section(title: str, content: str, remark: str = "") -> str:
    heading = f"<h2>{escape(title)}</h2>" if title else ""
    return heading + content + (f'<p class="remark">{escape(remark)}</p>' if remark else "")
