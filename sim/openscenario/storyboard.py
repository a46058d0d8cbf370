"""The states of a storyboard in one episode: which of its parts wait, run or are complete, and what sets each off.

It is consulted only when a condition flips, or at a time that it has asked for. Each action is a step.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from heapq import heappop, heappush
from math import hypot
from typing import Any

from sim.conditions import OPERATORS
from sim.openscenario.actions import STEERING, carry_out
from sim.openscenario.elements import compare
from sim.openscenario.environment import read_environment
from sim.openscenario.stage import Cannot
from sim.openscenario.translation import GLOBAL_ACTIONS, Translation
from sim.openscenario.triggers import NEWS, ROAD_ENDS, STATES, Cue
from sim.world.driver.steering import LINE_M
from sim.world.hooks import World
from sim.world.road import weather
from sim.world.road.actors import Cast, ScriptTables
from sim.world.scripted import HOLDS
from sim.world.state import Floats, Time, clamp
from sim.world.vehicle.car import Car

STANDBY, RUNNING, COMPLETE = STATES
START, STOP = range(2)
STOPPED, TIME_IS_UP = "the stop trigger fired", "the duration was up"
SETTLED = "our driver had settled behind an entity, and the file had nothing more to do"
# Assumed.
SETTLES_IN_S, SETTLED_WITHIN_M = 10.0, 5.0
_TRIGGERED = ("act", "maneuverGroup", "event")
_STILL = ("AppearanceAction", "VariableAction", "ParameterAction", "SetMonitorAction")


class Storyboard:
    def __init__(self, translation: Translation, world: World, gauges: Floats) -> None:
        """Puts the entities in the world. `gauges` are the kernel's cells for them."""
        self._translation, self._parts, self._world = translation, translation.parts, world
        self._stage = stage = translation.stage.copy()
        self.tables: ScriptTables = stage.enter(world, gauges)
        self.conditions, ego = translation.triggers.conditions, world[Cast].ego
        world[Car].traced = not stage.is_driven
        if stage.is_driven:  # Our driver keeps the place in the lane that the file gave.
            ego.to_d_m = stage.home_d_m + clamp(ego.d_m - stage.home_d_m, -LINE_M, LINE_M)
        self.values = dict(translation.values)
        self.states = [STANDBY] * len(self._parts)
        self.transitions: Counter[tuple[int, str]] = Counter()
        self.holding: Collection[int] | None = None
        """Which of the `conditions` hold, once there has been a sample."""
        self.is_unsettled = False
        self.now_ms, self._has_news, self._is_over = 0, False, False
        self._runs, self._started_ms = [0] * len(self._parts), [-1] * len(self._parts)
        self._armed: dict[tuple[int, int], list[list[_Followed]]] = {}
        self._owners: dict[tuple[int, str], int] = {}
        """The action that has each control of a mover."""
        self._due_ms: list[int] = []

    def begin(self, step: Callable[[int], None], sense_in: Callable[[int], None], end: Callable[[], None]) -> None:
        """`step` starts the step of a part, `sense_in` asks for a call of `sensed`, and `end` ends the episode."""
        self._step, self._sense_in, self._end = step, sense_in, end
        self._enter(0)
        self._settle()

    def sensed(self, holding: Collection[int], changed: bool) -> None:
        is_due, self.now_ms = self.holding is None, self._world.now_ms
        while self._due_ms and self._due_ms[0] <= self.now_ms:
            is_due = heappop(self._due_ms) >= 0
        if (changed or is_due) and not self._is_over:
            self.holding = holding
            if (NEWS in holding) != self._has_news:
                self._has_news = NEWS in holding
                self._stage.catch_up()
            self._settle()
            if ROAD_ENDS in holding:
                self.end("our car came to the end of its road")

    def wake_at(self, at_ms: int) -> None:
        if at_ms > self.now_ms and at_ms not in self._due_ms:
            heappush(self._due_ms, at_ms)
            self._sense_in(at_ms - self.now_ms)

    def end_once_settled(self, before_m: Sequence[float] = ()) -> None:
        """A test that waits for a crash or a stop would never end, once our driver simply follows the target."""
        world, movers = self._world, self._stage.movers[: len(self._stage.entities)]
        apart_m = [hypot(it.x_m - movers[0].x_m, it.y_m - movers[0].y_m) for it in movers]
        is_behind = any(world[Cast][row].in_path for row in range(1, len(movers)))
        follows = is_behind and world[Car].speed_mps > 0 and self._is_played_out()
        if (
            follows
            and before_m
            and all(abs(now - was) < SETTLED_WITHIN_M for now, was in zip(apart_m, before_m, strict=True))
        ):
            self.end(SETTLED)
        elif not self._is_over:
            world.after(SETTLES_IN_S, partial(self.end_once_settled, apart_m if follows else ()))

    def _is_played_out(self) -> bool:
        """Whether no time is awaited, and no action is running or left that moves anything."""
        moves = (at for at, it in enumerate(self._parts) if it.kind == "action" and it.element.tag not in _STILL)
        return not self._due_ms and all(self.states[at] == COMPLETE for at in moves)

    def end(self, reason: str) -> None:
        if not self._is_over:
            self._is_over = True
            self._world.note("scenario.ends", reason=reason, as_written=reason == STOPPED)
            self._end()

    def _settle(self) -> None:
        """One thing can set off another within an instant, so this goes round until nothing changes."""
        self.is_unsettled = True
        while self.is_unsettled and not self._is_over:
            self.is_unsettled = False
            for position in dict.fromkeys(self._owners.values()):
                self._end_if_done(position)
            fired = [key for key, groups in self._armed.items() if self._fires(groups)]
            for position, which in sorted(fired, key=lambda it: it[1] != STOP):
                if (position, which) in self._armed and not self._is_over:
                    (self._stop if which == STOP else self._fire)(position)

    def _fires(self, groups: list[list["_Followed"]]) -> bool:
        """Every cue is looked at, also once the answer is known, since edges and delays have a memory."""
        holding = [[it.holds(self) for it in cues] for cues in groups]
        return any(map(all, holding))

    def _enter(self, position: int) -> None:
        part = self._parts[position]
        self.states[position], self.is_unsettled = STANDBY, True
        for which, trigger in ((START, part.start if part.kind in _TRIGGERED else []), (STOP, part.stop)):
            if trigger:
                self._armed[position, which] = [[_Followed(cue, self) for cue in cues] for cues in trigger]
        if part.kind not in _TRIGGERED:
            self._start(position)

    def _fire(self, position: int) -> None:
        part = self._parts[position]
        if self._started_ms[position] == self.now_ms:  # What repeats does so once a tick.
            tick_ms = round(1000 * self._world[Time].tick_s)
            self.wake_at((self.now_ms // tick_ms + 1) * tick_ms)
            return
        self._started_ms[position] = self.now_ms
        running = [it for it in self._parts[part.parent].children if self.states[it] == RUNNING]
        if running and part.priority == "skip":
            self._runs[position] += 1
            if self._runs[position] == part.most_runs:
                self._finish(position, "skipTransition")
            else:
                self.transitions[position, "skipTransition"] += 1
                self.is_unsettled = True
            return
        del self._armed[position, START]
        self.states[position] = RUNNING
        for other in running if part.priority != "parallel" else ():
            self._stop(other)
        self._start(position)

    def _start(self, position: int) -> None:
        part = self._parts[position]
        self.states[position], self.is_unsettled = RUNNING, True
        self.transitions[position, "startTransition"] += 1
        self._runs[position] += 1
        if part.kind == "action":
            self._step(position)
            self._end_if_done(position)
            return
        for child in part.children:
            self.states[child], self._runs[child] = STANDBY, 0
        for child in part.children:
            self._enter(child)
        if not part.children:
            self._finish(position, "endTransition")

    def perform(self, position: int) -> str | None:
        """Carry out an action. Like any effect, this gives the reason if it cannot happen."""
        part, stage, reasons = self._parts[position], self._stage, []
        if (action := part.element).tag == "EnvironmentAction":
            stage.references = 0
            given = read_environment(stage.entry(action, "Environment")).weather
            if surface := given.pop("surface", None):
                weather.patch(self._world, None, surface=surface)
            weather.change(self._world, None, **given)
            return None
        for row in [0] if action.tag in GLOBAL_ACTIONS else part.rows:
            try:
                if action.tag in GLOBAL_ACTIONS:
                    self._translation.change_globally(action, stage, self.values)
                    continue
                taken = [(row, control) for control in carry_out(action, stage, row)]
                displaced = {self._owners[it] for it in taken if it in self._owners} - {position}
                self._owners.update(dict.fromkeys(taken, position))
                for other in displaced:
                    self._stop(other)
            except Cannot as reason:
                reasons.append(str(reason))
        return "; ".join(reasons) or None

    def _end_if_done(self, position: int) -> None:
        stage, action = self._stage, self._parts[position].element
        for (row, control), owner in self._owners.items():
            if owner == position and stage.is_there(row) and not self._world[Cast][row].struck:
                holds_on = action.tag == "LaneOffsetAction" and action.flag("continuous")
                if holds_on or getattr(stage.movers[row], control) != HOLDS:
                    return
        self._finish(position, "endTransition")

    def _stop(self, position: int) -> None:
        if not position:
            self.end(STOPPED)
        elif self.states[position] != COMPLETE:
            self._finish(position, "stopTransition")

    def _finish(self, position: int, transition: str, is_alone: bool = True) -> None:
        """Unless it `is_alone`, its parent is being stopped too."""
        part = self._parts[position]
        if self.states[position] == COMPLETE or not position:
            return
        self.states[position], self.is_unsettled = COMPLETE, True
        self.transitions[position, transition] += 1
        for which in (START, STOP):
            self._armed.pop((position, which), None)
        for child in part.children:
            self._finish(child, "stopTransition", is_alone=False)
        for row, control in [key for key, owner in self._owners.items() if owner == position]:
            del self._owners[row, control]
            setattr(self._stage.movers[row], control, HOLDS)
            if control == STEERING:
                self._stage.catch_up()
        if transition == "endTransition" and self._runs[position] < part.most_runs:
            self._enter(position)
        elif is_alone and all(self.states[it] == COMPLETE for it in self._parts[part.parent].children):
            self._finish(part.parent, "endTransition")


class _Followed:
    """A cue from when its trigger is armed. An edge needs a value before it, so there is none at the first look."""

    __slots__ = ("_before", "_cue", "_delayed", "_holds", "_seen", "_sent")

    def __init__(self, cue: Cue, board: Storyboard) -> None:
        self._cue, self._holds, self._sent = cue, False, False
        self._before = False if cue.kind == "transition" else None
        self._seen = board.transitions[cue.subject, cue.wanted] if cue.kind == "transition" else 0
        self._delayed: deque[tuple[int, bool]] = deque()
        if cue.kind == "time":
            if cue.rule not in (">", "<="):
                board.wake_at(cue.wanted)
            if cue.rule not in (">=", "<"):
                board.wake_at(cue.wanted + 1)

    def _value(self, board: Storyboard) -> Any:
        kind, subject, rule, wanted, _, _ = self._cue
        if kind == "entities":
            return None if board.holding is None else subject in board.holding
        if kind == "value":
            return compare(board.values[subject], rule, wanted)
        if kind == "time":
            return OPERATORS[rule](board.now_ms, wanted)
        if kind == "state":
            return board.states[subject] == wanted
        seen, self._seen = self._seen, board.transitions[subject, wanted]
        return self._seen > seen

    def holds(self, board: Storyboard) -> bool:
        signal = value = self._value(board)
        if (edge := self._cue.edge) != "none":
            has_flipped = self._before is not None and value != self._before
            signal, self._before = has_flipped and edge != ("falling" if value else "rising"), value
        if bool(signal) != self._sent:
            self._sent, board.is_unsettled = bool(signal), True
            self._delayed.append((due_ms := board.now_ms + self._cue.delay_ms, self._sent))
            board.wake_at(due_ms)
        if self._delayed and self._delayed[0][0] <= board.now_ms:
            self._holds, board.is_unsettled = self._delayed.popleft()[1], True
        return self._holds


def perform(world: World, *, part: int) -> str | None:
    """The effect of each step that comes from a storyboard."""
    return world[Storyboard].perform(part)
