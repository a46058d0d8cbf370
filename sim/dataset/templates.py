"""A user's Jinja template for the message that carries the readings."""

from pathlib import Path

from sim.errors import InputError, describe, unknown
from sim.policy import Observation
from sim.tools import to_json

BUILT_IN = ("json", "compact")
EXAMPLE = "sensor_context"
LONGEST_BYTES = 100_000


def template_source(prompt: str | Path) -> str:
    """The text of a template's file, or of the example."""
    path = Path(__file__).with_name(f"{EXAMPLE}.jinja") if prompt == EXAMPLE else Path(prompt)
    if not path.is_file():
        problem = (
            f"there is no such template: {path}" if path.suffix else unknown("prompt", prompt, (*BUILT_IN, EXAMPLE))
        )
        raise InputError(problem, field="prompt")
    if path.stat().st_size > LONGEST_BYTES:
        raise InputError(f"the template is longer than the limit of {LONGEST_BYTES:,} bytes", path)
    try:
        source = path.read_text(encoding="utf-8-sig")
        Template(source)
    except UnicodeDecodeError:
        raise InputError("expected text in UTF-8", path) from None
    except InputError as error:
        raise InputError(error.problem, path, error.line) from None
    return source


class Template:
    """Runs in Jinja's sandbox, since it comes with a dataset, which may be a stranger's."""

    def __init__(self, source: str) -> None:
        from jinja2 import StrictUndefined, TemplateSyntaxError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        environment.filters["tojson"] = to_json  # Jinja's own sorts the keys, and escapes for HTML.
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"not a valid template: {error.message}", line=error.lineno) from None

    def write(self, observation: Observation, inquiry: str | None, language: str) -> tuple[str | None, str]:
        """The instructions, if the template sets `system`, and the user's message."""
        try:
            module = self._template.make_module({**vars(observation), "inquiry": inquiry, "language": language})
        except Exception as error:  # A template's expressions may raise anything.
            raise InputError(f"the template failed: {describe(error)}", field="prompt") from None
        system = getattr(module, "system", None)
        return system and str(system), str(module)
