"""A live episode that stands still until it is told to go on, and is recorded like any other."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from sim.drive import folder_for, recording_to
from sim.engine import Episode, make_plan
from sim.engine.plan import ScenarioSource
from sim.errors import InputError
from sim.files.durations import LONGEST_MS
from sim.policy import Observation, OutsidePolicy
from sim.recording.folder import claim
from sim.recording.tables import EpisodeRow
from sim.tools import Call, Payload
from sim.world.road.collisions import Collisions

CAUSE = "mcp"


class _Client(OutsidePolicy):
    """The client makes its calls while time stands still, so the engine gets none by asking."""

    def __call__(self, observation: Observation) -> Iterable[Call]:
        return ()

    def to_data(self) -> dict[str, Any]:
        return {"name": CAUSE}


class Drive:
    """Nothing is simulated or written until it is first used. `finish` it, or use it in a `with` block.

    The further options are those of `sim.run`: seed, duration, settings and tools.
    """

    def __init__(
        self,
        scenario: ScenarioSource,
        *,
        out: str | Path | None = None,
        overwrite: bool = False,
        replicate: int | None = None,
        **options: Any,
    ) -> None:
        self._plan = plan = make_plan([scenario], policy=_Client(), decide_every=f"{LONGEST_MS}ms", **options)
        self._scenario, self.registry = plan.scenarios[0], plan.registry
        self._out, self._overwrite, self._replicate = out, overwrite, replicate
        self.duration_ms = self._scenario.script(self._scenario.parameters(plan.seed, replicate)).duration_ms
        # A place that cannot be written to shows now, and is left as it was.
        with folder_for(self._scenario.name, out) as path, claim(path, plan.manifest(), overwrite=overwrite):
            self.path = path.absolute()
        self._recording = ExitStack()
        self.started = False
        self.result: EpisodeRow | None = None
        """Set once the recording is complete."""

    def __enter__(self) -> "Drive":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _episode(self) -> Episode:
        with ExitStack() as stack:
            self.path = stack.enter_context(folder_for(self._scenario.name, self._out)).absolute()
            recorder = stack.enter_context(recording_to(self.path, self._plan, self._overwrite))
            episode = Episode(self._plan, self._scenario, recorder, replicate=self._replicate)
            episode.run_until(0)
            self._recording, self.started = stack.pop_all(), True
        return episode

    @property
    def now_ms(self) -> int:
        return self._episode.clock.now_ms if self.started else 0

    def observe(self) -> Observation:
        return self._episode.observe()

    def call(self, tool: str, arguments: Any) -> None:
        """Call an Action now. A call that fails its schema is recorded too, and raises InputError."""
        if error := self._episode.calls.request(Call(tool, arguments, CAUSE), self.now_ms):
            raise error

    def refuse(self, tool: str, arguments: Any, reason: str) -> None:
        """Record a call that is not made."""
        self._episode.calls.reject(Call(tool, arguments, CAUSE), reason, self.now_ms)

    def advance(self, to_ms: int, stop_for: Collection[str] = ()) -> dict[str, Payload]:
        """Run to `to_ms` or the end, or only until an enum, boolean or list of a Context tool in `stop_for` changes.

        Gives the state of each tool in which one of those is not what it was.
        """
        episode = self._episode
        if to_ms < self.now_ms:
            raise InputError(f"time only goes forward: expected {self.now_ms} or more, got {to_ms}", field="to_ms")
        before = self.observe().context

        def changed() -> dict[str, Payload]:
            now = self.observe().context
            return {
                tool: now[tool] for tool, field in self._stepwise if now[tool].get(field) != before[tool].get(field)
            }

        def pause_if_changed() -> None:
            if stop_for and not changed().keys().isdisjoint(stop_for):
                episode.pause()

        episode.on_decision = pause_if_changed
        episode.run_until(min(to_ms, self.duration_ms))
        return changed()

    @cached_property
    def _stepwise(self) -> list[tuple[str, str]]:
        return [
            (tool.name, field)
            for tool in self.registry.context.values()
            for field, column in tool.fields.items()
            if column.kind not in ("number", "integer")
        ]

    def finish(self) -> EpisodeRow:
        """End the episode here and complete its recording. Before its end, and with no crash, it is `incomplete`."""
        if self.result is None:
            episode = self._episode
            with self._recording:
                episode.run_until(self.now_ms)  # what the last calls set off at once
                early = self.now_ms < self.duration_ms and not episode.world[Collisions].crashes
                row = episode.finish("incomplete" if early else None)
            self.result = row
        return self.result

    def close(self) -> None:
        """Finish a drive that has begun."""
        if self.started:
            self.finish()
