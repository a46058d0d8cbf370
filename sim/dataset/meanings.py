"""Which of a policy's messages a model's own wording means, judged by its words and with no language model."""

import re
from collections.abc import Collection
from functools import lru_cache

LEAST_LIKENESS = 0.5
"""The Dice coefficient of two texts' concepts, below which they have nothing to do with each other."""

# Model-written. Each key stands for the wordings after it, and the first that fits is taken.
_SYNONYMS = {
    "NOT": r"\b(?:not|no|never|cannot|ignore|without)\b|n't\b|지 ?(?:마|말|않|못)\S*|없\S*|\b[안못] ",
    "FASTER": r"\b(?:speed up|accelerat\w+|faster|increase (?:your )?speed)\b|(?:가속|속도를? [높올내])[^\s지]*",
    "CLEAR": r"\b(?:all (?:is )?(?:clear|well|good)|fine|okay|ok)\b|괜찮[^\s지]*",
    "AWAY": r"\b(?:away|off|let go|release|close your)\b|놓으[^\s지]*|떼[^\s지]*",
    "SLOW": r"\b(?:slow(?:er)?(?: down)?|(?:reduce|lower|cut) (?:your )?speed|decelerate)\b"
    r"|(?:감속|서행)[^\s지]*|속도를? (?:줄|낮)[^\s지]*",
    "BRAKE": r"\b(?:brak(?:e|es|ing)|stop|halt|pull over)\b|(?:제동|브레이크|정지|정차|멈추)[^\s지]*",
    "LOOK": r"\b(?:look|watch|(?:keep )?(?:your )?eyes|pay attention|focus)\b|(?:주시|보세|보십|살피)[^\s지]*",
    "AHEAD": r"\b(?:ahead|forward|in front|road)\b|(?:전방|앞)[^\s지]*",
    "HOLD": r"\b(?:hold|grip|grab|(?:put |keep )?(?:your |both )?hands)\b|잡[^\s지]*",
    "WHEEL": r"\b(?:steering wheel|steering|wheel)\b|(?:핸들|운전대|스티어링)[^\s지]*",
    "NOW": r"\b(?:now|immediately|at once|right away)\b|즉시|지금|당장|바로",
    "DROWSY": r"\b(?:drows\w+|sleep\w*|tired\w*|fatigue\w*)\b|(?:졸음|졸리|졸려|피곤|피로)[^\s지]*",
    "REST": r"\b(?:rest|break)\b|(?:휴식|쉬)[^\s지]*",
    "VEHICLE": r"\b(?:vehicle|car)\b|(?:차량|자동차)[^\s지]*",
    "SLIPPERY": r"\b(?:slippery|slick|icy|ice)\b|(?:미끄|빙판|결빙)[^\s지]*",
    "REAR": r"\b(?:rear|back)\b|뒷|뒤",
    "DANGER": r"\b(?:hazard|danger|risk)\w*|위험[^\s지]*",
}
_REVERSING = frozenset({"NOT", "FASTER", "CLEAR", "AWAY"})
"""A text with one of these means something else than a text without it, however alike they are."""
_FILLER = re.compile("an?|the|is|are|ha(?:s|ve)|been|to|o[fnr]|in|for|and|your?|it?|please|[주하]세요|있습니다")
_CONCEPT = re.compile("|".join(f"(?P<{name}>{it})" for name, it in _SYNONYMS.items()) + r"|\d+(?:\.\d+)?|[^\W_]+")
_STEM_LETTERS, _STEM_SYLLABLES = 5, 2


def meant(text: str, messages: Collection[str]) -> set[str]:
    """Those of `messages` that are nearest to `text`. None if it is far from all, or says the opposite."""
    if text in messages:
        return {text}
    said = _concepts(text)
    likeness = {it: _likeness(said, _concepts(it)) for it in messages}
    best = max([LEAST_LIKENESS, *likeness.values()])
    return {message for message, it in likeness.items() if it == best}


def _likeness(said: frozenset[str], known: frozenset[str]) -> float:
    numbers = {it for it in said ^ known if it[0].isdigit()}
    if (said ^ known) & _REVERSING or (numbers & said and numbers & known):
        return 0.0
    return 2 * len(said & known) / max(len(said) + len(known), 1)


@lru_cache(maxsize=4096)
def _concepts(text: str) -> frozenset[str]:
    found = _CONCEPT.finditer(text.lower().replace("_", " ").replace("\u2019", "'"))
    return frozenset(it.lastgroup or _stem(it[0]) for it in found if not _FILLER.fullmatch(it[0]))


def _stem(word: str) -> str:
    return word if word[0].isdigit() else word[: _STEM_LETTERS if word.isascii() else _STEM_SYLLABLES]
