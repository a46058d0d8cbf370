"""A Python policy's source: sending it to workers as it was read, and telling whether it has changed."""

import hashlib
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from sim.engine import Plan
from sim.errors import InputError
from sim.policy import Policy, policy_to_data

_CLASS_BOOKKEEPING = ("__firstlineno__", "__slotnames__")
"""What Python puts in a class when it is moved in its file, or pickled."""


def pack(plan: Plan) -> bytes:
    """The plan for another process, which then needs none of the user's files.

    The code of the policy's module goes with it, unless that holds what cannot be sent, such as a connection.
    """
    if module := _own_module(plan.policy.func if isinstance(plan.policy, partial) else plan.policy):
        cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(plan))
        except (pickle.PicklingError, TypeError):
            pass
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(plan))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{policy_to_data(plan.policy)['name']} cannot be sent to other processes ({error}); "
            "make it a function in a module of its own, or use --workers 1",
            field="policy",
        ) from None


def source_digest(policy: Policy) -> str:
    """Covers the code and the plain values that the policy reaches, and the user's modules that they are in.

    A script or a notebook is not covered whole, since adding `resume=True` changes it.
    """
    return hashlib.sha256(repr(list(_reached(policy, {}))).encode()).hexdigest()


def _own_module(value: Any) -> ModuleType | None:
    """The module that `value` is or was defined in, if that is a file of the user's and no installed package."""
    module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or not (file := getattr(module, "__file__", None)):
        return None
    if module.__name__.partition(".")[0] in ("sim", "__main__", *sys.stdlib_module_names):
        return None
    return module if {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts) else None


def _reached(value: Any, seen: dict[int, Any]) -> Iterator[object]:
    if value is None or isinstance(value, int | float | str | bytes):
        yield value
    elif isinstance(value, set | frozenset):
        yield sorted(repr(list(_reached(member, dict(seen)))) for member in value)
    elif id(value) not in seen:
        seen[id(value)] = value  # and kept alive, so that its id is not used again
        if (module := _own_module(value)) and id(module.__dict__) not in seen:
            seen[id(module.__dict__)] = module
            file = Path(str(module.__file__))
            yield file.read_bytes() if file.is_file() else None
        is_own = module is not None or getattr(value, "__module__", None) == "__main__"
        for member in _members(value, is_own):
            yield from _reached(member, seen)


def _members(value: Any, is_own: bool) -> list[Any]:
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return list(value.items())
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case FunctionType() if is_own:
            named = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *named, *enclosed]
        case type() if is_own:
            return [*value.__bases__, *(it for name, it in vars(value).items() if name not in _CLASS_BOOKKEEPING)]
        case ModuleType() | FunctionType() | type():
            return [value.__name__, getattr(value, "__wrapped__", None) if callable(value) else None]
        case SimpleNamespace() | Namespace():
            return [vars(value)]
        case np.ndarray() | np.generic():
            return [value.tolist()]
    return [type(value), getattr(value, "__dict__", None) if is_own else None]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
