"""Which call answers which hazard, and each hazard's chain: onset, detection, animation, Action, warning, response."""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa
from polars import col

from sim.analysis.lead_time import COLLISION, TRUE_CONTACT
from sim.analysis.subjects import causes_in, recorded_rules
from sim.analysis.timing.detection import NEVER_MS, truth_at, with_nearest
from sim.animation.animator import stands_down
from sim.policy.rules import STAND_DOWN
from sim.recording import Recording
from sim.tools import Registry
from sim.world.driver.alerts import alert_tools
from sim.world.road.collisions import LONGEST_TTC_S

NEARBY_MS = 5000
"""How long before or after a hazard a call on a number short of its threshold is not false."""
CONTACT = "contact_at_warning_s"

LINKS = {
    "latency_ms": "detected_ms",
    "to_animation_ms": "animated_ms",
    "to_action_ms": "acted_ms",
    "to_warning_ms": "warned_ms",
    "to_response_ms": "responded_ms",
}
"""Each time from onset, and the instant that it is measured to."""

_HAZARD = ["episode", "tool", "onset_ms"]


def policy_calls(actions: pl.DataFrame, registry: Registry) -> pl.DataFrame:
    """The calls by which the policy does something: accepted, not the scenario's own, and no stand-down."""
    calls = actions.filter(
        col("error").is_null(), col("observed_ms").is_not_null(), col("cause").ne_missing(STAND_DOWN)
    )

    distinct = calls.select("tool", "arguments").unique()
    stand_downs = distinct.filter(
        pl.Series([stands_down(registry.actions[tool], it) for tool, it in distinct.iter_rows()], dtype=pl.Boolean)
    )
    return calls.join(stand_downs, on=["tool", "arguments"], how="anti").select(
        "episode", "seq", "t_ms", "observed_ms", "cause", action="tool", warns=col("tool").is_in(alert_tools(registry))
    )


def causes_of(recording: Recording) -> pl.DataFrame:
    """Each known `cause`, with each `tool` whose hazard it looks for, and whether it can act `ahead` of a report."""
    rows = list(causes_in(recording.registry, recorded_rules(recording)))
    causes = pl.DataFrame(rows, {"cause": str, "tool": str, "ahead": bool}, orient="row")
    return causes.group_by("cause", "tool").agg(col("ahead").any())


def answers_of(calls: pl.DataFrame, causes: pl.DataFrame, reports: pl.DataFrame) -> pl.DataFrame:
    """A row for each call and `tool` that it answers, with the start of the report that the policy then saw, if any.

    A call whose cause tells nothing answers the newest of the reports that the policy saw.
    """
    spans = reports.select("episode", "tool", "start_ms", "stop_ms", "near")

    def with_report(rows: pl.DataFrame) -> pl.DataFrame:
        rows = with_nearest(rows, col("observed_ms"), "backward", spans, "start_ms")
        return rows.with_columns(start_ms=pl.when(col("observed_ms") < col("stop_ms")).then("start_ms"))

    explained = with_report(calls.join(causes.drop_nulls("tool"), on="cause"))
    reporting = reports.select("episode", "tool").unique().with_columns(ahead=False)
    guessed = with_report(calls.join(causes, on="cause", how="anti").join(reporting, on="episode"))
    return pl.concat(
        [
            explained.filter(col("start_ms").is_not_null() | col("ahead")),
            guessed.filter(col("start_ms") == col("start_ms").max().over("episode", "seq")),
        ]
    )


def with_hazard(answers: pl.DataFrame, hazards: pl.DataFrame) -> pl.DataFrame:
    """Add the `onset_ms` of the hazard that each answer is to, and whether it is `false`.

    One that comes as a hazard fades is neither: it had a reason, and came too late to count.
    """
    from_ms = pl.coalesce("detected_ms", "due_ms")
    earlier = hazards.select("episode", "tool", "over_ms", earlier_from_ms=from_ms, earlier_ms="onset_ms")
    later = hazards.select("episode", "tool", later_from_ms=from_ms, later_ms="onset_ms")
    seen_ms = col("observed_ms")
    answers = with_nearest(answers, seen_ms, "backward", earlier, "earlier_from_ms")
    answers = with_nearest(answers, seen_ms + 1, "forward", later, "later_from_ms")
    borderline = col("start_ms").is_null() | col("near")
    onset_ms = (
        pl.when(pl.coalesce("start_ms", seen_ms) < col("over_ms"))
        .then("earlier_ms")
        .when(borderline & (col("later_ms") - seen_ms <= NEARBY_MS))
        .then("later_ms")
    )
    fading = (borderline & (seen_ms - col("over_ms") <= NEARBY_MS)).fill_null(False)
    answers = answers.with_columns(onset_ms=onset_ms, false=onset_ms.is_null() & ~fading)
    return answers.drop(pl.selectors.starts_with("earlier_", "later_", "over_"))


def chain_of(
    hazards: pl.DataFrame,
    animations: pl.DataFrame,
    answers: pl.DataFrame,
    actions: pl.DataFrame,
    events: pl.DataFrame,
    truth: Iterable[pa.Table],
    has_contact: bool,
) -> pl.DataFrame:
    """A row for each hazard, with the instant of each link. `animations` are the `start` and `update` events."""
    animations = animations.select("episode", "tool", animated_ms="t_ms")
    chain = with_nearest(hazards, col("detected_ms").fill_null(NEVER_MS), "forward", animations, "animated_ms")
    chain = chain.with_columns(animated_ms=pl.when(col("animated_ms") < col("report_stop_ms")).then("animated_ms"))

    answers = answers.drop_nulls("onset_ms").sort("episode", "seq")
    first_calls = answers.group_by(_HAZARD).agg(pl.first("observed_ms", "action", "cause"), acted_ms=pl.first("t_ms"))
    warnings = answers.filter("warns").group_by(_HAZARD).agg(warned_ms=pl.min("t_ms"))
    for firsts in (first_calls, warnings, _noticed(answers, actions, events)):
        chain = chain.join(firsts, on=_HAZARD, how="left")

    collision, lasts_to_ms = col("kind") == COLLISION, col("end_ms").fill_null(NEVER_MS)
    for name, key, from_ms in (
        ("driver.brakes", "braked_ms", pl.min_horizontal("onset_ms", "warned_ms")),
        ("crash", "crashed_ms", col("onset_ms")),
    ):
        found = events.filter(col("name") == name).join(hazards.select("episode", "tool").unique(), on="episode")
        chain = with_nearest(chain, from_ms, "forward", found.select("episode", "tool", **{key: "t_ms"}), key)
        chain = chain.with_columns(pl.when(col(key) <= lasts_to_ms).then(key))

    measured = {"ttc_at_warning_s": "ttc_s"} | ({CONTACT: TRUE_CONTACT} if has_contact else {})
    wanted = [
        chain.select("episode", t_ms="warned_ms", quantity=pl.when(collision).then(pl.lit(it)))
        for it in measured.values()
    ]
    # With no value the warning came before any closing. Leaving those out would make an earlier policy look later.
    found_s = truth_at(truth, pl.concat(wanted)).fill_null(LONGEST_TTC_S)
    at_warning = {
        name: pl.when(collision & col("warned_ms").is_not_null()).then(found_s.slice(at * len(chain), len(chain)))
        for at, name in enumerate(measured)
    }
    return (
        chain.with_columns(braked_ms=pl.when(collision).then("braked_ms"), **at_warning)
        .with_columns(responded_ms=pl.min_horizontal("noticed_ms", "braked_ms"))
        .select(
            *("episode", "kind", "tool", "status", "onset_ms", "end_ms"),
            *((col(instant) - col("onset_ms")).alias(link) for link, instant in LINKS.items()),
            (col("acted_ms") - col("observed_ms")).alias("decision_ms"),
            *(*measured, "action", "cause", "detected_ms", "animated_ms", "observed_ms", "acted_ms"),
            *("warned_ms", "noticed_ms", "braked_ms", "crashed_ms"),
        )
        .sort("episode", "onset_ms", "kind")
    )


def _noticed(answers: pl.DataFrame, actions: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """When the driver first noticed a call that answers each hazard. Such an event is of its Action's latest call."""
    noticed = events.filter(col("name").is_in(["driver.responds", "driver.accepts"])).select(
        "episode", noticed_ms="t_ms", event_seq="seq", tool=col("detail").str.json_path_match("$.to")
    )
    made = actions.filter(col("error").is_null()).select("episode", "tool", "seq")
    return (
        with_nearest(noticed, col("event_seq"), "backward", made, "seq")
        .select("episode", "seq", "noticed_ms")
        .join(answers, on=["episode", "seq"])
        .group_by(_HAZARD)
        .agg(pl.min("noticed_ms"))
    )
