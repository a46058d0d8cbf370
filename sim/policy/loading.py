"""From what the user names as a policy to the policy."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from sim.errors import InputError, describe, unknown
from sim.files import bundled
from sim.files.documents import Document
from sim.files.parameters import named_in
from sim.policy.observation import Observation, Policy
from sim.policy.rule_file import DEFAULT_LANGUAGE, read_rule_policy
from sim.policy.rules import RulePolicy
from sim.policy.timers import Timers, read_timers
from sim.tools import Call, Registry, load_registry

_CALLABLE = re.compile(r"([\w.]+):([\w.]+)")


class OutsidePolicy(ABC):
    """A policy that stands for something outside this process, such as a model."""

    @abstractmethod
    def __call__(self, observation: Observation) -> Iterable[Call]: ...

    @abstractmethod
    def to_data(self) -> dict[str, Any]:
        """Its `name` and its settings, for a recording's manifest."""

    def for_run(self, registry: Registry, language: str) -> "OutsidePolicy":
        """This policy, fitted to a run's tools and language."""
        return self


def load_policy(
    policy: str | Path | Policy = "default",
    registry: Registry | None = None,
    settings: Mapping[str, Any] = {},
    language: str = DEFAULT_LANGUAGE,
) -> Policy:
    """A bundled policy by name, a rule file, `module:callable`, or a callable as it is."""
    if isinstance(policy, str) and is_address(policy):
        problem = "a model's address is taken only as the --policy of run, sweep, shadow and evaluate"
        raise InputError(f"{problem}. In Python, give sim.ModelPolicy(url, model)", field="policy")
    if isinstance(policy, str) and not Path(policy).is_file() and (named := _CALLABLE.fullmatch(policy)):
        policy = _import(*named.groups())
    if isinstance(policy, RulePolicy):
        return _refitted(policy, registry or policy.registry, settings, language)
    if callable(policy):
        if settings:
            raise InputError("only a rule file has parameters to set", field=f"policy.{next(iter(settings))}")
        return policy.for_run(registry or load_registry(), language) if isinstance(policy, OutsidePolicy) else policy
    if (file := Path(policy)).suffix == ".py":
        raise InputError(_name_it_so(file.stem, "FUNCTION"), field="policy")
    path = bundled.find("policy", policy, bundled.POLICIES)
    if path.parent == bundled.POLICIES and not settings:
        return _bundled(path, registry or load_registry(), language)
    return read_rule_policy(path.stem, Document.read(path), registry or load_registry(), settings, language)


@lru_cache(maxsize=8)
def _bundled(path: Path, registry: Registry, language: str) -> RulePolicy:
    """To read one takes longer than a short episode."""
    return read_rule_policy(path.stem, Document.read(path), registry, {}, language)


def _refitted(policy: RulePolicy, registry: Registry, settings: Mapping[str, Any], language: str) -> RulePolicy:
    """A rule file that was loaded before. It keeps its language unless another than the default is asked for."""
    language = policy.source["language"] if language == DEFAULT_LANGUAGE else language
    if registry is policy.registry and language == policy.source["language"]:
        return _with_parameters(policy, json.dumps(settings)) if settings else policy
    return read_rule_policy(policy.name, Document(policy.source["file"]), registry, settings, language)


def timers_of(policy: Policy | None, registry: Registry) -> tuple[Timers, tuple[str, ...]]:
    """The timers that a policy is shown, and the names of those that have it consulted when they flip.

    Whoever has no rules and declares no timers is shown the default policy's, and so can ask that for its answer.
    """
    if isinstance(policy, RulePolicy) and policy.rules:
        return policy.timed, ()
    if not isinstance(policy, RulePolicy) and (declared := getattr(policy, "timers", None)) is not None:
        return read_timers(declared, registry), () if isinstance(policy, OutsidePolicy) else tuple(declared)
    return _default_timers(registry), ()


@lru_cache(maxsize=8)
def _default_timers(registry: Registry) -> Timers:
    default = _bundled(bundled.POLICIES / "default.yaml", load_registry(), DEFAULT_LANGUAGE).timed
    unchanged = {name for name, column in load_registry().columns.items() if registry.columns.get(name) == column}
    return {name: timer for name, timer in default.items() if timer.names() <= unchanged}


@lru_cache(maxsize=8)
def _with_parameters(policy: RulePolicy, settings_json: str) -> RulePolicy:
    """A sweep may set them anew for each episode, so only the rules that name one are read again."""
    settings, file, language = json.loads(settings_json), policy.source["file"], policy.source["language"]
    touched = {name: entry for name, entry in file["rules"].items() if not settings.keys().isdisjoint(named_in(entry))}
    read = read_rule_policy(
        policy.name, Document(file | {"rules": touched}), policy.registry, settings, language, {language}
    )
    rules = {rule.name: rule for rule in (*policy.rules, *read.rules)}
    source = {"language": language, "file": file | {"parameters": read.source["file"]["parameters"]}}
    return RulePolicy(policy.name, [rules[name] for name in file["rules"]], policy.registry, source)


def is_address(policy: str) -> bool:
    return "://" in policy


def policy_to_data(policy: Policy) -> dict[str, Any]:
    """What a recording keeps of its policy: a rule file whole, a callable by name."""
    if isinstance(policy, RulePolicy):
        return {"name": policy.name, **policy.source}
    if isinstance(policy, OutsidePolicy):
        return policy.to_data()
    named = policy if hasattr(policy, "__qualname__") else type(policy)
    return {"name": f"{named.__module__}:{named.__qualname__}"}


def _name_it_so(module_name: str, attribute: str) -> str:
    return f"a Python policy is named by its module and function, as {module_name}:{attribute}, from its folder"


def _import(module_name: str, attribute: str) -> Policy:
    if module_name.endswith(".py") and Path(module_name).is_file():
        raise InputError(_name_it_so(module_name.removesuffix(".py"), attribute), field="policy")
    # An installed command does not look in the current folder, where a user's module usually is.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {module_name}: {describe(error)}", field="policy") from error
    try:
        policy: Policy = attrgetter(attribute)(module)
    except AttributeError:
        callables = [name for name, value in vars(module).items() if callable(value)]
        imported = getattr(module, "__file__", None) or f"Python's own {module_name}"
        raise InputError(unknown(f"callable of {imported}", attribute, callables), field="policy") from None
    if not callable(policy):
        raise InputError(f"{module_name}:{attribute} is not callable", field="policy")
    return policy
