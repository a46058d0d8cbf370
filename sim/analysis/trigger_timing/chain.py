"""Each hazard's chain: onset, detection, animation, the first Action and warning, and the driver's response."""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa
from polars import col

from sim.analysis.trigger_timing.blocks import NEVER_MS, sampled, with_nearest
from sim.world.road.collisions import LONGEST_TTC_S

NEARBY_MS = 5000
"""How long before or after a hazard a call on a number short of its threshold is not false."""
COLLISION = "forward_collision"

LINKS = {
    "latency_ms": "detected_ms",
    "to_animation_ms": "animated_ms",
    "to_action_ms": "acted_ms",
    "to_warning_ms": "warned_ms",
    "to_response_ms": "responded_ms",
}
"""Each time from onset, and the instant that it is measured to."""

_HAZARD = ["episode", "tool", "onset_ms"]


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
    plays: pl.DataFrame,
    answers: pl.DataFrame,
    actions: pl.DataFrame,
    events: pl.DataFrame,
    truth: Iterable[pa.Table],
) -> pl.DataFrame:
    """`plays` are the `start` and `update` events of the Context animations."""
    plays = plays.select("episode", "tool", animated_ms="t_ms")
    chain = with_nearest(hazards, col("detected_ms").fill_null(NEVER_MS), "forward", plays, "animated_ms")
    chain = chain.with_columns(animated_ms=pl.when(col("animated_ms") < col("report_stop_ms")).then("animated_ms"))

    answers = answers.drop_nulls("onset_ms").sort("episode", "seq")
    first_calls = answers.group_by(_HAZARD).agg(pl.first("observed_ms", "action", "cause"), acted_ms=pl.first("t_ms"))
    warnings = answers.filter("warns").group_by(_HAZARD).agg(warned_ms=pl.min("t_ms"))
    for firsts in (first_calls, warnings, _noticings(answers, actions, events)):
        chain = chain.join(firsts, on=_HAZARD, how="left")

    collision, lasts_to_ms = col("kind") == COLLISION, col("end_ms").fill_null(NEVER_MS)
    begins = {"driver.brakes": pl.min_horizontal("onset_ms", "warned_ms"), "crash": col("onset_ms")}
    for (name, from_ms), key in zip(begins.items(), ("braked_ms", "crashed_ms"), strict=True):
        happenings = events.filter(col("name") == name).join(hazards.select("episode", "tool").unique(), on="episode")
        chain = with_nearest(chain, from_ms, "forward", happenings.select("episode", "tool", **{key: "t_ms"}), key)
        chain = chain.with_columns(pl.when(col(key) <= lasts_to_ms).then(key))

    wanted = chain.select("episode", t_ms="warned_ms", quantity=pl.when(collision).then(pl.lit("ttc_s")))
    # With no TTC the warning came before any closing. Leaving those out would make an earlier policy look later.
    ttc_s = pl.when(collision & col("warned_ms").is_not_null()).then(sampled(truth, wanted).fill_null(LONGEST_TTC_S))
    return (
        chain.with_columns(braked_ms=pl.when(collision).then("braked_ms"), ttc_at_warning_s=ttc_s)
        .with_columns(responded_ms=pl.min_horizontal("noticed_ms", "braked_ms"))
        .select(
            *("episode", "kind", "tool", "status", "onset_ms", "end_ms"),
            *((col(instant) - col("onset_ms")).alias(link) for link, instant in LINKS.items()),
            (col("acted_ms") - col("observed_ms")).alias("decision_ms"),
            *("ttc_at_warning_s", "action", "cause", "detected_ms", "animated_ms", "observed_ms", "acted_ms"),
            *("warned_ms", "noticed_ms", "braked_ms", "crashed_ms"),
        )
        .sort("episode", "onset_ms", "kind")
    )


def _noticings(answers: pl.DataFrame, actions: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """When the driver first took in a call that answers each hazard. Such an event is of its Action's latest call."""
    taken_in = events.filter(col("name").is_in(["driver.responds", "driver.accepts"])).select(
        "episode", noticed_ms="t_ms", event_seq="seq", tool=col("detail").str.json_path_match("$.to")
    )
    made = actions.filter(col("error").is_null()).select("episode", "tool", "seq")
    return (
        with_nearest(taken_in, col("event_seq"), "backward", made, "seq")
        .select("episode", "seq", "noticed_ms")
        .join(answers, on=["episode", "seq"])
        .group_by(_HAZARD)
        .agg(pl.min("noticed_ms"))
    )
