"""What a model is shown: the same for a row of a dataset and for a model in the loop."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from math import fsum
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from pydantic import ConfigDict

from sim.dataset.compact import Compact, usual_values
from sim.dataset.explanation import Explainer, Explanation
from sim.dataset.manifest import FILE, Manifest, read_manifest, rules_of
from sim.dataset.templates import Template
from sim.errors import InputError, unknown
from sim.files.documents import Document
from sim.files.validation import Strict, validate
from sim.policy import Observation, RulePolicy, policy_to_data
from sim.runtime.randomness import stream_key
from sim.tools import Call, Payload, Registry, Tool, load_registry, to_json

FORMAT_1_TOOLS = 10
"""How many Actions and readings a dataset of format 1 has in a prompt, where its manifest says null."""
SPOKEN = "driver_says"
"""The key under which the driver's words join the Observation."""
FEWEST_DISTRACTORS = 2
ORDERS = 1021
"""Distractors come in one of so many orders, since to shuffle them for each prompt is slow. A prime."""

FUNCTION_GEMMA_CUE = "You are a model that can do function calling with the following functions"
STATUS_TOOL = "get_assistance_status"
"""Gives the part of the Observation that no Context tool does."""
STATUS_DESCRIPTION = (
    "Read how long readings have had their value (held_ms), and each action's last call: its arguments, "
    "how long ago it was made, and whether it is still in effect. Use before acting, so as not to repeat a call."
)


class Wording(NamedTuple):
    """The fixed texts of one language."""

    instructions: str
    request: str
    """What the user says where the model has to fetch the readings itself."""
    replies: dict[str, str]
    """By the reason why no call is made."""
    on_speech: str


WORDING = {
    "en": Wording(
        "You run a car's driver assistance. Call the actions that the readings require now, and stand down those in "
        "effect that are no longer needed. Do not act on a doubtful reading or repeat a recent call. A reading that "
        "is not given needs no response. If nothing is needed, say so briefly.",
        "Fetch every reading on offer and the status, then act if needed.",
        {
            "quiet": "No action is needed.",
            "near_miss": "No action for now: a reading is close to its limit.",
            "low_confidence": "No action: the reading is too uncertain.",
            "already_handled": "No new action: this has been responded to.",
        },
        " If the driver speaks, also answer from the readings, do as asked if that is safe, and ask if unclear.",
    ),
    "ko": Wording(
        "당신은 차량의 운전자 보조 시스템입니다. 측정값에 따라 지금 필요한 동작을 호출하고, 작동 중이지만 더 이상 "
        "필요 없는 동작은 해제하세요. 불확실한 측정값에는 대응하지 말고, 최근 호출을 반복하지 마세요. 주어지지 않은 "
        "측정값에는 대응할 필요가 없습니다. 필요한 동작이 없으면 짧게 답하세요.",
        "제공된 모든 측정값과 상태를 조회한 뒤, 필요하면 조치하세요.",
        {
            "quiet": "필요한 조치가 없습니다.",
            "near_miss": "측정값이 기준에 가깝지만 지금은 조치하지 않습니다.",
            "low_confidence": "측정값의 신뢰도가 낮아 조치하지 않습니다.",
            "already_handled": "이미 대응했으므로 추가 조치는 없습니다.",
        },
        " 운전자가 말하면 측정값을 근거로 답하고, 안전한 요청은 실행하고, 불분명하면 되물으세요.",
    ),
}


Choice = int | str | Sequence[str] | None
"""How many for each prompt, `all`, or the names of tools and groups. Text is read as on the command line."""


@dataclass(frozen=True)
class PromptOptions:
    actions: Choice = None
    """The Action tools on offer. None is all."""
    readings: Choice = None
    """The Context tools. None is all."""
    language: str = "en"
    multi_turn: bool = False
    """Whether the model fetches the readings by calling tools, and does not find them in the user's message."""
    seed: int = 0
    """Of the distractors."""
    function_gemma: bool = False
    """Whether the instructions end in the sentence that turns on FunctionGemma's function calling."""
    compact: bool = False
    """Whether the user's message is in the compact form, and not the Observation as JSON."""
    usual: dict[str, bool | str] | None = None
    """The enums' and booleans' values that a compact prompt leaves out. None takes them from the sensors."""
    template: str | None = None
    """The text of a Jinja template that writes the user's message."""
    speech: bool = False
    """Whether the instructions say how to answer the driver."""


class ToolSubset(NamedTuple):
    """The tools of one layer that a prompt may carry: a Choice, parsed."""

    names: tuple[str, ...]
    """In the registry's order."""
    size: int | None
    """How many of them a prompt carries. None is all."""

    @classmethod
    def parse(cls, choice: Choice, tools: Mapping[str, Tool], has_rules: bool, field: str) -> "ToolSubset":
        if isinstance(choice, str):
            words = [word.strip() for word in choice.lower().split(",") if word.strip()]
            if words == ["all"]:
                return cls(tuple(tools), None)
            choice = int(choice) if choice.strip().removeprefix("-").isdecimal() else words
        if choice is None:
            return cls(tuple(tools), None)
        are_names = isinstance(choice, Collection) and choice and all(isinstance(word, str) for word in choice)
        if not (are_names or (type(choice) is int and choice > 0)):
            raise InputError("expected a number from 1, `all`, or names of tools and groups", field=field)
        if isinstance(choice, int):
            if not has_rules:
                problem = "only a rule file tells what a label depends on, so a number needs one; give `all`"
                raise InputError(problem, field=field)
            return cls(tuple(tools), choice)
        known_as = {name: {name.lower(), tool.trigger.group.lower()} for name, tool in tools.items()}
        valid = sorted(set().union(*known_as.values()))
        for word in choice:
            if word.lower() not in valid:
                raise InputError(unknown("tool or group", word, valid), field=field)
        return cls(tuple(name for name in tools if known_as[name] & {word.lower() for word in choice}), None)

    def filled(self, needed: AbstractSet[str], distractors: Iterable[Sequence[str]]) -> Sequence[str]:
        """The `needed` tools, filled up to `size` from the groups of distractors."""
        if self.size is None:
            return self.names
        chosen, count = set(needed), max(self.size, len(needed) + FEWEST_DISTRACTORS)
        for name in chain.from_iterable(distractors):
            chosen.add(name)
            if len(chosen) == count:
                break
        return [name for name in self.names if name in chosen]


@dataclass(frozen=True, slots=True)
class Prompt:
    """What a model is given for one decision."""

    messages: list[Payload]
    """The system's and the user's, as OpenAI's API takes them."""
    tools: list[Payload]
    """Shared between prompts: do not change them."""
    shown: Observation
    """As much of the Observation as the prompt was made from."""
    inquiry: str | None = None
    """What the driver says."""
    text: str = ""
    """The user's message, or what it would be in a single turn."""

    def result(self, tool: str) -> str | None:
        """The content of the message that answers a call of a Context tool or the status tool. None for any other."""
        payload = status_of(self.shown) if tool == STATUS_TOOL else self.shown.context.get(tool)
        return None if payload is None else to_json(payload)


class _StoredOptions(Strict):
    model_config = ConfigDict(strict=False)  # so that a mapping becomes the dataclass

    prompt: PromptOptions


class Prompter:
    """`prompter(observation)` gives the Prompt, which depends on nothing else.

    It carries all the tools and readings that the options allow. Where they give a number, the `rules` choose: those
    that their answer depends on, among distractors.
    """

    def __init__(
        self, registry: Registry | None = None, options: PromptOptions | None = None, rules: RulePolicy | None = None
    ) -> None:
        self.registry = registry = registry or load_registry()
        self.options = options = options or PromptOptions()
        if options.language not in WORDING:
            raise InputError(unknown("language", options.language, WORDING), field="language")
        self.wording = WORDING[options.language]
        self.rules, self.explainer = rules, Explainer(rules) if rules else None
        self.actions = ToolSubset.parse(options.actions, registry.actions, bool(rules), "actions")
        self.readings = ToolSubset.parse(options.readings, registry.context, bool(rules), "readings")
        self.carries_all = len(self.actions.names) + len(self.readings.names) == len(registry.tools)
        """Whether the options rule out no tool."""
        self._declarations = declarations(registry)
        self._tools = [self._declarations[name] for name in self.actions.names]
        self._distractors = None
        if self.explainer and (self.actions.size or self.readings.size):
            self._distractors = _Distractors(self.explainer, self.actions, self.readings, options.seed)
        self.is_json = not options.compact and options.template is None
        """Whether the messages hold the Observation as it is."""
        if not self.is_json and (options.multi_turn or self._distractors):
            raise InputError("this needs single turns, and tools by name or `all`, not by number", field="prompt")
        if options.compact and not rules:
            raise InputError("only a rule file tells what a compact prompt may leave out", field="prompt")
        self._compact = None
        if rules and options.compact:
            self.options = replace(options, usual=(usual := options.usual or usual_values(registry)))
            self._compact = Compact(rules, self.readings.names, usual)
        self._template = None if options.template is None else Template(options.template)
        self._instructions = self.wording.instructions + self.wording.on_speech * options.speech
        self._instructions += f"\n{self._compact.legend(options.language)}" if self._compact else ""
        self._cue = f"\n{FUNCTION_GEMMA_CUE}" * options.function_gemma

    def __reduce__(self) -> tuple[Any, ...]:
        """Neither its caches nor parsed rules can be pickled, so it is made again from the rule file."""
        return _unpickled, (self.registry, self.options, policy_to_data(self.rules) if self.rules else {})

    @classmethod
    def of_dataset(cls, folder: Path | str, **changes: Any) -> "Prompter":
        """The one that made a dataset's rows. `changes` are PromptOptions: `language="ko"` picks one of two."""
        manifest = read_manifest(Path(folder))
        with Document(manifest, Path(folder, FILE)).blame():
            return cls.of_manifest(manifest, Registry.from_data(manifest["tools"]), **changes)

    @classmethod
    def of_manifest(cls, manifest: Manifest, registry: Registry, **changes: Any) -> "Prompter":
        options = validate(_StoredOptions, {"prompt": manifest["prompt"]}).prompt
        if manifest["format_version"] == 1 and "file" in manifest["policy"]:
            sizes: dict[str, Any] = {it: getattr(options, it) or FORMAT_1_TOOLS for it in ("actions", "readings")}
            changes = sizes | changes
        options = replace(options, **changes)
        return cls(registry, options, rules_of(manifest["policy"], registry, options.language))

    def narrowed(self, observation: Observation) -> Observation:
        """The Observation with only the readings that the options allow."""
        return with_only(observation, self.readings.names)

    def __call__(
        self, observation: Observation, explanation: Explanation | None = None, *, inquiry: str | None = None
    ) -> Prompt:
        """`inquiry` is what the driver says. Give the Observation's `explanation` if it is at hand, to save time."""
        if len(self.readings.names) < len(self.registry.context):
            observation, explanation = self.narrowed(observation), None
        tools, held_ms = self._tools, observation.held_ms
        if self._distractors and self.explainer:
            actions, readings = self._distractors.around(observation, explanation)
            tools, observation = [self._declarations[name] for name in actions], with_only(observation, readings)
            held_ms = {it: observation.held_ms[it] for it in self.explainer.timed_fields if it in observation.held_ms}
        # In the registry's order, whichever was called first.
        statuses = {name: observation.actions[name] for name in self.registry.actions if name in observation.actions}
        shown = Observation(observation.context, held_ms, statuses, observation.timers)
        instructions = self._instructions
        if self._template:
            system, text = self._template.write(shown, inquiry, self.options.language)
            instructions = system or instructions
        elif self._compact:
            text = self._compact.write(shown, inquiry)
        else:
            text = to_json(shown.to_dict() | ({SPOKEN: inquiry} if inquiry else {}))
        request = text
        if self.options.multi_turn:
            request = self.wording.request + (f"\n{to_json({SPOKEN: inquiry})}" if inquiry else "")
            tools = [*(self._declarations[name] for name in (*shown.context, STATUS_TOOL)), *tools]
        messages = [{"role": "system", "content": instructions + self._cue}, {"role": "user", "content": request}]
        return Prompt(messages, tools, shown, inquiry, text)

    def told(self, shown: Observation, text: str) -> Observation:
        """What a model can learn from a prompt's text. Of a template, that is taken to be all that it was shown."""
        return self._compact.read(text) if self._compact else shown


def with_only(observation: Observation, readings: Iterable[str]) -> Observation:
    """Without the other Context tools, their `held_ms`, and the timers that name them."""
    context = {name: observation.context[name] for name in readings if name in observation.context}
    held_ms = {name: ms for name, ms in observation.held_ms.items() if name.partition(".")[0] in context}
    timers = {name: ms for name, ms in observation.timers.items() if all(it in context for it in _tools_named(name))}
    return Observation(context, held_ms, observation.actions, timers)


def _unpickled(registry: Registry, options: PromptOptions, policy: Payload) -> Prompter:
    return Prompter(registry, options, rules_of(policy, registry, options.language))


class _Distractors:
    """Hides the tools that an answer depends on among others."""

    def __init__(self, explainer: Explainer, actions: ToolSubset, readings: ToolSubset, seed: int) -> None:
        self._explainer, self._actions, self._readings, self._seed = explainer, actions, readings, seed
        rules = [(explainer.reads[rule], sorted(calls)) for rule, calls in explainer.calls.items()]
        self._groups: list[list[Any]] = [rules, _grouped(explainer.calls, actions), _grouped(explainer.reads, readings)]
        self._shuffled = cache(self._shuffle)

    def around(self, observation: Observation, explanation: Explanation | None) -> tuple[Sequence[str], Sequence[str]]:
        """The Actions and the readings of a prompt, each in the registry's order.

        The first distractors are the Actions of rules that these readings could set off. Otherwise a model could
        call the one Action that goes with a reading, whatever that reading says.
        """
        explanation = explanation or self._explainer.explain(observation)
        rules, other_actions, other_readings = self._shuffled(_cheap_hash(observation) % ORDERS)
        readings = self._readings.filled(explanation.readings, other_readings)
        shown = set(readings)
        rivals = (calls for reads, calls in rules if reads <= shown)
        return self._actions.filled(explanation.actions, chain(rivals, other_actions)), readings

    def _shuffle(self, order: int) -> list[list[Any]]:
        random = Random(stream_key(self._seed, order))
        return [sorted(groups, key=lambda _: random.random()) for groups in self._groups]


def _grouped(tools_by_rule: Mapping[str, set[str]], subset: ToolSubset) -> list[list[str]]:
    """Tools that share a rule stay together as distractors, or a model could tell the real ones by their partners."""
    in_rules = set().union(*tools_by_rule.values())
    return [*map(sorted, tools_by_rule.values()), *([name] for name in subset.names if name not in in_rules)]


def _cheap_hash(observation: Observation) -> int:
    """Varies with the noise of every reading and with time, and costs far less than a hash of the JSON."""
    numbers = [it % ORDERS for state in observation.context.values() for it in state.values() if type(it) is float]
    return round(100 * fsum(numbers)) + sum(observation.held_ms.values())


def declarations(registry: Registry) -> dict[str, Payload]:
    """Each tool, and the status tool, as an entry of OpenAI's `tools`. Only Actions take arguments."""
    descriptions = {name: tool.description for name, tool in registry.tools.items()} | {STATUS_TOOL: STATUS_DESCRIPTION}
    schemas = {name: tool.json_schema for name, tool in registry.actions.items()}
    no_arguments = {"type": "object", "properties": {}, "additionalProperties": False}
    return {
        name: {
            "type": "function",
            "function": {"name": name, "description": text, "parameters": schemas.get(name, no_arguments)},
        }
        for name, text in descriptions.items()
    }


def status_of(observation: Observation) -> Payload:
    """The status tool's result."""
    return {key: part for key, part in observation.to_dict().items() if key != "context"}


@cache
def _tools_named(timer: str) -> list[str]:
    return re.findall(r"([^\W\d]\w*)\.[\w.]+", timer)


def call_message(calls: Sequence[Call], first: int) -> Payload:
    """The assistant's message that makes the calls, numbered from `first`. Mistral demands ids of 9 characters."""
    listed = [
        {"id": f"call{at:05}", "type": "function", "function": {"name": it.tool, "arguments": to_json(it.arguments)}}
        for at, it in enumerate(calls, first)
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed}  # Some templates fail on a null content.


def tool_turn(calls: Sequence[Call], prompt: Prompt, earlier: Sequence[Payload]) -> list[Payload]:
    """The calls and their results, to follow the `earlier` messages. An Action's result is an empty object."""
    asking = call_message(calls, sum(message["role"] == "tool" for message in earlier))
    results = [
        {"role": "tool", "name": call.tool, "content": prompt.result(call.tool) or "{}", "tool_call_id": listed["id"]}
        for call, listed in zip(calls, asking["tool_calls"], strict=True)
    ]
    return [asking, *results]
