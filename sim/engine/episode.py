"""One episode: the class that every way of running one stands on."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from math import inf
from typing import Any

import numpy as np
from pydantic_core import from_json

from sim.animation.journal import END, RESPONSES, SENSORS, STEPS, Journal
from sim.conditions import Column
from sim.conditions.watches import Records, Watched
from sim.engine.calls import Calls
from sim.engine.deciders import CallableDecider, Decider, RuleDecider
from sim.engine.plan import Plan
from sim.engine.recorder import Observer, Recorder, Track
from sim.engine.timeline import Timeline
from sim.engine.watching import watches_for_change
from sim.errors import InputError, describe, unknown
from sim.openscenario.storyboard import TIME_IS_UP, Storyboard
from sim.policy import Observation, RulePolicy
from sim.recording.format import EpisodeRow
from sim.runtime.compiler import fresh
from sim.runtime.randomness import Draws, stream_key
from sim.scenario.scenario import Scenario, Script
from sim.tools import Payload, Registry, to_json
from sim.world.clock import Clock
from sim.world.hooks import World
from sim.world.kernel import NO_NEWS, Kernel
from sim.world.layout import CellLayout
from sim.world.logged import add_lead
from sim.world.road.actors import Cast
from sim.world.road.collisions import Collisions
from sim.world.state import Time
from sim.world.user_models import start_model

PROGRESS_STEPS = 200


class Episode:
    """`run` it whole, or `run_until` times of your own and then `finish`."""

    ended_ms = inf
    """When a storyboard ended it, before its duration was up."""

    def __init__(
        self,
        plan: Plan,
        scenario: Scenario,
        recorder: Recorder,
        number: int = 0,
        replicate: int | None = None,
        observer: Observer | None = None,
        script: Script | None = None,
    ) -> None:
        """With a `replicate`, the parameters are drawn; without, they are the defaults or the `script`'s."""
        self.script = script = script or scenario.script_of(plan.seed, replicate)
        self._plan = plan.for_episode(script.parameters) if scenario.varied else plan
        self._recorder, self._observer = recorder, observer
        start, parameters = script.start.isoformat(), to_json(script.parameters)
        self.row = EpisodeRow(number, script.name, plan.seed, replicate or 0, start, parameters)
        self.journal = Journal(plan.registry)
        self.clock = Clock(script.duration_ms, self.journal)
        gauges = script.storyboard.gauges if script.storyboard else None
        self.kernel = kernel = Kernel(recorder.layout, script.sensors, script.tick_ms, recorder.samples, gauges)
        self.world = world = self._new_world(stream_key(plan.seed, script.name, replicate or 0), replicate is not None)
        self.calls = Calls(plan.registry, plan.models, world)
        self._set_up_world()
        self.timeline = Timeline(script.steps, world, kernel, self.calls, storyboard := world.states.get(Storyboard))
        self._reactions = [react for _, react in plan.models.reactions]
        self._watch(fresh(_reaction_watches(recorder.layout)))
        kernel.start(self._watched, script.traces, world[Cast].curves, script.logged)
        self._track: Track | None = None
        self._until_ms = 0
        self.clock.after(0, SENSORS, self._sense)
        if storyboard:
            self.clock.after(0, STEPS, partial(storyboard.begin, self.timeline.cue, self._sense_in, self._end), rank=0)
            self.clock.after(script.duration_ms, RESPONSES, partial(storyboard.end, TIME_IS_UP))
            if script.ends_once_settled:
                self.world.after(0, storyboard.end_once_settled)

    def _watch(self, reaction_watches: Records) -> None:
        """Make the decider, and have the kernel watch for it, the steps and the models."""
        self._stop_for: Collection[int] = ()
        self.decider, self._has_news = self._new_decider(), False
        conditions = self.timeline.watcher.tables, self.decider.watcher.tables
        self._watched = Watched(reaction_watches, np.zeros(len(reaction_watches), np.bool_), conditions)
        if isinstance(self.decider, CallableDecider):
            self._watch_context(stepwise_positions(self._plan.registry))

    def _watch_context(self, cells: Sequence[int]) -> None:
        changes = self._watched.changes[: len(self._reactions)], watches_for_change(cells, self.kernel.cells)
        changed = np.zeros(sum(map(len, changes)), np.bool_)
        self._watched = Watched(np.concatenate(changes), changed, self._watched.conditions)
        self._context_cells = cells

    def _sense_in(self, delay_ms: int) -> None:
        self.clock.after(delay_ms, SENSORS, self._sense)

    def _end(self) -> None:
        self.ended_ms = self._until_ms = self.clock.now_ms

    @property
    def duration_ms(self) -> int:
        """Its script's, until a storyboard ends it."""
        return int(min(self.script.duration_ms, self.ended_ms))

    def _new_world(self, key: int, is_replicate: bool) -> World:
        script, clock, journal = self.script, self.clock, self.journal
        return World(
            clock=clock,
            journal=journal,
            states=self.kernel.states,
            stuck=self.kernel.stuck,
            pool=self._recorder.samples.pool,
            key=key,
            draw=Draws(key, script.draws, lambda name, drawn: journal.draws.append((clock.now_ms, name, drawn))),
            is_replicate=is_replicate,
            start=script.start,
            traces=script.traces,
            end_action=lambda tool, reason: self.calls.stop(tool, reason),
        )

    def _set_up_world(self) -> None:
        world, kernel, models, start = self.world, self.kernel, self._plan.models, self.script.start
        time, world.states[Cast] = world[Time], Cast(kernel.actors, world)
        time.key, time.tick_s = world.key, self.script.tick_ms / 1000
        time.start_hour = start.hour + start.minute / 60 + start.second / 3600
        for model in models.own:
            cell_of = {name: kernel.layout.first_field + models.position_of[model, name] for name in model.quantities}
            start_model(model, world, _cells=kernel.cells, _cell_of=cell_of, _read=kernel.truth, _do=self._do)
        for section, arguments in self.script.setup.items():
            models.sections[section](world, None, arguments)
            if section == "actors" and self.script.storyboard:  # The lead and the traffic make room for its entities.
                world.states[Storyboard] = storyboard = Storyboard(self.script.storyboard, world, kernel.gauges)
                kernel.script = storyboard.tables
        if "lead.vehicle" in self.script.logged:
            add_lead(world)
        for begin in models.starts:
            begin(world)

    def _do(self, name: str, for_ms: int | None, arguments: Payload) -> None:
        if not (effect := self._plan.models.effects.get(name)):
            raise InputError(unknown("effect", name, self._plan.models.effects))
        effect(self.world, for_ms, effect.check(arguments))

    def _new_decider(self) -> Decider:
        policy, parts = self._plan.policy, (self._plan, self.world, self.kernel, self.calls, self._sense)
        if policy is None:
            return Decider(*parts)
        if isinstance(policy, RulePolicy):
            return RuleDecider(*parts)
        decider = CallableDecider(*parts)
        decider.consult(policy, self.observe, self._plan.decide_every_ms)
        return decider

    def run(self, progress: Callable[[int], None] | None = None) -> EpisodeRow:
        """Run to the end, telling `progress` the time now and then."""
        duration_ms = self.script.duration_ms
        with self.recording_failure():
            if progress:
                stride_ms = max(duration_ms // PROGRESS_STEPS, 1000)
                for t_ms in range(stride_ms, duration_ms, stride_ms):
                    self.run_until(t_ms)
                    if t_ms >= self.ended_ms:
                        break
                    progress(t_ms)
            self.run_until(duration_ms)
        return self.finish()

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """If the block raises, the episode ends there with the outcome `error`."""
        try:
            yield
        except OSError:
            raise  # Nothing more can be recorded.
        except Exception as error:
            self.world.note("error", message=describe(error))
            self.finish("error")
            raise

    def run_until(self, t_ms: int) -> None:
        """Run everything up to and including `t_ms`, which becomes the present, unless `stop_for` ends it sooner."""
        clock, kernel = self.clock, self.kernel
        self.track()
        t_ms = int(min(t_ms, self.ended_ms))
        clock.after(t_ms - clock.now_ms, SENSORS, self._sense)
        self._until_ms = t_ms
        while (event_ms := clock.peek()) <= self._until_ms:
            if kernel.next_ms < event_ms:
                if (news_ms := self._sample(int(event_ms) - 1)) == NO_NEWS:
                    continue
                clock.after(news_ms - clock.now_ms, SENSORS, self._sense)
            clock.step()

    @property
    def next_ms(self) -> int:
        """The next instant after the present at which anything can happen."""
        next_ms = min(self.kernel.next_ms, self.duration_ms, self.track().due_ms, self.clock.peek())
        return max(int(next_ms), self.clock.now_ms + 1)

    def stop_for(self, tools: Collection[str]) -> None:
        """Have `run_until` return after an instant at which an enum, boolean or list of these Context tools changes."""
        stepwise = zip(stepwise_positions(self._plan.registry), stepwise_columns(self._plan.registry), strict=True)
        self._stop_for = [cell for cell, column in stepwise if column.name.partition(".")[0] in tools]
        if not isinstance(self.decider, CallableDecider):
            self._watch_context(self._stop_for)

    def track(self) -> Track:
        """Its share of the recorder's block, which begins when first asked for."""
        self._track = self._track or self._recorder.begin(self.row, self.journal, self.kernel, self._observer)
        return self._track

    def _sense(self) -> None:
        """Take this instant's sample if it is still to be taken, and pass on the news."""
        if self.kernel.next_ms == self.clock.now_ms:
            self._sample(self.clock.now_ms)
        self.journal.phase, context_changed = RESPONSES, False
        has_news, self._has_news = self._has_news, False
        if has_news and (changed := self._watched.changed.nonzero()[0].tolist()):
            self._watched.changed[:] = False
            for watch in changed:
                if watch < len(self._reactions):
                    self._reactions[watch](self.world)
                else:
                    context_changed = True
                    if self._context_cells[watch - len(self._reactions)] in self._stop_for:
                        self._until_ms = self.clock.now_ms
        self.timeline.sensed()
        self.decider.sensed(context_changed)
        if has_news:  # A watcher may have made room in its tables.
            conditions = self.timeline.watcher.tables, self.decider.watcher.tables
            self._watched = Watched(self._watched.changes, self._watched.changed, conditions)

    def _sample(self, until_ms: int) -> int:
        """Gives the time of any news."""
        if self._recorder.samples.is_full and self.kernel.next_ms == self.kernel.next_tick_ms:
            self._recorder.make_room(self.kernel)
        news_ms = self.kernel.run(until_ms, self._watched)
        self._has_news = news_ms != NO_NEWS
        return news_ms

    def observe(self) -> Observation:
        """What a policy sees now."""
        now_ms, pool, registry = self.clock.now_ms, self.world.pool, self._plan.registry
        context: dict[str, Payload] = {tool: {} for tool in registry.context}
        held_ms = {}
        fields, codes, changes_ms = _fields(registry), self.kernel.cells, self.kernel.changed_ms.tolist()
        for (tool, field, decode, timed_as), code, changed_ms in zip(fields, codes, changes_ms, strict=False):
            if code == code:
                context[tool][field] = decode(code) if decode else from_json(pool.text(code))
                if timed_as:
                    held_ms[timed_as] = now_ms - int(changed_ms)
        actions = self.calls.statuses()
        for status in actions.values():  # so that a policy which changes what it is given harms nothing
            status["arguments"] = dict(status["arguments"])
        return Observation(context, held_ms, actions, self.decider.watcher.counts_ms(now_ms))

    def finish(self, outcome: str | None = None) -> EpisodeRow:
        """End the episode at the present time. All that still runs stops."""
        now_ms, early = self.clock.now_ms, self.clock.now_ms < self.duration_ms
        self.journal.phase = END
        self.calls.layer.end(now_ms)
        usual = "crash" if self.world[Collisions].crashes else "incomplete" if early else "completed"
        self.track().end(now_ms, outcome or usual)
        return self.row

    def close(self) -> None:
        """Free it now. Its parts refer to each other, and the collector would spend a twentieth of a sweep on them."""
        if storyboard := self.world.states.get(Storyboard):
            vars(storyboard).clear()
        for part in (self.world[Cast], self.world, self.calls, self.decider, self.timeline, self.clock, self):
            vars(part).clear()


@lru_cache(maxsize=8)
def stepwise_columns(registry: Registry) -> list[Column]:
    """The Context columns that change in steps: all but the numbers."""
    return [column for column in registry.columns.values() if column.kind not in ("number", "integer")]


@lru_cache(maxsize=8)
def stepwise_positions(registry: Registry) -> list[int]:
    """Where those lie among the Context columns."""
    return list(map(list(registry.columns.values()).index, stepwise_columns(registry)))


@lru_cache(maxsize=8)
def _reaction_watches(layout: CellLayout) -> Records:
    return watches_for_change(layout.first_field + position for position, _ in layout.models.reactions)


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
