"""Rule files: their shape, what they inherit, and how they become a policy."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sim.conditions import parse_condition
from sim.conditions.parser import LONGEST_CONDITION
from sim.errors import InputError, inside, unknown
from sim.files import bundled
from sim.files.documents import Document
from sim.files.parameters import blame_settings, fill, named_in
from sim.files.validation import Duration, Repeat, Strict, validate
from sim.policy.rules import Rule, RuleCall, RulePolicy
from sim.tools import CheckedCall, Registry

DEFAULT_LANGUAGE = "en"
BUNDLED_LANGUAGES = (DEFAULT_LANGUAGE, "ko")
MOST_RULES = 1000
MOST_ANCESTORS = 30

_NAME = re.compile(r"([<>=]\s*)?(?<![\w.$])([A-Za-z_]\w*)(?![\w.])")
_Entries = dict[str, tuple[Document, Any]]
"""By name: the file that each comes from, and what that says."""


class RuleEntry(Strict):
    when: str
    """The rule wants its calls while this condition holds."""
    call: dict[str, dict[str, Any]] = Field(min_length=1)
    """Arguments by Action. A text may be given by language: {en: ..., ko: ...}."""
    repeat: Repeat | None = None
    """The least time between two equal calls. Each Action has a default."""
    hold: Duration = 0
    """Once made, a call that is still in effect stays wanted this long, so that it does not flap with its cause."""
    priority: int = 0
    """For each Action, the rule with the highest priority wins."""


class RuleFile(Strict):
    description: str = ""
    extends: str | None = None
    """A bundled policy or a file, whose parameters and rules this one starts from."""
    parameters: dict[str, Any] = {}
    """Values for $name, which --set policy.name=VALUE changes."""
    conditions: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field({}, max_length=MOST_RULES)
    """Conditions with a name, by which rules and later ones use them."""
    rules: dict[str, dict[str, Any] | None] = Field({}, max_length=MOST_RULES)
    """A rule replaces the inherited one of the same name; null removes it."""


def read_rule_policy(
    name: str,
    document: Document,
    registry: Registry,
    settings: Mapping[str, Any],
    language: str,
    known_languages: Collection[str] = BUNDLED_LANGUAGES,
) -> RulePolicy:
    parameters, conditions, entries = _inherit(document, seen=())
    named = _written_out(conditions, registry, parameters)
    for setting in settings:
        if setting not in parameters:
            raise InputError(unknown(f"parameter of policy {name}", setting, parameters), field=f"policy.{setting}")
    parameters |= settings
    rules, languages = [], dict.fromkeys(known_languages)
    for rule_name, (source, entry) in entries.items():
        try:
            with source.blame("rules", rule_name):
                if isinstance(entry.get("when"), str):
                    entries[rule_name] = source, entry | {"when": _with_names(entry["when"], named)}
                checked = validate(RuleEntry, fill(entries[rule_name][1], parameters))
                rules.append(_rule(rule_name, checked, registry, parameters, language))
        except InputError as error:
            raise blame_settings(error, source.data, settings, "policy.") from None
        given = (value for arguments in checked.call.values() for value in arguments.values())
        languages |= {code: None for text in given if isinstance(text, dict) for code in text}
    check_language(language, languages)
    resolved = {"parameters": parameters, "rules": {rule_name: entry for rule_name, (_, entry) in entries.items()}}
    return RulePolicy(name, rules, registry, {"language": language, "file": resolved})


def check_language(language: str, known: Collection[str] = BUNDLED_LANGUAGES) -> None:
    """A policy that has no texts by language would take any, and a recording would claim it."""
    if language not in known:
        raise InputError(unknown("language", language, known), field="language")


def _written_out(conditions: _Entries, registry: Registry, parameters: Mapping[str, Any]) -> dict[str, str]:
    named: dict[str, str] = {}
    for name, (source, text) in conditions.items():
        with source.blame("conditions", name):
            named[name] = _with_names(text, named)
            parse_condition(named[name], registry.columns, parameters)
    return named


def _with_names(text: str, named: Mapping[str, str]) -> str:
    """`text` with its named conditions written out. A word after an operator is a value, and stays."""
    return _NAME.sub(
        lambda it: f"({named[it[2]].strip()})" if it[2] in named and not it[1] else it[0], text[: LONGEST_CONDITION + 1]
    )


def _inherit(document: Document, seen: tuple[Path, ...]) -> tuple[dict[str, Any], _Entries, _Entries]:
    """The parameters, the named conditions and the rules."""
    with document.blame():
        file = validate(RuleFile, document.data)
    parameters: dict[str, Any] = {}
    conditions: _Entries = {}
    entries: _Entries = {}
    if file.extends:
        with document.blame("extends"):
            parent = bundled.find("policy", file.extends, bundled.POLICIES, document.folder).resolve()
            if parent in seen:
                raise InputError(f"{file.extends} extends this file in turn")
            if len(seen) == MOST_ANCESTORS:
                raise InputError(f"the chain of `extends` is longer than the limit of {MOST_ANCESTORS} files")
        parameters, conditions, entries = _inherit(Document.read(parent), (*seen, parent))
    conditions |= {name: (document, text) for name, text in file.conditions.items()}
    for name, entry in file.rules.items():
        if entry is not None:
            entries[name] = (document, entry)
        elif entries.pop(name, None) is None:
            with document.blame("rules", name):
                raise InputError(f"the rule is empty, and {unknown('rule to remove', name, entries)}")
    if file.extends:
        valid = {*parameters, *named_in([entry for _, entry in (*conditions.values(), *entries.values())])}
        for name in file.parameters.keys() - valid:  # Misspelt, it would leave the inherited value in force.
            with document.blame("parameters", name):
                raise InputError(f"no rule uses this: {unknown('parameter', name, sorted(valid))}")
    return parameters | file.parameters, conditions, entries


def _rule(name: str, entry: RuleEntry, registry: Registry, parameters: Mapping[str, Any], language: str) -> Rule:
    with inside("when"):
        when = parse_condition(entry.when, registry.columns, parameters)
    calls = []
    for tool_name, arguments in entry.call.items():
        with inside("call", tool_name):
            tool = registry.action(tool_name)
            texts = {field for field, column in tool.fields.items() if column.kind == "text"}
            spoken = {key: _in_language(key, it, language) if key in texts else it for key, it in arguments.items()}
            calls.append(RuleCall(CheckedCall.of(tool, spoken), name, entry.repeat or tool.trigger.repeat_ms))
    return Rule(name, when, tuple(calls), entry.priority, entry.hold)


def _in_language(field: str, text: Any, language: str) -> Any:
    if not isinstance(text, dict):
        return text
    if stray := [key for key, value in text.items() if value is None]:
        raise InputError(
            f"{stray[0]!r} has no text (inside {{}}, text that holds a comma needs quotes)", place=(field,)
        )
    if language not in text:
        raise InputError(unknown("language", language, text), place=(field,))
    return text[language]
