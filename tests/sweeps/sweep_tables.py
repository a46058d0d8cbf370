"""Reading a sweep with no help from `sim`."""

import json

import pyarrow.parquet as pq

TABLES = ("context", "truth", "hazards", "actions", "animations", "events", "draws", "episodes")


def rows(folder, table, *episodes):
    return pq.read_table(folder / table, filters=[("episode", "in", episodes)] if episodes else None).to_pylist()


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text(encoding="utf-8"))


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def assert_same(folder, expected):
    for table in TABLES:
        assert pq.read_table(folder / table).equals(pq.read_table(expected / table)), table
    assert manifest(folder)["complete"]
    assert files(folder) == files(expected) == {"manifest.json", *manifest(folder)["parts"]}


def assert_same_episode(folder, episode, expected, expected_episode=0):
    for table in TABLES:
        left, right = (
            pq.read_table(path / table, filters=[("episode", "=", number)]).drop_columns("episode")
            for path, number in ((folder, episode), (expected, expected_episode))
        )
        assert left.equals(right), table
