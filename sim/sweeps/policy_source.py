"""What a Python policy is made of, so that it can be sent to workers and a change in it can be told."""

import copyreg
import dis
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sim.policy import OutsidePolicy, Policy, RulePolicy, policy_to_data

_CLASS_BOOKKEEPING = (
    "__firstlineno__",
    "__static_attributes__",
    "__slotnames__",
    "__dict__",
    "__weakref__",
    "_abc_impl",
)
"""What Python puts in a class when it is made, moved in its file, or pickled."""


class PolicySource:
    """The code and the values that a policy reaches, and the user's modules that they are in.

    A script or a notebook is not covered whole, since adding `resume=True` changes it.
    """

    def __init__(self, policy: Policy, *, with_late_imports: bool = False) -> None:
        """A module that a function imports when it is called may not be loaded yet. It counts only if asked for."""
        self.modules: dict[str, ModuleType] = {}
        self._with_late_imports = with_late_imports
        self.needs_import = False
        """Whether it takes something from one of those modules by name, so that a copy of them would not do."""
        self.digest = hashlib.sha256(repr(list(self._reached(policy, {}))).encode()).hexdigest()

    def _reached(self, value: Any, seen: dict[int, Any]) -> Iterator[object]:
        if value is None or isinstance(value, int | float | str | bytes):
            yield value
        elif isinstance(value, set | frozenset):
            yield sorted(repr(list(self._reached(member, dict(seen)))) for member in value)
        elif type(value) is tuple:  # Which equal tuples are one object differs from process to process.
            for member in value:
                yield from self._reached(member, seen)
        elif id(value) not in seen and value is not os.environ:  # No two processes have quite the same.
            seen[id(value)] = value  # and kept alive, so that its id is not used again
            if (module := own_module(value)) and id(module.__dict__) not in seen:
                seen[id(module.__dict__)] = self.modules[module.__name__] = module
                yield file.read_bytes() if (file := _place_of(module)) and file.is_file() else None
            is_own = module is not None or getattr(value, "__module__", None) == "__main__"
            for member in self._members(value, is_own):
                yield from self._reached(member, seen)

    def _members(self, value: Any, is_own: bool) -> list[Any]:
        match value:
            case list() if not is_own:
                return list(value)
            case dict() if not is_own:
                return list(value.items())
            case partial():
                return [value.func, value.args, value.keywords]
            case MethodType():
                return [value.__func__, value.__self__]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names]
            case FunctionType() if is_own:
                enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, *enclosed, *self._named(value)]
            case type() if is_own:
                own = sorted(vars(value).keys() - _CLASS_BOOKKEEPING)
                return [*value.__bases__, *(vars(value)[name] for name in own)]
            case ModuleType() | FunctionType() | type():
                return [value.__name__, getattr(value, "__wrapped__", None) if callable(value) else None]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case RulePolicy() | OutsidePolicy():
                return [policy_to_data(value)]
            case np.ndarray() | np.generic():
                return [value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()]
        if callable(value) or isinstance(value, classmethod):
            with suppress(AttributeError):  # A cache, a static method and the like.
                return [type(value), value.__wrapped__]
        return [type(value), *self._state_of(value, is_own)]

    def _state_of(self, value: Any, is_own: bool) -> list[Any]:
        """What pickling would keep. A package's objects may hold addresses and times, so only their numbers count."""
        if not (is_own or type(value).__module__.partition(".")[0] in sys.stdlib_module_names):
            return [it for it in getattr(value, "__dict__", {}).values() if isinstance(it, float | np.ndarray)]
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # such as a lock or a connection
            return [getattr(value, "__dict__", None) if is_own else None]
        if isinstance(parts, str):
            self.needs_import |= is_own
            return [parts]
        return [list(part) if isinstance(part, Iterator) else part for part in parts[1:]]

    def _named(self, function: FunctionType) -> list[Any]:
        """The globals that a function names and the modules that it imports, with what it names in those modules."""
        codes = list(_nested(function.__code__))
        names = dict.fromkeys(name for code in codes for name in code.co_names)
        named = _imported_by(codes, function.__globals__.get("__package__") or "") if self._with_late_imports else []
        self.needs_import |= bool(named)
        named += [function.__globals__[name] for name in names if name in function.__globals__]
        opened = set()
        for value in named:  # which grows
            if isinstance(value, ModuleType) and own_module(value) and value not in opened:
                opened.add(value)
                named += [vars(value)[name] for name in names if name in vars(value)]
        return named


def own_module(value: Any) -> ModuleType | None:
    """The module that `value` is or was defined in, if that is the user's and no installed package."""
    module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or module.__name__.partition(".")[0] in ("sim", "__main__", *sys.stdlib_module_names):
        return None
    place = _place_of(module)
    return module if place and {"site-packages", "dist-packages"}.isdisjoint(place.parts) else None


def _place_of(module: ModuleType) -> Path | None:
    """Its file or, for a package with no `__init__.py`, its folder."""
    place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return Path(place) if place else None


def _imported_by(codes: list[CodeType], package: str) -> list[Any]:
    """The user's modules, if they are loaded. An import may be relative, so it is looked for in the package too."""
    names = [it.argval for code in codes for it in dis.get_instructions(code) if it.opname == "IMPORT_NAME"]
    loaded = [sys.modules.get(whole) for name in names for whole in (name, f"{package}.{name}".strip("."))]
    return [module for module in loaded if own_module(module)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
