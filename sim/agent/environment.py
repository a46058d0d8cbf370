"""A drive as a Gymnasium environment. Importing this registers it as `das-sim/Drive-v0`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.drive import Drive
from sim.engine.plan import LARGEST_SEED, ScenarioSource, check_scenarios, listed_scenarios, make_plan, whole_number
from sim.errors import InputError, inside, require_extra, unknown
from sim.files.durations import parse_duration
from sim.policy import RulePolicy, load_policy
from sim.tools import Call, Registry
from sim.world.user_models import ModelSource

require_extra("gym", "gymnasium", "The Gymnasium environment")

import gymnasium  # noqa: E402
from gymnasium import spaces  # noqa: E402

ID = "das-sim/Drive-v0"
MISSING, LONGEST_S, LARGEST = -1.0, 3600.0, 1e6
_TRUTH = ("crashed", "safe_mode", "emergency_stop")

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class Costs:
    """What is taken off the reward. The values are assumed: they say that a crash outweighs any nuisance."""

    call: float = 1.0
    held_back_s: float = 0.1
    """For each second in safe mode or an emergency stop, since a car that stands never crashes."""
    failed_expectation: float = 20.0
    """At the episode's end, for each of the scenario's."""
    crash: float = 200.0


class DriveEnv(gymnasium.Env[Vector, np.int64]):
    """The agent is the assistance, and a simulated driver drives. Each step makes at most one of `calls`.

    `scenarios` are names, files or "library", among which each reset draws. `calls` are pairs of an Action and its
    arguments, and by default all that the default policy can make. The other options are those of `sim.run`.
    """

    def __init__(
        self,
        scenarios: ScenarioSource | Sequence[ScenarioSource] = "library",
        *,
        step: str | timedelta = "200ms",
        calls: Sequence[tuple[str, Mapping[str, Any]]] | None = None,
        costs: Costs | None = None,
        settings: Mapping[str, Any] | None = None,
        duration: str | timedelta | None = None,
        language: str = "en",
        tools: str | Path | None = None,
        models: ModelSource | Sequence[ModelSource] | None = None,
        render_mode: str | None = None,
    ) -> None:
        """Trainers pass a `render_mode` to every environment. This one draws nothing."""
        if not isinstance(costs, Costs | None):
            raise InputError("expected a sim.agent.environment.Costs, such as Costs(call=2)", field="costs")
        sources = listed_scenarios(scenarios)
        self._plan = plan = make_plan(
            sources, policy=None, settings=settings, duration=duration, language=language, tools=tools, models=models
        )
        check_scenarios(plan)
        with inside("step"):
            self._step_ms = parse_duration(step)
            if not self._step_ms:
                raise InputError("expected a duration above 0")
        with inside("calls"):
            given = _default_calls(plan.registry, language) if calls is None else calls
            self.calls = [None, *(_checked(it, plan.registry) for it in given)]
            """What each action does. The first does nothing."""
        self.costs = costs or Costs()
        self._columns = [it for it in plan.registry.columns.values() if it.scalar or it.kind == "list"]
        self._actions = {name: at for at, name in enumerate(plan.registry.actions)}
        self.features = [
            *(it.name for it in self._columns),
            *(f"held_s.{it.name}" for it in self._columns if it.discrete),
            *(f"ago_s.{name}" for name in self._actions),
        ]
        """What each entry of an observation is."""
        self.action_space = spaces.Discrete(len(self.calls))
        self.observation_space = spaces.Box(-LARGEST, LARGEST, (len(self.features),), np.float32)
        self.drive: Drive | None = None
        """The running episode, for its `observe` and `truth`."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        """Draws a scenario and its parameters. `options` may fix the `scenario`, the `seed` or the `replicate`."""
        super().reset(seed=seed)
        scenarios = {it.name: it for it in self._plan.scenarios}
        at, run_seed, replicate = self.np_random.integers((len(scenarios), LARGEST_SEED, 2**20)).tolist()
        info = {"scenario": [*scenarios][at], "seed": run_seed, "replicate": replicate}
        for name in (options or {}).keys() - info.keys():
            raise InputError(unknown("option", name, info), field="options")
        info |= options or {}
        if info["scenario"] not in scenarios:
            raise InputError(unknown("scenario of this environment", info["scenario"], scenarios), field="options")
        info |= {key: whole_number(info[key], f"options.{key}") for key in ("seed", "replicate")}
        scenario, plan = scenarios[info["scenario"]], replace(self._plan, seed=info["seed"])
        script = scenario.script(scenario.parameters(plan.seed, info["replicate"]))
        self.drive = Drive.of(plan, scenario, script, info["replicate"])
        self._read = self.drive.reader([*(it.name for it in self._columns), *(f"truth.{it}" for it in _TRUTH)])
        self._called_s = np.full(len(self._actions), -LONGEST_S)
        return self._observe(0)[0], info

    def step(self, action: np.int64 | int) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """An episode terminates at a crash, and is truncated at the scenario's end. `info` then has its `result`."""
        if not (drive := self.drive) or drive.result:
            raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
        if not 0 <= action < len(self.calls):
            raise InputError(f"expected an action from 0 to {len(self.calls) - 1}, got {action}")
        began_ms, costs, reward = drive.now_ms, self.costs, 0.0
        if call := self.calls[int(action)]:
            drive.call(call.tool, call.arguments)
            self._called_s[self._actions[call.tool]], reward = began_ms / 1000, -costs.call
        drive.advance(now_ms := min(began_ms + self._step_ms, drive.duration_ms))
        observation, (crashed, *held_back) = self._observe(now_ms)
        reward -= costs.held_back_s * (now_ms - began_ms) / 1000 * any(held_back)
        if not crashed and now_ms < drive.duration_ms:
            return observation, reward, False, False, {}
        result = drive.finish()
        failed = sum(verdict.status == "failed" for verdict in result.verdicts)
        reward -= costs.crash * crashed + costs.failed_expectation * failed
        return observation, reward, bool(crashed), not crashed, {"result": result}

    def _observe(self, now_ms: int) -> tuple[Vector, list[float]]:
        """The observation, and the true quantities that the reward needs."""
        codes, held_ms = self._read()
        times_s = np.minimum(np.concatenate((held_ms / 1000, now_ms / 1000 - self._called_s)), LONGEST_S)
        observation = np.concatenate((codes[: -len(_TRUTH)], times_s), dtype=np.float32)
        observation[np.isnan(observation)] = MISSING
        return observation, codes[-len(_TRUTH) :].tolist()


def _default_calls(registry: Registry, language: str) -> list[tuple[str, Mapping[str, Any]]]:
    rules = load_policy("default", registry, language=language)
    assert isinstance(rules, RulePolicy)
    distinct = {(it.call.tool.name, it.call.text): it.call.arguments for it in rules.possible_calls()}
    return [(tool, distinct[tool, text]) for tool, text in sorted(distinct)]


def _checked(call: object, registry: Registry) -> Call:
    match call:
        case [str() as tool, Mapping() as arguments, *_]:
            return Call(tool, registry.action(tool).check(dict(arguments)))
    raise InputError(
        f"expected an Action and its arguments, as ('request_safe_mode', {{'enabled': True}}); got {call!r}"
    )


gymnasium.register(ID, f"{__name__}:{DriveEnv.__name__}")
