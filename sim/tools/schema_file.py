"""What a file of tool schemas may hold."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator
from pydantic_core import SchemaError

from sim.errors import InputError, unknown
from sim.validation import Strict

LARGEST_INTEGER = 2**53  # Past it a float, which is how samples are held, loses digits.

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=64)]
Type = Literal["OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN"]
_TYPES_WITH = {
    "properties": ("OBJECT",),
    "items": ("ARRAY",),
    "pattern": ("STRING",),
    "minimum": ("NUMBER", "INTEGER"),
    "maximum": ("NUMBER", "INTEGER"),
}


class Schema(Strict):
    """The part of JSON Schema that a tool may use. Anything else would go unenforced, so it is refused."""

    type: Annotated[Type, BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)]
    description: str = ""
    properties: dict[Name, "Schema"] = {}
    required: list[str] = []
    additional_properties: Literal[False] = Field(False, alias="additionalProperties")
    items: "Schema | None" = None
    enum: list[str] | None = Field(None, min_length=1)
    minimum: float | None = None
    maximum: float | None = None
    pattern: str | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "OBJECT" and not self.properties:
            raise InputError("an OBJECT needs at least one of `properties`")
        if self.type == "ARRAY" and not self.items:
            raise InputError("an ARRAY needs `items`")
        if self.enum and self.type != "STRING":
            raise InputError("only a STRING can have an `enum`", place=("enum",))
        if self.enum and len(set(self.enum)) < len(self.enum):
            raise InputError("a value is given twice", place=("enum",))
        for keyword, types in _TYPES_WITH.items():
            if getattr(self, keyword) not in (None, {}) and self.type not in types:
                raise InputError(f"this would go unenforced: it is for {' and '.join(types)}", place=(keyword,))
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise InputError("expected no more than `maximum`", place=("minimum",))
        if self.pattern:
            try:
                TypeAdapter(Annotated[str, Field(pattern=self.pattern)])
            except SchemaError:
                raise InputError("not a regular expression, or one that looks around", place=("pattern",)) from None
        for name in self.required:
            if name not in self.properties:
                raise InputError(unknown("field", name, self.properties), place=("required",))
        return self


class Function(Strict):
    name: Name
    description: str = ""
    parameters: Schema

    @model_validator(mode="after")
    def _can_be_a_tool(self) -> Self:
        if self.name == "truth":
            raise InputError("conditions use this name for the true quantities", place=("name",))
        if self.parameters.type != "OBJECT":
            raise InputError("expected OBJECT", place=("parameters", "type"))
        return self


class SchemaEntry(Strict):
    type: Literal["function"] = "function"
    function: Function
