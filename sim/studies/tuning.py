"""What `sim tune` found, and the folder that it writes: a picture, the figures, and a rule file for each point."""

import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML

from sim.analysis.commands import command_line, set_words
from sim.engine import Plan
from sim.errors import InputError
from sim.files import bundled
from sim.files.documents import Document
from sim.files.outputs import check_folder, claim_folder
from sim.policy import RulePolicy, policy_to_data

FIGURES, PICTURE = "tuning.json", "front.png"
_KIND = "tuning"


@dataclass(frozen=True)
class Figures:
    harm_kph: float
    """The mean over the hazardous episodes of their crashes' speed, less what protection spared."""
    nuisance_per_h: float
    """Interruptions an hour in the ordinary drives."""
    crash_share: float
    unmet_share: float
    """Of the hazardous episodes, those in which an expectation failed."""


@dataclass
class Point:
    settings: dict[str, Any]
    first: Figures
    """On the episodes that all candidates met. A point that was chosen for these figures looks too good in them."""
    fresh: Figures | None = None
    """On other episodes. Only the front and the original have these."""
    change: dict[str, tuple[float, float]] | None = None
    """95% intervals of how the fresh harm and nuisance differ from the original's."""


def front_of(points: Iterable[Point]) -> list[Point]:
    """Those that no other beats, from the least nuisance to the least harm. Of equals, the first stands for all."""
    front: list[Point] = []
    for point in sorted(points, key=lambda it: (it.first.nuisance_per_h, it.first.harm_kph)):
        if not front or point.first.harm_kph < front[-1].first.harm_kph:
            front.append(point)
    return front


@dataclass
class Tuning:
    """`to_dict()` is what `sim tune --json` prints, less the folder."""

    policy: str
    seed: int
    hazardous: list[str]
    ordinary: list[str]
    method: str
    _base: Path | Mapping[str, Any] | None
    """The file that each rule file extends, or its content if it has none. A Python policy has neither."""
    _fixed: dict[str, Any]
    """The policy's parameters that were set for all candidates."""
    episodes: int = 0
    candidates: list[Point] = field(default_factory=list)
    """In the order in which they were tried. The first is the policy as it was given."""
    complete: bool = False

    @classmethod
    def of(cls, plan: Plan, is_ordinary: Sequence[bool], method: str, options: Mapping[str, Any]) -> Self:
        names: tuple[list[str], list[str]] = [], []
        for scenario, ordinary in zip(plan.scenarios, is_ordinary, strict=True):
            names[ordinary].append(scenario.name)
        base, given, fixed = None, options.get("policy", "default"), {}
        if isinstance(plan.policy, RulePolicy):
            base = file = plan.policy.source["file"]
            fixed = {
                name: it
                for name, it in file["parameters"].items()
                if f"policy.{name}" in (options.get("settings") or ())
            }
            if isinstance(given, str | Path) and (Path(given).is_file() or ":" not in str(given)):
                base = bundled.find("policy", given, bundled.POLICIES).resolve()
        return cls(
            policy_to_data(plan.policy)["name"] if plan.policy else "none", plan.seed, *names, method, base, fixed
        )

    @property
    def original(self) -> Point:
        return self.candidates[0]

    @property
    def front(self) -> list[Point]:
        return front_of(self.candidates[1:])

    def to_dict(self) -> dict[str, Any]:
        files = self._rule_files()
        return {
            **{name: it for name, it in vars(self).items() if not name.startswith("_") and name != "candidates"},
            "original": asdict(self.original) if self.candidates else None,
            "front": [asdict(it) | {"file": file} for it, file in zip(self.front, files, strict=True)],
            "candidates": [{"settings": it.settings, **asdict(it.first)} for it in self.candidates[1:]],
        }

    def save(self, out: str | Path, overwrite: bool = False) -> Path:
        """Write the folder. `overwrite` replaces an earlier tuning's own files, and leaves all others."""
        from sim.analysis.figures import save, style
        from sim.studies.pictures import draw_front

        out, figures = Path(out), self.to_dict()
        with claim_folder(out, _KIND, _own_files, overwrite) as (staging, exists):
            old = _own_files(out) if exists else set()
            for point, name in zip(self.front, self._rule_files(), strict=True):
                if name:
                    (staging / name).write_text(self._rule_file(point, out), encoding="utf-8")
            with style():
                save(draw_front(figures), staging / PICTURE, overwrite=False)
            (staging / FIGURES).write_text(json.dumps(figures, indent=2, ensure_ascii=False), encoding="utf-8")
            new = {file.name for file in staging.iterdir()}
            for name in new - old:
                if (out / name).exists():
                    raise InputError("this is not from the earlier tuning, so it is left alone", out / name)
            check_output(out, overwrite, self._base)
            # In this order a kill leaves a folder that can be replaced, and no file that the figures contradict.
            for name in old - {FIGURES}:
                (out / name).unlink(missing_ok=True)
            for name in (FIGURES, *new - {FIGURES}):
                (staging / name).replace(out / name)
        return out

    def _rule_files(self) -> list[str | None]:
        return [None if self._base is None else f"point-{at + 1}.yaml" for at in range(len(self.front))]

    def _rule_file(self, point: Point, folder: Path) -> str:
        figures, settings = point.fresh or point.first, point.settings
        own = self._fixed | {
            name.removeprefix("policy."): it for name, it in settings.items() if name.startswith("policy.")
        }
        text = f"{self.policy}, tuned to a harm of {figures.harm_kph:.2f} km/h"
        text += f" and {figures.nuisance_per_h:.1f} interruptions an hour."
        if sensors := {name: it for name, it in settings.items() if not name.startswith("policy.")}:
            text += f" A rule file cannot set sensors, so run it with {command_line(set_words(sensors))}"
        file: dict[str, Any] = {"description": text}
        if isinstance(self._base, Path):
            is_bundled = self._base.parent == bundled.POLICIES.resolve()
            parent = self._base.stem if is_bundled else Path(os.path.relpath(self._base, folder.resolve())).as_posix()
            file |= {"extends": parent, "parameters": own}
        elif self._base:
            file |= {"parameters": self._base["parameters"] | own, "rules": self._base["rules"]}
        yaml, written = YAML(), io.StringIO()
        yaml.width = 1000
        yaml.dump(file, written)
        return written.getvalue()


def check_output(out: Path, overwrite: bool, policy: object) -> bool:
    """Whether `save` would replace a tuning. Refuses a folder that it would refuse, before any work is done."""
    replaced = _own_files(out) if check_folder(out, _KIND, _own_files, overwrite) else ()
    if isinstance(policy, str | Path) and _lineage(Path(policy)) & {(out / name).resolve() for name in replaced}:
        raise InputError("the policy that is tuned comes from this folder, and would be lost; choose another", out)
    return bool(replaced)


def _lineage(file: Path) -> set[Path]:
    """A rule file, and those that it extends."""
    files: set[Path] = set()
    while file.is_file() and file.resolve() not in files:
        files.add(file.resolve())
        data = Document.read(file).data
        file = file.parent / str(data.get("extends", "") if isinstance(data, dict) else "")
    return files


def _own_files(folder: Path) -> set[str]:
    try:
        front = json.loads((folder / FIGURES).read_bytes())["front"]
        return {FIGURES, PICTURE, *(f"point-{at + 1}.yaml" for at, point in enumerate(front) if point["file"])}
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"it has no {FIGURES} of `sim tune`") from None
