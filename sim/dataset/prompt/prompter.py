"""From an Observation to the messages and tools that a model is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from sim.dataset.manifest import FILE, read_manifest, rules_of
from sim.dataset.prompt.declarations import STATUS_TOOL, declaration, status_declaration, status_of
from sim.dataset.prompt.focus import Focus, Lens
from sim.dataset.prompt.options import DEFAULT_ACTIONS, DEFAULT_READINGS, Pool, PromptOptions
from sim.dataset.prompt.shortlist import Shortlist
from sim.dataset.prompt.wording import FUNCTION_GEMMA_CUE, WORDING
from sim.errors import InputError, unknown
from sim.files.documents import Document
from sim.files.validation import Strict, validate
from sim.policy import Observation, RulePolicy
from sim.tools import Payload, Registry, load_registry, to_json


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Payload]
    """The system's and the user's, as OpenAI's API takes them."""
    tools: list[Payload]
    """Shared between prompts: do not change them."""
    shown: Observation
    """As much of the Observation as the model can learn."""

    def result(self, tool: str) -> str | None:
        """The content of the message that answers a call of a Context tool or the status tool. None for any other."""
        payload = status_of(self.shown) if tool == STATUS_TOOL else self.shown.context.get(tool)
        return None if payload is None else to_json(payload)


class _Manifest(Strict):
    model_config = ConfigDict(strict=False)  # so that a mapping becomes the dataclass

    prompt: PromptOptions


class Prompter:
    """`prompter(observation)` gives the Prompt, which depends on nothing else.

    With `rules`, it may carry only some tools and readings: those that the rules' answer turns on, among
    distractors. With none, it carries all that the options allow.
    """

    def __init__(
        self, registry: Registry | None = None, options: PromptOptions | None = None, rules: RulePolicy | None = None
    ) -> None:
        self.registry = registry = registry or load_registry()
        self.options = options = options or PromptOptions()
        if options.language not in WORDING:
            raise InputError(unknown("language", options.language, WORDING), field="language")
        self.wording = WORDING[options.language]
        self._instructions = self.wording.instructions + (f"\n{FUNCTION_GEMMA_CUE}" if options.function_gemma else "")
        self.lens = lens = Lens(rules) if rules else None
        self.actions = Pool.of(options.actions, registry.actions, DEFAULT_ACTIONS if rules else None, "actions")
        self.readings = Pool.of(options.readings, registry.context, DEFAULT_READINGS if rules else None, "readings")
        self._declarations = {name: declaration(tool) for name, tool in registry.tools.items()}
        self._declarations[STATUS_TOOL] = status_declaration()
        self._shortlist = Shortlist(lens, self.actions, self.readings, options.seed) if lens else None

    @classmethod
    def of_dataset(cls, folder: Path | str, **changes: Any) -> "Prompter":
        """The one that made a dataset's rows. `changes` are PromptOptions: `language="ko"` picks one of two."""
        manifest = read_manifest(Path(folder))
        registry = Registry.from_data(manifest["tools"])
        with Document(manifest, Path(folder, FILE)).blame():
            options = replace(validate(_Manifest, {"prompt": manifest["prompt"]}).prompt, **changes)
        return cls(registry, options, rules_of(manifest["policy"], registry, options.language))

    def narrowed(self, observation: Observation) -> Observation:
        """With only the readings that the options allow."""
        context = {name: observation.context[name] for name in self.readings.names if name in observation.context}
        return Observation(context, observation.held_ms, observation.actions)

    def __call__(self, observation: Observation, focus: Focus | None = None) -> Prompt:
        """`focus` saves finding it again."""
        actions: Sequence[str] = self.actions.names
        readings: Sequence[str] = self.readings.names
        if self.lens and self._shortlist:
            if len(readings) < len(observation.context):
                observation, focus = self.narrowed(observation), None
            actions, readings = self._shortlist.draw(observation, focus or self.lens.focus(observation))
        context = {name: observation.context[name] for name in readings if name in observation.context}
        timed = self.lens.timed if self.lens else {name: name.partition(".")[0] for name in observation.held_ms}
        held_ms = {it: observation.held_ms[it] for it in timed if timed[it] in context and it in observation.held_ms}
        # In the registry's order, whichever was called first.
        statuses = {name: observation.actions[name] for name in self.registry.actions if name in observation.actions}
        shown = Observation(context, held_ms, statuses)
        if self.options.multi_turn:
            request, actions = self.wording.request, (*context, STATUS_TOOL, *actions)
        else:
            request = to_json(shown.to_dict())
        messages = [{"role": "system", "content": self._instructions}, {"role": "user", "content": request}]
        return Prompt(messages, [self._declarations[name] for name in actions], shown)
