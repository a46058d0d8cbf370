"""A language model as the policy. It is shown what a dataset's row shows, and its latency passes in simulated time."""

from collections.abc import Mapping
from copy import copy
from dataclasses import asdict
from datetime import timedelta
from math import ceil
from pathlib import Path
from typing import Any

from sim.agent.endpoint import DEFAULT_TIMEOUT, Endpoint
from sim.dataset.answers import parse_answer
from sim.dataset.manifest import read_manifest
from sim.dataset.prompt import Prompter, PromptOptions, tool_turn
from sim.errors import InputError, inside, unknown
from sim.files.durations import parse_duration
from sim.policy import Decision, Observation, OutsidePolicy, Rejected
from sim.policy.rule_file import DEFAULT_LANGUAGE
from sim.tools import Call, Registry

MOST_TURNS = 32
"""Enough to fetch every reading one by one."""
UNREADABLE = "(unreadable)"
"""Stands for the tool in the row of an answer that could not be read."""


class ModelPolicy(OutsidePolicy):
    """Asks `model` at the OpenAI-compatible endpoint `url` for each decision.

    `latency` is fixed, or None to measure it. `timeout` is real time. `prompt_of` is a dataset whose prompts to use;
    without one, the prompt carries every reading and Action. `key_env` names the variable that holds the key.
    `options` are further fields of the request, and None leaves one out.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        latency: str | timedelta | None = None,
        timeout: str | timedelta = DEFAULT_TIMEOUT,
        prompt_of: str | Path | None = None,
        key_env: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.endpoint = Endpoint(url, model, key_env, timeout, options)
        with inside("latency"):
            self.latency_ms = None if latency is None else parse_duration(latency)
        self.prompt_of = None if prompt_of is None else Path(prompt_of)
        self.prompter = Prompter.of_dataset(self.prompt_of) if self.prompt_of else Prompter()

    @property
    def timers(self) -> Mapping[str, str] | None:
        """Those that the rows of `prompt_of` show."""
        return self.prompter.rules.timers if self.prompter.rules else None

    def for_run(self, registry: Registry, language: str) -> "ModelPolicy":
        """A copy that prompts with a run's tools and language. Raises InputError if `prompt_of` has others."""
        fitted = copy(self)
        if self.prompt_of is None:
            fitted.prompter = Prompter(registry, PromptOptions(language=language))
            return fitted
        if not registry.has_schemas_of(self.prompter.registry):
            raise InputError("this dataset has other tools than the run; give the same --tools", self.prompt_of)
        if language in (languages := read_manifest(self.prompt_of)["languages"]):
            fitted.prompter = Prompter.of_dataset(self.prompt_of, language=language)
        elif language != DEFAULT_LANGUAGE:
            raise InputError(unknown("language of this dataset", language, languages), self.prompt_of)
        return fitted

    def to_data(self) -> dict[str, Any]:
        endpoint, rules = self.endpoint, self.prompter.rules
        return {
            "name": endpoint.model,
            "model": endpoint.model,
            "url": endpoint.address.url,
            "latency_ms": self.latency_ms,
            "timeout_ms": endpoint.timeout_ms,
            "options": endpoint.options,
            "prompt": asdict(self.prompter.options) | {"rules": rules and rules.source},
        }

    def __call__(self, observation: Observation) -> Decision:
        prompt = self.prompter(observation)
        messages, spent_s = list(prompt.messages), 0.0
        calls: list[Call] = []
        rejected: list[Rejected] = []
        for _ in range(MOST_TURNS):
            reply = self.endpoint.ask(messages, prompt.tools, spent_s)
            if reply.choice is None:
                return Decision(latency_ms=self.endpoint.timeout_ms, timed_out=True)
            spent_s += reply.took_s
            asked, _, problem = parse_answer(reply.choice, self.prompter.registry.actions)
            if calls and not asked:  # Having acted, a model may well name what it did.
                problem = parse_answer(reply.choice).problem
            if problem:  # As in scoring, no part of such an answer counts.
                said = reply.choice["message"].get("content") or ""
                rejected += [Rejected(call, problem) for call in asked or [Call(UNREADABLE, str(said))]]
                break
            results = [prompt.result(call.tool) if self.prompter.options.multi_turn else None for call in asked]
            calls += [call for call, result in zip(asked, results, strict=True) if result is None]
            if not any(results):
                break
            messages += tool_turn(asked, prompt, messages)
        else:
            rejected.append(Rejected(Call(UNREADABLE, ""), f"the model was still reading after {MOST_TURNS} turns"))
        latency_ms = ceil(spent_s * 1000) if self.latency_ms is None else self.latency_ms
        return Decision(calls, latency_ms, rejected=rejected)
