"""Sending a plan to another process, so that it runs the very policy that this one holds."""

import io
import marshal
import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from importlib import import_module
from types import CodeType
from typing import Any

import cloudpickle

from sim.engine import Plan
from sim.errors import InputError
from sim.policy import policy_to_data
from sim.sweeps.policy_source import PolicySource, own_module

_CACHED = type(lru_cache(len))


def pack(plan: Plan, *, with_modules: bool = False) -> bytes:
    """A worker imports the user's modules that the policy needs, and `unpack` sees that it got the same.

    `with_modules` is for one that lacks the files: they are sent as they are in memory, if that can be done.
    """
    source = PolicySource(plan.policy, with_late_imports=True)
    if with_modules and not source.needs_import:
        with ExitStack() as stack, suppress(Exception):  # What cannot be pickled may raise anything.
            for module in source.modules.values():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return _Pickler.dumps((plan, [], None), by_value=set(source.modules))
    try:
        return _Pickler.dumps((plan, list(source.modules), source.digest), by_value=set())
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{policy_to_data(plan.policy)['name']} cannot be sent to other processes ({error}); "
            "make it a function in a module of its own, or use --workers 1",
            field="policy",
        ) from None


def unpack(packed: bytes) -> Plan:
    """Raises InputError if this process cannot have the same policy."""
    try:
        unpickled: tuple[Plan, list[str], str | None] = pickle.loads(packed)
        plan, modules, digest = unpickled
        # On a cluster they may be installed, and no digest covers an installed package.
        are_own = [own_module(import_module(name)) for name in modules]
    except Exception as error:
        raise InputError(f"a worker cannot load the policy: {type(error).__name__}: {error}") from None
    if modules and all(are_own) and PolicySource(plan.policy, with_late_imports=True).digest != digest:
        raise InputError(
            f"a worker that imports {', '.join(modules)} gets another policy, since a file or a value in those modules "
            "has changed after it was imported. Pass values with functools.partial, and reload what you edit"
        )
    return plan


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names that errors cite, and sends a cached function along with its module."""

    _by_value: set[str]

    @classmethod
    def dumps(cls, value: object, by_value: set[str]) -> bytes:
        pickler = cls(file := io.BytesIO())
        pickler._by_value = {"__main__", *by_value}
        pickler.dump(value)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is _CACHED and value.__module__ in self._by_value:
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
