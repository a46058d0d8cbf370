"""What ships with the product, and checks of the files that users write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim.errors import InputError
from sim.files import bundled
from sim.files.documents import Document
from sim.tools import load_registry
from sim.tools.registry import FILES


@dataclass(frozen=True)
class Listed:
    name: str
    duration: str
    description: str


def scenarios() -> list[Listed]:
    """The library's scenarios."""
    listed = []
    for name in bundled.names_in(bundled.SCENARIOS):
        # Parsing all of every file would take longer than the rest of the command. These keys come first.
        head = (bundled.SCENARIOS / f"{name}.yaml").read_text(encoding="utf-8").partition("\nparameters:")[0]
        data = Document.parse(head).data
        listed.append(Listed(name, data["duration"], data["description"]))
    return listed


def validate(file: str | Path, tools: str | Path | None = None, models: Any = None) -> str:
    """Check a scenario, a policy, timing rules, models, or a folder of tools or one of its files. Returns which it is.

    A scenario is checked with each of its parameters at both ends of its range. Raises InputError.
    """
    from sim.policy import load_policy
    from sim.scenario.expectations import check_entries, read_expectation
    from sim.scenario.scenario import Scenario, find_scenario
    from sim.world.layout import CellLayout
    from sim.world.models import ModelSet
    from sim.world.user_models import load_models

    path, model_set = Path(file), ModelSet(tuple(load_models(models)))
    if path.suffix == ".py":
        ModelSet(tuple(load_models(path)))
        return "models"
    if path.is_dir() or (path.is_file() and path.name in FILES):
        CellLayout(load_registry(path if path.is_dir() else path.parent), model_set)
        return "tools"
    registry = load_registry(tools)
    if not path.is_file() and str(file) in bundled.names_in(bundled.POLICIES):
        path = bundled.find("policy", file, bundled.POLICIES)
    document = find_scenario(path)
    if document.data is None:
        raise InputError("the file is empty", file)
    if isinstance(document.data, dict) and "checks" in document.data:
        for position, entry in enumerate(check_entries(document)):
            with document.blame("checks", position):
                read_expectation(entry, registry, registry.columns | model_set.named_truth, None, {})
        return "timing rules"
    if isinstance(document.data, dict) and (
        document.data.keys() & {"rules", "extends"} or path.resolve().parent == bundled.POLICIES.resolve()
    ):
        load_policy(path, registry)
        return "policy"
    Scenario(document, registry, models=model_set).check_ranges()
    return "scenario"
