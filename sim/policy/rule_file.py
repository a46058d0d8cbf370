"""Rule files: their shape, what they inherit, and how they become a policy."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from sim.conditions import parse_condition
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
    parameters, entries = _inherit(document, seen=())
    for setting in settings:
        if setting not in parameters:
            raise InputError(unknown(f"parameter of policy {name}", setting, parameters), field=f"policy.{setting}")
    parameters |= settings
    rules, languages = [], dict.fromkeys(known_languages)
    for rule_name, (source, entry) in entries.items():
        try:
            with source.blame("rules", rule_name):
                checked = validate(RuleEntry, fill(entry, parameters))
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


def _inherit(document: Document, seen: tuple[Path, ...]) -> tuple[dict[str, Any], dict[str, tuple[Document, Any]]]:
    with document.blame():
        file = validate(RuleFile, document.data)
    parameters: dict[str, Any] = {}
    entries: dict[str, tuple[Document, Any]] = {}
    if file.extends:
        with document.blame("extends"):
            parent = bundled.find("policy", file.extends, bundled.POLICIES, document.folder).resolve()
            if parent in seen:
                raise InputError(f"{file.extends} extends this file in turn")
            if len(seen) == MOST_ANCESTORS:
                raise InputError(f"the chain of `extends` is longer than the limit of {MOST_ANCESTORS} files")
        parameters, entries = _inherit(Document.read(parent), (*seen, parent))
    for name, entry in file.rules.items():
        if entry is not None:
            entries[name] = (document, entry)
        elif entries.pop(name, None) is None:
            with document.blame("rules", name):
                raise InputError(f"the rule is empty, and {unknown('rule to remove', name, entries)}")
    if file.extends:
        valid = {*parameters, *named_in([entry for _, entry in entries.values()])}
        for name in file.parameters.keys() - valid:  # Misspelt, it would leave the inherited value in force.
            with document.blame("parameters", name):
                raise InputError(f"no rule uses this: {unknown('parameter', name, sorted(valid))}")
    return parameters | file.parameters, entries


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
