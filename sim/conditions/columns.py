"""What a condition can name: a typed column, whose values are coded as floats."""

from dataclasses import dataclass
from math import nan
from typing import Any, Literal

Kind = Literal["number", "integer", "boolean", "enum", "text", "list", "object"]

MISSING = nan


@dataclass(frozen=True)
class Column:
    """A field of a tool, or a true quantity."""

    name: str
    kind: Kind
    choices: tuple[str, ...] = ()
    ordered: bool = False
    """Whether the choices are levels, which `<` and `>` can compare."""
    unit: str = ""
    nullable: bool = True

    @property
    def scalar(self) -> bool:
        """Whether a value fits in a float. Texts, lists and objects do not."""
        return self.kind not in ("text", "list", "object")

    @property
    def discrete(self) -> bool:
        return self.kind in ("boolean", "enum")

    def code(self, value: Any) -> float:
        """A scalar value as a float: an enum is its index, and None is MISSING."""
        if value is None:
            return MISSING
        return float(self.choices.index(value) if self.choices else value)

    def value(self, code: float) -> Any:
        """The scalar value that `code`, which is not MISSING, stands for."""
        if self.kind == "number":
            return code
        if self.kind == "enum":
            return self.choices[int(code)]
        return bool(code) if self.kind == "boolean" else int(code)
