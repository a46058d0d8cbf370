"""One episode. The order within an instant is: timers, steps in the file's order, world and sensors, policy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from sim.animation import journal as phases
from sim.animation.journal import Journal
from sim.conditions import Column
from sim.engine.calls import Calls
from sim.engine.deciders import CallableDecider, Decider, RuleDecider
from sim.engine.plan import Plan
from sim.engine.recorder import Recorder, Track
from sim.engine.timeline import Timeline
from sim.engine.watching import watches_for_change
from sim.errors import describe
from sim.policy import Observation, RulePolicy
from sim.recording.tables import EpisodeRow
from sim.runtime.compiler import fresh
from sim.runtime.randomness import stream_key
from sim.scenario.scenario import Scenario
from sim.tools import Payload, Registry, to_json
from sim.world import REACTIONS, SECTIONS
from sim.world.clock import SENSORS, Clock
from sim.world.hooks import World
from sim.world.kernel import Kernel, cell_of_field
from sim.world.road.collisions import Collisions
from sim.world.state import Time

PROGRESS_STEPS = 200


class Episode:
    """`run` it whole, or `run_until` times of your own and then `finish`."""

    def __init__(
        self, plan: Plan, scenario: Scenario, recorder: Recorder, number: int = 0, replicate: int | None = None
    ) -> None:
        """With a `replicate`, the scenario's parameters are drawn; without, they take their defaults."""
        self.registry, self.recorder = plan.registry, recorder
        self.script = script = scenario.script(scenario.parameters(plan.seed, replicate))
        self.clock, self.journal = Clock(script.duration_ms), Journal(plan.registry)
        self.on_decision: Callable[[], None] = lambda: None
        """Called each time that the policy is consulted, before its calls are made."""
        tables = recorder.sensor_tables(script.sensors, script.tick_ms)
        self.machine = Kernel(tables, script.traces, script.tick_ms, recorder.samples)
        recorder.machines.add(self.machine)
        self.calls = Calls(self)
        self.world = self._set_up_world(stream_key(plan.seed, script.name, replicate or 0))
        self._timeline = Timeline(self)
        self.decider: Decider = (
            RuleDecider(self, plan.policy)
            if isinstance(plan.policy, RulePolicy)
            else CallableDecider(self, plan.policy, plan.decide_every_ms)
        )
        self._first_of_decider = len(REACTIONS) + len(self._timeline.watches)
        self.machine.start((fresh(_reaction_watches(plan.registry)), self._timeline.watches, self.decider.watches))
        self._flipped: list[int] = []
        self._track: Track | None = None
        self._instant_ms, self._until_ms = -1, 0
        self.clock.after(0, SENSORS, self.look)
        start, parameters = script.start.isoformat(), to_json(script.parameters)
        self.row = EpisodeRow(number, script.name, plan.seed, replicate or 0, start, parameters)

    def _set_up_world(self, key: int) -> World:
        script, machine = self.script, self.machine
        world = World(
            clock=self.clock,
            states=machine.states,
            stuck=machine.stuck,
            pool=self.recorder.samples.pool,
            key=key,
            start=script.start,
            traces=script.traces,
            record=self.journal.add,
            end_action=self.calls.stop,
        )
        time, start = world[Time], script.start
        time.key, time.tick_s = key, script.tick_ms / 1000
        time.start_hour = start.hour + start.minute / 60 + start.second / 3600
        for section, arguments in script.setup.items():
            SECTIONS[section].function(world, **arguments)
        return world

    def run(self, progress: Callable[[int], None] | None = None) -> EpisodeRow:
        """Run to the end, telling `progress` the time now and then. One that fails is recorded as far as it got."""
        duration_ms = self.script.duration_ms
        try:
            if progress:
                stride_ms = max(duration_ms // PROGRESS_STEPS, 1000)
                for t_ms in range(stride_ms, duration_ms, stride_ms):
                    self.run_until(t_ms)
                    progress(t_ms)
            self.run_until(duration_ms)
        except OSError:
            raise  # Nothing more can be recorded.
        except Exception as error:
            self.world.note("error", message=describe(error))
            self.finish("error")
            raise
        return self.finish()

    def run_until(self, t_ms: int) -> None:
        """Run everything up to and including `t_ms`, which becomes the present, unless `pause` is called before."""
        clock, machine, tick_ms = self.clock, self.machine, self.script.tick_ms
        self._begin()
        clock.after(t_ms - clock.now_ms, SENSORS, self.look)
        self._until_ms = t_ms
        while (due_ms := clock.peek()) <= self._until_ms:
            if machine.next_tick * tick_ms < due_ms:
                self._sample(int(due_ms - 1) // tick_ms)
                if self._flipped:
                    clock.after((machine.next_tick - 1) * tick_ms - clock.now_ms, SENSORS, self.look)
                continue
            if due_ms != self._instant_ms:
                self._instant_ms, self.journal.phase = int(due_ms), phases.STEPS
            clock.step()

    def _begin(self) -> Track:
        self._track = self._track or self.recorder.begin(self.row, self.journal, self.script.tick_ms)
        return self._track

    def pause(self) -> None:
        """Make `run_until` return once the present instant is over."""
        self._until_ms = self.clock.now_ms

    def look(self) -> None:
        """Take this instant's sample if it is still to be taken, and pass on what has flipped."""
        machine = self.machine
        if machine.next_tick * machine.tick_ms == self.clock.now_ms:
            self._sample(machine.next_tick)
        self.journal.phase = phases.RESPONSES
        of_timeline, of_decider = [], []
        for watch in self._flipped:
            if watch >= self._first_of_decider:
                of_decider.append(watch - self._first_of_decider)
            elif watch >= len(REACTIONS):
                of_timeline.append(watch - len(REACTIONS))
            else:
                REACTIONS[watch].function(self.world)
        self._flipped = []
        self._timeline.sensed(of_timeline)
        self.decider.sensed(of_decider)

    def _sample(self, last_tick: int) -> None:
        samples = self.recorder.samples
        if samples.filled == samples.capacity:
            self.recorder.make_room()
        self._flipped = self.machine.run(last_tick)

    def observe(self) -> Observation:
        """What a policy sees now."""
        now_ms, pool = self.clock.now_ms, self.world.pool
        context: dict[str, Payload] = {tool: {} for tool in self.registry.context}
        held_ms = {}
        fields, codes, changes_ms = _fields(self.registry), self.machine.cells, self.machine.changed_ms.tolist()
        for (tool, field, decode, timed_as), code, changed_ms in zip(fields, codes, changes_ms, strict=False):
            if code == code:
                context[tool][field] = decode(code) if decode else from_json(pool.text(code))
                if timed_as:
                    held_ms[timed_as] = now_ms - int(changed_ms)
        actions = self.calls.statuses()
        for status in actions.values():  # so that a policy which changes what it is given harms nothing
            status["arguments"] = dict(status["arguments"])
        return Observation(context, held_ms, actions)

    def finish(self, outcome: str | None = None) -> EpisodeRow:
        """End the episode at the present time. All that still runs stops."""
        self.journal.phase = phases.END
        self.calls.layer.end(self.clock.now_ms)
        self._begin().end(self.clock.now_ms, outcome or ("crash" if self.world[Collisions].crashes else "completed"))
        return self.row

    def close(self) -> None:
        """Free it now. Its parts refer to each other, and the collector would spend a sixth of a sweep on them."""
        self.clock.close()
        vars(self).clear()


@lru_cache(maxsize=8)
def _reaction_watches(registry: Registry) -> Any:
    """The fields that models react to all begin as 0."""
    return watches_for_change(cell_of_field(registry, reaction.model, reaction.field) for reaction in REACTIONS)


@lru_cache(maxsize=8)
def _fields(registry: Registry) -> list[tuple[str, str, Callable[[float], Any] | None, str | None]]:
    """Of each Context column: its tool, its field, what decodes it if scalar, and its name if it has a `held_ms`."""
    return [
        (tool.name, field, _decoder(column), column.name if column.discrete else None)
        for tool in registry.context.values()
        for field in tool.fields
        for column in [registry.columns[f"{tool.name}.{field}"]]
    ]


def _decoder(column: Column) -> Callable[[float], Any] | None:
    """As `column.value`, but without a call into Python for each field of each Observation."""
    if column.kind == "enum":
        return {float(code): choice for code, choice in enumerate(column.choices)}.__getitem__
    return {"number": float, "integer": int, "boolean": bool}.get(column.kind)
