"""The compact prompt: a line for each reading, timer and earlier call that is out of the ordinary.

What is ordinary is a fixed table, which is worked out once from the sensors and the rules, and stated in the
instructions. It never hides a difference that a rule could tell, so the label follows from the lines.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from sim.conditions import OPERATORS, Column, Compare, Sustained
from sim.errors import InputError
from sim.policy import ActionStatus, Observation, RulePolicy, action_status
from sim.policy.rules import ObservedFacts
from sim.policy.timers import is_told_by_held_ms, tools_of
from sim.tools import Payload, Registry, to_json

SPEAKER, NOTHING = "driver says ", "as usual"
LONG_MS, FOR_GOOD_MS = 60_000, 10**9
"""From the first on, times are given in whole seconds. The second stands for a time that is not given."""
FAR_SHORT = 0.5
"""A timer is left out below this share of its shortest `for`."""

LEGENDS = {
    "en": (
        "Each line is a reading, a timer or your last call of an action. A time after a value is how long it has held. "
        "A call has its arguments, how long ago it was made, and `on` while it is in effect. What is not listed is as "
        "usual:"
    ),
    "ko": (
        "각 줄은 측정값, 타이머 또는 동작의 마지막 호출입니다. 값 뒤의 시간은 그 값이 유지된 시간입니다. 호출에는 "
        "인자와 경과 시간이 붙고, 작동 중이면 `on`이 붙습니다. 나오지 않은 항목은 다음과 같습니다:"
    ),
}


class _Field(NamedTuple):
    """One that some rule reads. For a list, all is about its length."""

    name: str
    column: Column
    usual: Any
    compares: list[Compare]
    always: bool
    """Whether a rule compares it with another field, so that no value is usual."""
    lengths_ms: dict[Any, list[int]]
    """By value, each `for` that `held_ms` tells."""

    def is_usual(self, value: Any) -> bool:
        if self.always or value is None:
            return False
        if self.column.discrete:
            return bool(value == self.usual)
        return all(_passes(it, value) == _passes(it, self.usual) for it in self.compares)


class _Timer(NamedTuple):
    timed: Sustained
    lengths_ms: list[int]
    usually_runs: bool

    def is_usual(self, count_ms: int) -> bool:
        return count_ms >= self.lengths_ms[-1] if self.usually_runs else count_ms < FAR_SHORT * self.lengths_ms[0]


def usual_values(registry: Registry) -> dict[str, Any]:
    """What each enum and boolean reads when all is well, as the sensors' table says. A wrong one only costs tokens."""
    usual: dict[str, Any] = {
        name: "unknown" if "unknown" in it.choices else it.value(0)
        for name, it in registry.columns.items()
        if it.discrete
    }
    for tool, sensor in registry.sensors.tools.items():
        for channel in sensor.channels.values():
            if channel.calm is not None and (name := f"{tool}.{channel.field}") in usual:
                usual[name] = channel.calm
            if channel.worst_first and (name := f"{tool}.{channel.graded}") in usual:
                usual[name] = registry.columns[name].choices[-1]
    return usual


class Compact:
    """Writes an Observation as lines, and reads back as much of it as they tell."""

    def __init__(self, rules: RulePolicy, readings: Collection[str], usual: Mapping[str, Any]) -> None:
        self._registry = registry = rules.registry
        self._usual_values = usual
        short = {name: name.removeprefix("get_").removesuffix("_status") for name in readings}
        is_clear = len({*short.values(), *registry.actions}) == len(short) + len(registry.actions)
        self._short = short if is_clear else {name: name for name in readings}
        self._tool_of = {it: name for name, it in self._short.items()}
        leaves = [leaf for rule in rules.rules for leaf in rule.when.leaves()]
        self._fields = {
            tool: [it for name in registry.context[tool].fields if (it := self._field(tool, name, leaves))]
            for tool in readings
        }
        facts = ObservedFacts(self._usual(), registry)
        timed = [it for it in leaves if isinstance(it, Sustained) and not is_told_by_held_ms(it)]
        self._timers = {
            f"timer{at}": _Timer(it, sorted(t.for_ms for t in timed if t.counts == name), bool(it.inner.holds(facts)))
            for at, (name, it) in enumerate(rules.timed.items(), 1)
            if tools_of(it) <= {*readings}
        }
        self._repeats_ms: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._holds_ms: dict[tuple[str, str], list[int]] = defaultdict(list)
        for rule in rules.rules:
            for each in rule.calls:
                key = each.call.tool.name, self._arguments(each.call.tool.name, each.call.arguments)
                self._repeats_ms[key].append(each.repeat_ms)
                self._holds_ms[key].append(rule.hold_ms)

    def _field(self, tool: str, name: str, leaves: Iterable[Any]) -> _Field | None:
        column, compares, always = self._registry.columns[f"{tool}.{name}"], [], False
        lengths_ms = defaultdict(list)
        for leaf in (it for it in leaves if column.name in it.names()):
            always |= any(it.other and column.name in it.names() for it in leaf.comparisons())
            compares += [it for it in leaf.comparisons() if it.name == column.name and not it.other]
            if isinstance(leaf, Sustained) and is_told_by_held_ms(leaf):
                lengths_ms[column.value(compares[-1].number)].append(leaf.for_ms)
        if not compares and not always:
            return None
        usual = self._usual_values.get(column.name, 1.0 if name == "confidence" else 0)
        if column.discrete and usual not in (column.choices or (False, True)):
            raise InputError(f"expected a value of {column.name}, got {usual!r}", place=("prompt", "usual"))
        return _Field(name, column, usual, compares, always, dict(lengths_ms))

    def _usual(self) -> Observation:
        fields = [it for of_tool in self._fields.values() for it in of_tool]
        context: dict[str, Payload] = {
            tool: {it.name: it.usual if it.column.scalar else [] for it in of_tool}
            for tool, of_tool in self._fields.items()
        }
        return Observation(context, {it.column.name: FOR_GOOD_MS for it in fields if it.lengths_ms}, {})

    def legend(self, language: str) -> str:
        """For the instructions."""
        lines = [LEGENDS[language]]
        for tool, fields in self._fields.items():
            if stated := [_usual_text(it) for it in fields if not it.always]:
                lines.append(" ".join([self._short[tool], *stated]))
        for name, timer in self._timers.items():
            counts = timer.timed.counts
            for tool, short in self._short.items():
                counts = counts.replace(f"{tool}.", f"{short}.")
            limit_ms = timer.lengths_ms[-1] if timer.usually_runs else FAR_SHORT * timer.lengths_ms[0]
            lines.append(f"{name}{'>=' if timer.usually_runs else '<'}{limit_ms / 1000:g}s: {counts}")
        return "\n".join(lines)

    def write(self, observation: Observation, inquiry: str | None = None) -> str:
        """The driver may ask about anything, so with an `inquiry` every number, enum and boolean is given."""
        lines = []
        for tool, fields in self._fields.items():
            reading = observation.context.get(tool, {})
            if words := list(self._words(fields, reading, observation.held_ms, bool(inquiry))):
                lines.append(" ".join([self._short[tool], *words]))
        facts = ObservedFacts(observation, self._registry)
        for name, timer in self._timers.items():
            if not timer.is_usual(count_ms := facts.count_ms(timer.timed)):
                lines.append(f"{name} {_seconds(count_ms, timer.lengths_ms)}")
        lines += [line for tool, last in observation.actions.items() if (line := self._call_line(tool, last))]
        if inquiry:
            lines.append(SPEAKER + to_json(inquiry))
        return "\n".join(lines) or NOTHING

    def _words(self, fields: list[_Field], reading: Payload, held_ms: dict[str, int], whole: bool) -> Iterator[str]:
        for field in fields:
            value = reading.get(field.name)
            value = value if value is None or field.column.scalar else len(value)
            lengths_ms, count_ms = field.lengths_ms.get(value), held_ms.get(field.column.name, 0)
            is_usual = field.is_usual(value)
            if lengths_ms and not (is_usual and count_ms >= max(lengths_ms)):
                yield f"{field.name}={_spelt(value)} {_seconds(count_ms, lengths_ms)}"
            elif whole or not is_usual:
                yield f"{field.name}={_spelt(value)}"
        if whole:
            others = (it for it in reading.items() if it[0] not in {field.name for field in fields})
            yield from (f"{name}={_spelt(it)}" for name, it in others if isinstance(it, int | float) or _is_word(it))

    def _call_line(self, tool: str, last: ActionStatus) -> str | None:
        key = tool, self._arguments(tool, last["arguments"])
        lengths_ms = (self._holds_ms if last["in_effect"] else self._repeats_ms).get(key, [0])
        is_recent = last["ago_ms"] < max(lengths_ms)
        if not (is_recent or last["in_effect"]):
            return None
        words = [_seconds(last["ago_ms"], lengths_ms)] * is_recent + ["on"] * last["in_effect"]
        return " ".join([*key, *words, *["scripted"] * last.get("scripted", False)])

    def _arguments(self, tool: str, arguments: Payload) -> str:
        """Their values, in the schema's order."""
        values = [arguments.get(name) for name in self._registry.actions[tool].fields]
        while values and values[-1] is None:
            values.pop()
        return to_json(values)

    def read(self, text: str) -> Observation:
        """An Observation that the rules answer as they do the one that was written. Raises InputError."""
        told = self._usual()
        told.timers.update({it.timed.counts: FOR_GOOD_MS * it.usually_runs for it in self._timers.values()})
        for line in text.split("\n"):
            try:
                if line != NOTHING and not line.startswith(SPEAKER):
                    self._read_line(told, *line.split(" ", 1))
            except (ValueError, LookupError, TypeError):
                raise InputError(f"this is no line of a compact prompt: {line[:80]!r}") from None
        return told

    def _read_line(self, told: Observation, name: str, rest: str) -> None:
        if name in self._timers:
            told.timers[self._timers[name].timed.counts] = _milliseconds(rest)
        elif name in self._registry.actions:
            values, end = json.JSONDecoder().raw_decode(rest)
            named, words = zip(self._registry.actions[name].fields, values, strict=False), rest[end:].split()
            ago_ms = _milliseconds(words[0]) if words[0] != "on" else FOR_GOOD_MS
            arguments = {field: value for field, value in named if value is not None}
            told.actions[name] = action_status(arguments, ago_ms, "on" in words, "scripted" in words)
        else:
            tool, field = self._tool_of[name], ""
            for word in rest.split(" "):
                if "=" not in word:
                    told.held_ms[f"{tool}.{field}"] = _milliseconds(word)
                    continue
                field, spelt = word.split("=", 1)
                column = self._registry.columns[f"{tool}.{field}"]
                value: Any = json.loads(spelt) if spelt[0] == '"' or spelt not in column.choices else spelt
                if column.choices and value not in (*column.choices, None):
                    raise ValueError(value)
                # Rules ask only for a list's length.
                told.context[tool][field] = value if value is None or column.scalar else range(value)


def _passes(compare: Compare, code: float) -> bool:
    return bool(OPERATORS[compare.operator](code, compare.number))


def _usual_text(field: _Field) -> str:
    if field.column.discrete or not field.column.scalar:
        return f"{field.name}={_spelt(field.usual)}"
    low = max((it.number for it in field.compares if it.number < field.usual), default=-inf)
    high = min((it.number for it in field.compares if it.number >= field.usual), default=inf)
    return f"{field.name}>={low:g}" if high == inf else f"{field.name}<{high:g}"


def _is_word(value: object) -> bool:
    return isinstance(value, str) and value.isidentifier()


def _spelt(value: Any) -> str:
    if _is_word(value):
        return str(value)
    return to_json(value).removesuffix(".0").replace(" ", r"\u0020")


def _seconds(count_ms: int, lengths_ms: Iterable[int]) -> str:
    """Rounded down, but never to below one of the lengths that the count has reached."""
    unit_ms = 1000 if count_ms >= LONG_MS else 100
    shown_ms = max([count_ms - count_ms % unit_ms, *(it for it in lengths_ms if it <= count_ms)])
    return f"{shown_ms / 1000}".removesuffix(".0") + "s"


def _milliseconds(text: str) -> int:
    return round(float(text.removesuffix("s")) * 1000)
