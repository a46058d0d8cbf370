"""JSON Schema for scenario and rule files, with which editors complete and check them.

All of it is derived from the models that read those files, the world's hooks and the registry. It describes their
shape: conditions, step ids and parameter names are left to `sim validate`.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sim.errors import InputError, unknown
from sim.files import bundled
from sim.files.validation import Period, Strict
from sim.openscenario.translation import OpenScenarioEntry
from sim.policy.rule_file import RuleEntry, RuleFile
from sim.scenario.distributions import KINDS, DistributionEntry
from sim.scenario.expectations import CLAIMS, OCCURRENCES, ExpectationEntry, OccurrenceEntry
from sim.scenario.file import ScenarioFile, Timing
from sim.scenario.log import LogEntry, SignalEntry, TraceEntry
from sim.scenario.scenario import TRACEABLE
from sim.scenario.steps import StepEntry
from sim.tools import Registry, Tool, load_registry
from sim.tools.sensors import SettingsEntry
from sim.world.hooks import Hook
from sim.world.models import ModelSet
from sim.world.user_models import load_models

Schema = dict[str, Any]

DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that all common editors read
_PARAMETER = {"type": "string", "pattern": r"\$[^\s$]", "description": "A parameter, $name, or arithmetic on some."}
_DURATION = TypeAdapter(Period).json_schema() | {"minimum": 0, "maximum": 0}  # Only 0 may come without a unit.
_QUANTILE = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_NOTES = ("description", "default")


def json_schema(kind: str, tools: str | Path | None = None, models: Any = None) -> Schema:
    """The schema of a `scenario` file or a `policy` file, for the built-in tools or those of a folder."""
    if kind not in ("scenario", "policy"):
        raise InputError(unknown("kind of file", kind, ("scenario", "policy")))
    registry = load_registry(tools)
    schema = _policy(registry) if kind == "policy" else _scenario(registry, ModelSet(tuple(load_models(models))))
    schema["definitions"]["parameter"] = _PARAMETER
    return {"$schema": DRAFT, "title": f"das-sim {kind}", **schema}


def _scenario(registry: Registry, models: ModelSet) -> Schema:
    sections = {name: _section(name, hook) for name, hook in models.sections.items()}
    preset = _or({"enum": list(registry.sensors.presets)}, "parameter")
    sensors = {"preset": preset} | dict.fromkeys(("all", *registry.sensors.tools), _ref("sensor"))
    schema = _with(
        _of(ScenarioFile),
        **_open(_of(Timing))["properties"],
        parameters={"type": "object", "additionalProperties": {"if": {"type": "object"}, "then": _ref("draw")}},
        setup=_closed(sections),
        openscenario=_of(OpenScenarioEntry),
        log=_log(registry, models),
        sensors={"if": {"type": "string"}, "then": preset, "else": _closed(sensors)},
        draws={"type": "object", "additionalProperties": _or(_QUANTILE, "parameter")},
        timeline={"type": "array", "items": _step(registry, models.effects)},
        expect={"type": "array", "items": _expectation(registry)},
    )
    traced = [_requires("setup", name, "trace") for name in TRACEABLE]
    return schema | {
        "description": "A drive to simulate: how it begins, what happens in it, and what is expected of it.",
        "anyOf": [_requires("duration"), _requires("log"), _requires("openscenario"), *traced],
        "definitions": {
            "draw": _open(_of(DistributionEntry)) | _one_of(KINDS),
            "trace": _open(_with(_of(TraceEntry), where={"type": "object"}, absent={"type": "array"})),
            "signal": _open(
                _with(_of(SignalEntry), where={"type": "object"}, values={"type": "object"}, absent={"type": "array"})
            ),
            "sensor": _open(_of(SettingsEntry)),
            "occurrence": _occurrence(OccurrenceEntry, registry) | _one_of(OCCURRENCES),
            **{name: _open(tool.json_schema) | {"required": []} for name, tool in registry.tools.items()},
        },
    }


def _log(registry: Registry, models: ModelSet) -> Schema:
    names = [*(column.name for column in models.truth), *models.named_truth, *registry.columns]
    signal = _or({"type": ["string", "integer"]}, "signal")
    signals = {"type": "object", "propertyNames": {"enum": names}, "additionalProperties": signal, "minProperties": 1}
    schema = _with(_open(_with(_of(LogEntry), where={"type": "object"})), signals=signals)
    return {key: value for key, value in schema.items() if key != "$defs"}


def _section(name: str, hook: Hook) -> Schema:
    section = _of(hook.model)
    section = _notes(section) | _open_inside(section["properties"]["entries"]) if hook.takes_entries else _open(section)
    section |= {"type": ["object", "null"]}
    return _with(section, trace=_ref("trace")) if name in TRACEABLE else section


def _step(registry: Registry, effects: Mapping[str, Hook]) -> Schema:
    step = _with(
        _open(_of(StepEntry)),
        every={"anyOf": [_DURATION, _ref("draw")]},
        do=_or(_names({name: _of(hook.model).get("description", "") for name, hook in effects.items()}), "parameter"),
        pin=_or(_names({name: tool.description for name, tool in registry.context.items()}), "parameter"),
        call=_or(_names({name: tool.description for name, tool in registry.actions.items()}), "parameter"),
    )
    cases = [_one_of(("at", "after", "when", "every")), _one_of(("do", "pin", "call"))]
    for name, hook in effects.items():
        cases.append(_case("do", name, _open(_of(hook.model), "draw"), lasts=hook.can_last))
    for name in registry.context:
        cases.append(_case("pin", name, {"allOf": [_ref(name)], "minProperties": 1}))
    for name, tool in registry.actions.items():
        arguments = {"allOf": [_ref(name)], "required": tool.json_schema.get("required", [])}
        cases.append(_case("call", name, arguments, lasts=False))
    return step | {"allOf": cases}


def _expectation(registry: Registry) -> Schema:
    text_or_occurrence = {"if": {"type": "object"}, "then": _ref("occurrence"), "else": {"type": "string"}}
    entry = _with(
        _occurrence(ExpectationEntry, registry),
        never=text_or_occurrence,
        always=text_or_occurrence,
        after=text_or_occurrence,
        before=text_or_occurrence,
    )
    return entry | _one_of((*OCCURRENCES, *CLAIMS))


def _occurrence(model: type[Strict], registry: Registry) -> Schema:
    def one_or_more(name: Schema) -> Schema:
        return _or({"anyOf": [name, {"type": "array", "items": name, "minItems": 1}]}, "parameter")

    named = dict.fromkeys(OCCURRENCES, one_or_more({"enum": list(registry.tools)}))
    named |= {"call": one_or_more({"enum": list(registry.actions)}), "event": one_or_more({"type": "string"})}
    named |= {"together_with": named["showing"], "about": one_or_more({"type": "string"})}
    cases = [_case("call", name, _ref(name)) for name in registry.actions]
    return _with(_open(_of(model)), **named) | {"allOf": cases}


def _policy(registry: Registry) -> Schema:
    calls = _closed({name: _spoken(tool) for name, tool in registry.actions.items()}) | {"minProperties": 1}
    rule = _with(_open(_of(RuleEntry)), call=calls) | {"type": ["object", "null"]}
    schema = _with(
        _of(RuleFile),
        extends={"type": "string", "examples": bundled.names_in(bundled.POLICIES)},
        rules={"type": "object", "additionalProperties": rule},
    )
    by_language = {"type": "object", "additionalProperties": {"type": "string"}, "minProperties": 1}
    return schema | {"description": "Rules that turn Context into Action calls.", "definitions": {"texts": by_language}}


def _spoken(tool: Tool) -> Schema:
    """An Action's arguments in a rule, where a text may be given by language."""
    fields = tool.json_schema["properties"]
    texts = {name: _or(fields[name], "texts") for name, column in tool.fields.items() if column.kind == "text"}
    return _with(_open(tool.json_schema), **texts) | {"description": tool.description}


def _of(model: type[Strict]) -> Schema:
    """A model's schema, less what only suits Python: titles, `X | None`, and defaults in milliseconds."""
    schema = model.model_json_schema()
    return _plain(schema, schema.pop("$defs", {}))


def _plain(schema: Schema, nested: Mapping[str, Schema]) -> Schema:
    for field in schema["properties"].values():
        if len(choices := [it for it in field.get("anyOf", ()) if it != {"type": "null"}]) == 1:
            del field["anyOf"]
            field |= choices[0] | field
        for pattern, inner in field.pop("patternProperties", {}).items():
            field |= {"propertyNames": {"pattern": pattern}, "additionalProperties": inner}
        for key in ("items", "additionalProperties"):
            if isinstance(field.get(key), dict) and "$ref" in field[key]:
                field[key] = _plain(dict(nested[field[key]["$ref"].rpartition("/")[2]]), nested)
        is_duration = field.get("type") == _DURATION["type"]
        if is_duration:
            field |= _DURATION | _notes(field)
        if is_duration or field.get("default") is None:
            field.pop("default", None)
        field.pop("title", None)
    del schema["title"]
    return schema


def _open(schema: Schema, *others: str) -> Schema:
    """An object's schema in which each value may also be `$name`, or one of the other definitions."""
    fields = {name: _or(_open_inside(field), "parameter", *others) for name, field in schema["properties"].items()}
    return schema | {"properties": fields}


def _open_inside(field: Schema) -> Schema:
    inner = [key for key in ("items", "additionalProperties") if isinstance(field.get(key), dict)]
    field = field | {key: _or(_open_inside(field[key]), "parameter") for key in inner}
    return _open(field) if "properties" in field else field


def _or(schema: Schema, *definitions: str) -> Schema:
    plain = {key: value for key, value in schema.items() if key not in _NOTES}
    return _notes(schema) | {"anyOf": [plain, *map(_ref, definitions)]}


def _with(schema: Schema, **fields: Schema) -> Schema:
    """`schema` with these properties, which keep the descriptions of those that they replace."""
    known = schema["properties"]
    return schema | {"properties": known | {name: _notes(known.get(name, {})) | it for name, it in fields.items()}}


def _case(key: str, name: str, arguments: Schema, lasts: bool = True) -> Schema:
    """Where `key` is `name`, `with` holds these arguments."""
    then: Schema = {"properties": {"with": _or(arguments, "parameter")} | ({} if lasts else {"for": False})}
    if arguments.get("required") or arguments.get("minProperties"):
        then["required"] = ["with"]
    return {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": then}


def _requires(key: str, *inside: str) -> Schema:
    return {"type": "object", "required": [key]} | ({"properties": {key: _requires(*inside)}} if inside else {})


def _names(descriptions: Mapping[str, str]) -> Schema:
    return {"enum": list(descriptions), "enumDescriptions": list(descriptions.values())}


def _notes(schema: Schema) -> Schema:
    return {key: schema[key] for key in _NOTES if key in schema}


def _closed(fields: Mapping[str, Schema]) -> Schema:
    return {"type": "object", "properties": fields, "additionalProperties": False}


def _one_of(keys: Iterable[str]) -> Schema:
    return {"oneOf": [{"required": [key]} for key in keys]}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
