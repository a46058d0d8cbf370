"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sim.analysis.commands import option_words
from sim.errors import InputError
from sim.files.durations import parse_duration

Rec = Annotated[Path, Argument(metavar="REC", help="A recording's folder.")]
Scenario = Annotated[str, Argument(metavar="SCENARIO", help="A scenario file, or a name from `sim list`.")]
Scenarios = Annotated[
    list[str], Argument(metavar="SCENARIO...", help="Scenario files, names from `sim list`, or `library` for them all.")
]
Workers = Annotated[int | None, Option(metavar="N", help="How many processes. [default: one a core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output of the same kind.")]
Episode = Annotated[int, Option("--episode", min=0, metavar="N", help="Which episode, from 0.")]
AnEpisode = Annotated[int | None, Option("--episode", min=0, metavar="N", help="Which episode. [default: 0]")]
AnyEpisode = Annotated[int | None, Option("--episode", min=0, metavar="N", help="Only this episode, from 0.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Begin here, such as 90s.")]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="End here, such as 2min.")]
Only = Annotated[
    list[str] | None, Option("--only", metavar="TOOL", help="Only these tools. Repeat it, or separate them by commas.")
]

Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same tables.")]
Duration = Annotated[str | None, Option(metavar="TIME", help="Instead of the scenario's, such as 2h.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="A parameter, policy.NAME, draws.NAME, or a path such as sensors.all.delay. May be repeated.",
    ),
]
Vary = Annotated[
    list[str] | None,
    Option(metavar="NAME=RANGE", help="As --set, with a range or a list: 0.4..0.8, 1s..3s, mid,high. May be repeated."),
]
Policy = Annotated[
    str, Option(metavar="P", help="default, cautious, relaxed, none, a rule file, module:callable, or a model's URL.")
]
OwnPolicy = Annotated[
    str, Option(metavar="P", help="default, cautious, relaxed, none, a rule file, or module:callable.")
]
NewRec = Annotated[Path | None, Option(metavar="REC", help="[default: a new folder under recordings/]")]
Replicate = Annotated[int | None, Option(min=0, metavar="N", help="Repeat this replicate of a sweep.")]
Language = Annotated[str, Option(metavar="CODE", help="Of the policy's messages: en or ko.")]
Tools = Annotated[Path | None, Option(metavar="DIR", help="A folder with your own schema, trigger and sensor files.")]
Models = Annotated[
    list[Path] | None,
    Option("--models", metavar="FILE", help="A Python file of your own models. May be repeated."),
]
DecideEvery = Annotated[str, Option(metavar="TIME", help="How often a callable is consulted when nothing changes.")]

Timeout = Annotated[str | None, Option(metavar="TIME", help="How long to wait for the model. [default: 30s]")]
KeyEnv = Annotated[str | None, Option(metavar="NAME", help="The environment variable that holds the endpoint's key.")]
ModelOptions = Annotated[
    list[str] | None,
    Option("--model-option", metavar="NAME=VALUE", help="A field of the request, such as max_tokens=200."),
]


@dataclass(frozen=True)
class Run:
    """What every command that simulates takes, beside its policy."""

    seed: Seed = 0
    duration: Duration = None
    settings: Settings = None
    language: Language = "en"
    tools: Tools = None
    models: Models = None
    decide_every: DecideEvery = "1s"

    def keywords(self, vary: list[str] | None = None) -> dict[str, Any]:
        """As `sim.run` takes them."""
        return vars(self) | {"settings": settings_of(self.settings) | ranges_of(vary)}


@dataclass(frozen=True)
class Endpoint:
    """How a language model is asked, where `--policy` is its address."""

    model: Annotated[str | None, Option(metavar="NAME", help="The model to ask at the URL.")] = None
    latency: Annotated[
        str | None, Option(metavar="TIME", help="The model's, such as 800ms. [default: as measured]")
    ] = None
    timeout: Timeout = None
    prompt_of: Annotated[Path | None, Option(metavar="DIR", help="Prompt the model as this dataset's rows do.")] = None
    key_env: KeyEnv = None
    model_option: ModelOptions = None

    def policy(self, named: str) -> Any:
        """`--policy` as it is or, if it is an address, the model there."""
        from sim.policy.loading import is_address

        if is_address(named):
            from sim.agent import ModelPolicy

            more = given(latency=self.latency, timeout=self.timeout, prompt_of=self.prompt_of, key_env=self.key_env)
            return ModelPolicy(named, self.model or "", options=model_options_of(self.model_option), **more)
        if misplaced := option_words(vars(self)):
            problem = "this is for a model; give its endpoint too, as in --policy http://127.0.0.1:8080/v1"
            if self.model and self.model.endswith(".py"):
                problem = "this names a language model; a file of your own models goes with --models"
            raise InputError(problem, field=misplaced[0])
        return named


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of each parameter that is a dataclass, as options in its place."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: it.annotation for name, it in own.items() if is_dataclass(it.annotation)}

    @wraps(command)
    def regroup(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{it.name: values.pop(it.name) for it in fields(group)})
        command(**values)

    shown = [
        each.replace(kind=Parameter.KEYWORD_ONLY)
        for name, it in own.items()
        for each in (signature(groups[name]).parameters.values() if name in groups else [it])
    ]
    vars(regroup)["__signature__"], regroup.__annotations__ = Signature(shown), {it.name: it.annotation for it in shown}
    return regroup


@contextmanager
def hinting_at(tools: Path | None) -> Iterator[None]:
    """An unknown tool may be the user's own, and `--tools` forgotten."""
    try:
        yield
    except InputError as error:
        about_a_tool = ("unknown tool ", "unknown Context tool ", "unknown Action ", "unknown name 'get_")
        if not tools and error.problem.startswith(about_a_tool):
            error.add_note("If the tool is your own, name the folder of its schema with --tools.")
        raise


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def settings_of(pairs: list[str] | None) -> dict[str, Any]:
    from sim.files.documents import Document

    settings = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not value.strip():
            raise InputError(f"expected NAME=VALUE, got {pair!r}", field="--set")
        settings[name.strip()] = Document.scalar(value)
    return settings


def ranges_of(pairs: list[str] | None) -> dict[str, Any]:
    """`--vary` as settings."""
    from sim.scenario.distributions import as_range

    ranges = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        try:
            ranges[name] = as_range(text)
        except InputError as error:
            raise InputError(error.problem, field=f"--vary {name}") from None
    return ranges


def model_options_of(pairs: list[str] | None) -> dict[str, Any]:
    try:
        return settings_of(pairs)
    except InputError:  # Its message repeats what was typed, which may be a key.
        raise InputError("expected NAME=VALUE, such as max_tokens=200", field="--model-option") from None


def names_of(lists: list[str] | None) -> list[str] | None:
    """The names in an option that may be repeated, and may hold commas."""
    return [name.strip() for names in lists for name in names.split(",")] if lists else None


def time_of(text: str | None, option: str) -> int | None:
    try:
        return None if text is None else parse_duration(text)
    except InputError as error:
        raise InputError(error.problem, field=option) from None
