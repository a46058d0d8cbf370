import json
from functools import cached_property
from textwrap import dedent

import pytest


class Drive:
    """A recording as a story needs it. Its tables are indexed by seconds."""

    def __init__(self, recording):
        self.recording = recording

    def _by_seconds(self, table):
        frame = self.recording.frame(table)
        return frame.set_index(frame.t_ms.to_numpy() / 1000)

    @cached_property
    def truth(self):
        return self._by_seconds("truth")

    @cached_property
    def context(self):
        return self._by_seconds("context")

    def actor(self, name):
        rows = self._by_seconds("actors")
        return rows[rows.actor == name]

    def tool(self, name):
        """What one Context tool reported, by field."""
        return self.context.filter(like=f"{name}.").rename(columns=lambda column: column.partition(".")[2])

    def events(self, name):
        rows = self.recording.table("events").to_pylist()
        return [{"t_s": row["t_ms"] / 1000, **json.loads(row["detail"])} for row in rows if row["name"] == name]

    def stops(self, tool):
        """When and why each of a tool's animations stopped."""
        rows = self.recording.table("animations").to_pylist()
        return [(row["t_ms"] / 1000, row["reason"]) for row in rows if (row["tool"], row["event"]) == (tool, "stop")]

    def first(self, query):
        """The first second at which the truth is so."""
        return self.truth.query(query).index[0]


@pytest.fixture
def drive(simulate):
    """Runs a scenario given as YAML text: with no policy, perfect sensors and a steady driver, unless told."""

    def run(scenario, steady=True, **options):
        if steady:
            options["settings"] = {"setup.driver.steady": True} | options.get("settings", {})
        if isinstance(scenario, str):
            scenario = dedent(scenario) + ("" if "sensors:" in scenario else "\nsensors: perfect")
        return Drive(simulate(scenario, **{"policy": "none", **options}))

    return run
