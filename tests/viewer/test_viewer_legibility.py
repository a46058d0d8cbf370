"""All words fit their boxes, on each size of screen and in both themes."""

from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

import pytest
from playwright.sync_api import expect

from sim.files.documents import Document
from sim.tools import load_registry
from tests.viewer.browsing import pixels, seek
from tests.viewer.everything import imported, payload

pytestmark = pytest.mark.slow

WIDTHS = (390, 1280, 1920)
SCENARIOS = Path(__file__).parents[2] / "scenarios"
UNFIT = """(selector) => [...document.querySelectorAll(selector)].filter((node) => {
  const [own, card] = [node, node.closest(".card")].map((it) => it.getBoundingClientRect());
  if (own.width < 2 || node.closest(".pin")) return false;
  const badge = node.closest(".badge");
  const boxed = badge && getComputedStyle(badge).position === "absolute";
  const share = boxed && parseFloat(badge.style.getPropertyValue("--height")) / 100;
  const spills = badge?.scrollHeight > 1 + (boxed ? share * badge.offsetParent.clientHeight : badge?.clientHeight);
  const cut = node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 2;
  return cut || spills || own.right > card.right || parseFloat(getComputedStyle(node).fontSize) < 10.5;
}).map((node) => node.textContent)"""


def stock_messages():
    """By Action, every text that a bundled policy or scenario has the stage show, in each language."""
    found, tools = defaultdict(set), load_registry().actions

    def gather(data):
        if isinstance(data, dict):
            for tool, arguments in [*data.items(), (data.get("call"), data.get("with"))]:
                if (
                    isinstance(tool, str)
                    and tool in tools
                    and tool != "log_safety_event"
                    and isinstance(arguments, dict)
                ):
                    text = arguments.get("message") or arguments.get("reason") or {}
                    found[tool].update(text.values() if isinstance(text, dict) else [text])
        for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
            gather(inner)

    for path in SCENARIOS.rglob("*.yaml"):
        gather(Document.read(path).data)
    return {tools[name]: sorted(texts) for name, texts in found.items() if texts}


def test_every_stock_message_fits_its_box_in_both_languages(url_of, visit, tmp_path):
    messages = stock_messages()
    assert any("감속하세요" in text for texts in messages.values() for text in texts)
    rounds = [
        {tool: it for tool, it in zip(messages, texts, strict=True) if it} for texts in zip_longest(*messages.values())
    ]
    calls = [
        {"type": "action", "t_ms": 100 * at, "tool": tool.name, "arguments": payload(tool, True) | {field: text}}
        for at, texts in enumerate(rounds)
        for tool, text in texts.items()
        for field in {"message", "reason"} & set(tool.fields)
    ]
    end = {"type": "end", "t_ms": 100 * len(rounds)}
    page = visit(f"{url_of(imported(tmp_path, [*calls, end]))}#t=0")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        for at, texts in enumerate(rounds):
            seek(page, 100 * at)
            assert set(texts.values()) <= set(page.locator(".badge .value:visible").all_text_contents())
            assert page.evaluate(UNFIT, ".badge .value") == [], width
        sizes = page.locator(".messages .value").evaluate_all("(all) => all.map((it) => getComputedStyle(it).fontSize)")
        assert min(float(it.removesuffix("px")) for it in sizes) >= 12


def test_no_label_is_cut(risks, url_of, visit):
    page = visit(f"{url_of(risks)}#t=22")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(UNFIT, ".badge :is(.label, .value), .row-labels span, .tool :is(h4, code)") == [], width
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_theme_follows_the_system_and_then_the_button(risks, url_of, visit):
    page = visit(f"{url_of(risks)}#t=22", color_scheme="dark")
    expect(page.locator(".timeline")).to_have_css("background-color", "rgb(24, 30, 39)")
    on_dark = pixels(page, ".strips")[0].mean()
    page.click("#theme")
    expect(page.locator(".timeline")).to_have_css("background-color", "rgb(255, 255, 255)")
    seek(page, 0)
    assert on_dark < 100 < pixels(page, ".strips")[0].mean()  # of its first rule
